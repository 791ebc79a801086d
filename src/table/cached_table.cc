#include "table/cached_table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/checks.h"
#include "base/hash.h"
#include "storage/fold.h"
#include "storage/table_view.h"
#include "storage/upkeep.h"

namespace stowtable::internal {

// Misses past this in one call are answered but not cached.
constexpr size_t kMaxFillBytes = size_t{8} << 20;

CachedTable::CachedTable(StoredTablePtr stored, CacheBudget& budget,
                         Latencies& finds)
    : cache_(budget), finds_(finds) {
  Content content = NewContent(std::move(stored));
  cache_.Change([&] { Swap(content); });
}

Status CachedTable::Replay() {
  const StoredTablePtr stored = Current()->stored;
  ASSIGN_OR_RETURN(const Seal seal, SealOf(*stored));
  cache_.Change([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cache_) {
    version_.state = seal.state;
  });
  return ReadJournal(*stored, {}, seal.state.position, kWholeJournal,
                     [this](const Record& record) {
                       PreparedWrite write = Prepare(record);
                       cache_.Change([&] { Apply(write); });
                       return OkStatus();
                     });
}

StatusOr<CachedTable::Version> CachedTable::Current() const {
  const Cache::ReadLock lock(cache_);
  RETURN_IF_ERROR(ended_);
  return version_;
}

// Timing a call costs as much as finding a few keys, so it is done about once
// in 4,096 of them. Chance decides, so that no pattern of calls can hide.
void CachedTable::SampleFind(size_t keys, Latencies::Timer& timer) const {
  constexpr uint64_t kKeysAllTimed = 1 << 16;
  const uint64_t hits = hits_.load(std::memory_order_relaxed);
  const uint64_t calls =
      hits < kKeysAllTimed ? 1
                           : std::max<uint64_t>(4096 / std::bit_ceil(keys), 1);
  if ((Scramble(hits) >> 32 & (calls - 1)) == 0) timer.Start(calls);
}

Status CachedTable::Find(const Column& keys, const Answers& answers,
                         Asker asker) {
  const bool is_reader = asker == Asker::kReader;
  Latencies::Timer latency(finds_);
  if (is_reader && !keys.empty()) SampleFind(keys.size(), latency);
  cache_.NoteDemand(keys.size());
  std::vector<uint32_t> misses;
  ReadStart start;
  {
    const Cache::ReadLock lock(cache_);
    if (!ended_.ok()) return ended_;
    cache_.dense().Find(keys, answers, Resident() ? nullptr : &misses);
    if (is_reader)
      hits_.fetch_add(keys.size() - misses.size(), std::memory_order_relaxed);
    if (misses.empty()) return OkStatus();
    start = Start();
  }
  // Every call that misses is timed, and so stands only for itself.
  if (is_reader) latency.Start(1);
  ReachSpot(Spot::kMissLeftCache);
  const Tally::Timer timer(is_reader ? nullptr : &write_misses_, misses.size());
  const StoredTable& stored = *start.stored;
  if (is_reader) misses_ += misses.size();

  const bool fills = answers.fixed != nullptr || answers.strings != nullptr;
  BatchBuffer rows(stored.layout);
  const auto keep = [&](const Row& row) {
    if (fills && rows.bytes() < kMaxFillBytes) rows.Add(row);
  };
  RETURN_IF_ERROR(
      At(stored,
         FindInRuns(*stored.folded->home(), *start.runs, keys, misses, answers,
                    is_reader ? Holding::kNothing : Holding::kLocks, keep)));
  ReachSpot(Spot::kMissWasRead);
  if (rows.size() > 0) Fill(Cache::FillKind::kMisses, rows.batch(), start);
  return OkStatus();
}

StatusOr<CachedTable::ReadStart> CachedTable::StartRead() const {
  const Cache::ReadLock lock(cache_);
  RETURN_IF_ERROR(ended_);
  return Start();
}

CachedTable::ReadStart CachedTable::Start() const {
  return {version_.stored, version_.stored->folded->runs(), cache_.safe_epoch(),
          version_.state.rows, CachedRows()};
}

Cache::Filled CachedTable::Fill(Cache::FillKind kind, const Batch& rows,
                                const ReadStart& start) {
  const auto is_current = [&]() ABSL_SHARED_LOCKS_REQUIRED(cache_) {
    // A resident table needs no rows, and may have forgotten their removals.
    return version_.stored == start.stored &&
           cache_.safe_epoch() == start.safe_epoch && !Resident();
  };
  return cache_.Fill(kind, start.stored->layout, rows, is_current);
}

bool CachedTable::Tidy() {
  return cache_.Tidy(
      [this]() ABSL_SHARED_LOCKS_REQUIRED(cache_) { return Resident(); });
}

StatusOr<TableSourcePtr> CachedTable::Source() const {
  // If the table is replaced in between, this is its last state before that.
  ASSIGN_OR_RETURN(const Version version, Current());
  return ViewTable(version.stored);
}

StatusOr<TableStats> CachedTable::Stats() const {
  ASSIGN_OR_RETURN(const Version before, Current());
  // First, as it asks RocksDB.
  const uint64_t disk_bytes = DiskBytes(*before.stored->family);
  const Cache::ReadLock lock(cache_);
  RETURN_IF_ERROR(ended_);
  return TableStats{.name = version_.stored->options.name(),
                    .rows = version_.state.rows,
                    .resident_rows = CachedRows(),
                    .buckets = static_cast<int64_t>(cache_.dense().slots()),
                    .memory_bytes = cache_.bytes(),
                    .disk_bytes = disk_bytes,
                    .journal_bytes = version_.journal_cost,
                    .hits = hits_ + cache_.single_hits(),
                    .misses = misses_,
                    .evictions = cache_.evictions(),
                    .folds = folds_,
                    .warm = Resident(),
                    .write_misses = write_misses_.count(),
                    .write_miss_time = write_misses_.time()};
}

CachedTable::PreparedWrite CachedTable::Prepare(const Record& record) {
  const Batch& batch = record.batch;
  size_t new_entries = batch.size();
  Layout layout;
  {
    const Cache::ReadLock lock(cache_);
    layout = version_.stored->layout;
    if (!cache_.evicts() && Resident()) {
      // Each removal is of a row, so this counts the upserts that are not.
      new_entries = record.header.state.rows - version_.state.rows +
                    batch.removals.size();
    }
  }
  StagedBatch staged(layout, batch);
  Cache::Reservation room = cache_.Reserve(new_entries, staged.heap_bytes());
  return {std::move(staged), std::move(room), record.header.state,
          JournalCost(record.encoded.bytes.size(), batch.size())};
}

void CachedTable::Apply(PreparedWrite& write) noexcept {
  cache_.AssertChanging();
  STOWTABLE_ASSERT(write.state.position.number ==
                   version_.state.position.number + 1);
  cache_.Apply(write.staged, std::move(write.room),
               /*keep_removals=*/cache_.evicts() || !Resident());
  version_.state = write.state;
  version_.journal_cost += write.cost;
  version_.journal_rows += std::ssize(write.staged.batch());
  STOWTABLE_ASSERT(CachedRows() <= version_.state.rows);
}

CachedTable::Content CachedTable::NewContent(StoredTablePtr stored) const {
  return {{}, {stored, stored->initial}, {cache_.NewDense(stored->options)}};
}

void CachedTable::Swap(Content& content) noexcept {
  cache_.AssertChanging();
  std::swap(ended_, content.ended);
  std::swap(version_, content.version);
  cache_.Swap(content.rows);
}

StatusOr<uint64_t> CachedTable::FoldJournal(
    absl::FunctionRef<Status()> prepare) {
  Version folded;
  uint32_t epoch = 0;
  cache_.Change([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cache_) {
    folded = version_;
    if (folded.journal_cost > 0) epoch = cache_.EndEpoch();
  });
  if (folded.journal_cost == 0) return 0;
  RETURN_IF_ERROR(prepare());
  RETURN_IF_ERROR(At(*folded.stored, Fold(*folded.stored, folded.state)));
  uint64_t freed = 0;
  cache_.Change([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cache_) {
    // A drop or a replacement has accounted for the old journal already. After
    // a rename, the table's next fold does.
    if (!ended_.ok() || version_.stored->family != folded.stored->family)
      return;
    STOWTABLE_ASSERT(version_.journal_cost >= folded.journal_cost);
    cache_.set_safe_epoch(epoch);
    freed = folded.journal_cost;
    version_.journal_cost -= freed;
    version_.journal_rows -= folded.journal_rows;
    ++folds_;
  });
  return freed;
}

}  // namespace stowtable::internal
