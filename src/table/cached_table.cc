#include "table/cached_table.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "storage/fold.h"
#include "storage/folded_rows.h"
#include "storage/seal.h"
#include "storage/table_view.h"
#include "storage/upkeep.h"

namespace stowtable::internal {
namespace {

// Misses past this in one call are answered but not cached.
constexpr size_t kMaxFillBytes = size_t{8} << 20;

}  // namespace

CachedTable::CachedTable(TableName key, StoredTablePtr stored,
                         CacheBudget& budget)
    : key_(std::move(key)), cache_(budget) {
  Content content = NewContent(std::move(stored));
  Replace(content);
}

absl::Status CachedTable::Replay() {
  const StoredTable& stored = *version_.stored;
  ASSIGN_OR_RETURN(const Seal seal, ReadSeal(stored, {}));
  version_.state = seal.state;
  return ReadJournal(stored, {}, seal.state.position, kWholeJournal,
                     [this](const Record& record) {
                       ASSIGN_OR_RETURN(Prepared write, Prepare(record));
                       Apply(write);
                       return absl::OkStatus();
                     });
}

absl::StatusOr<CachedTable::Version> CachedTable::Current() const {
  const Cache::ReadLock lock = cache_.Read();
  RETURN_IF_ERROR(ended_);
  return version_;
}

absl::Status CachedTable::Find(const Column& keys, const Answers& answers,
                               Asker asker) {
  cache_.NoteDemand(keys.size());
  std::vector<uint32_t> misses;
  Cache::ReadLock lock = cache_.Read();
  if (!ended_.ok()) return ended_;
  cache_.dense().Find(keys, answers, Resident() ? nullptr : &misses);
  if (asker == Asker::kReader) {
    hits_.fetch_add(keys.size() - misses.size(), std::memory_order_relaxed);
  }
  if (misses.empty()) return absl::OkStatus();
  const ReadMark mark = Mark();
  Cache::FoldDelay delay = cache_.DelayFolds();
  // RocksDB's mutex can be held for long, and a writer that queued behind us
  // would keep all other readers waiting for it too.
  lock.unlock();
  ASSIGN_OR_RETURN(const RocksSnapshot snapshot,
                   mark.stored->family->database().TakeSnapshot());
  delay.reset();
  if (asker == Asker::kReader) misses_ += misses.size();
  const Holding holding =
      asker == Asker::kReader ? Holding::kNothing : Holding::kLocks;
  return At(*mark.stored,
            FindMisses(keys, answers, misses, mark, snapshot, holding));
}

absl::Status CachedTable::FindMisses(const Column& keys, const Answers& answers,
                                     const std::vector<uint32_t>& misses,
                                     const ReadMark& mark,
                                     const RocksSnapshot& snapshot,
                                     Holding holding) {
  const bool fill = answers.fixed != nullptr || answers.strings != nullptr;
  BatchBuffer rows(mark.stored->layout);
  RETURN_IF_ERROR(FindFoldedRows(*mark.stored, snapshot, keys, misses, answers,
                                 holding, [&](const Row& row) {
                                   if (fill && rows.bytes() < kMaxFillBytes) {
                                     rows.Add(row);
                                   }
                                 }));
  if (rows.size() > 0) Fill(Cache::FillKind::kMisses, rows.batch(), mark);
  return absl::OkStatus();
}

Cache::Filled CachedTable::Fill(Cache::FillKind kind, const Batch& rows,
                                const ReadMark& mark) {
  return cache_.Fill(kind, mark.stored->layout, rows, [&] {
    // A resident table without a budget keeps no removals, and needs no rows.
    return version_.stored == mark.stored &&
           cache_.safe_epoch() == mark.safe_epoch && !Resident();
  });
}

absl::StatusOr<TableSourcePtr> CachedTable::Source() const {
  // If the table is replaced in between, this is its last state before that.
  ASSIGN_OR_RETURN(const Version version, Current());
  ASSIGN_OR_RETURN(RocksSnapshot snapshot,
                   version.stored->family->database().TakeSnapshot());
  return ViewTable(version.stored, std::move(snapshot));
}

absl::StatusOr<TableStats> CachedTable::Stats(absl::Time now) const {
  Cache::ReadLock lock = cache_.Read();
  RETURN_IF_ERROR(ended_);
  const StoredTablePtr stored = version_.stored;
  TableStats stats{.name = stored->options.name(),
                   .rows = version_.state.rows,
                   .resident_rows = static_cast<int64_t>(cache_.dense().rows()),
                   .buckets = static_cast<int64_t>(cache_.dense().slots()),
                   .memory_bytes = cache_.bytes(),
                   .journal_bytes = version_.journal_cost,
                   .hits = hits_,
                   .misses = misses_,
                   .evictions = cache_.evictions(),
                   .folds = folds_,
                   .warm = Resident()};
  lock.unlock();
  if (const int64_t expiry = pace_.first_expiry_micros;
      expiry != ExpiryPace::kUnknown && stats.rows > 0) {
    stats.expiry_lag =
        std::max(now - absl::FromUnixMicros(expiry), absl::ZeroDuration());
  }
  stats.disk_bytes = DiskBytes(*stored->family);
  const std::lock_guard warm_lock(warm_mutex_);
  stats.warm |= warm_result_ && warm_result_->ok();
  return stats;
}

absl::StatusOr<CachedTable::Prepared> CachedTable::Prepare(
    const Record& record) {
  const Layout& layout = version_.stored->layout;
  const Batch& batch = record.batch;
  if (const std::shared_ptr<WrittenKeys> written = written_.lock()) {
    for (size_t i = 0; i < batch.size(); ++i) written->Add(batch[i].key);
  }
  size_t new_entries = batch.size();
  if (const Cache::ReadLock lock = cache_.Read();
      !cache_.evicts() && Resident()) {
    // Each removal is of a row, so this counts the upserts that are not.
    new_entries =
        record.header.state.rows - version_.state.rows + batch.removals.size();
  }
  StagedBatch staged(layout, batch);
  Cache::Reservation room = cache_.Reserve(new_entries, staged.heap_bytes());
  return Prepared{std::move(staged), std::move(room), record.header.state,
                  JournalCost(record.encoded.bytes.size(), batch.size())};
}

void CachedTable::Apply(Prepared& write) noexcept {
  // With nothing evicted, a resident table never again looks at the folded
  // rows.
  const bool keep_removals = cache_.evicts() || !Resident();
  pace_.added += std::max<int64_t>(write.state.rows - version_.state.rows, 0);
  version_.journal_rows += static_cast<int64_t>(write.staged.batch().size());
  cache_.Apply(write.staged, std::move(write.room), keep_removals);
  version_.state = write.state;
  version_.journal_cost += write.cost;
}

CachedTable::Content CachedTable::NewContent(StoredTablePtr stored) const {
  std::unique_ptr<DenseTable> dense = cache_.NewDense(stored->options);
  const TableState state = stored->initial;
  return {{std::move(stored), state}, std::move(dense)};
}

void CachedTable::Replace(Content& content) noexcept {
  std::swap(version_, content.version);
  content.dense = cache_.Reset(std::move(content.dense));
  pace_.Reset(version_.stored->layout.stamped);
  SetWarmResult(std::nullopt);
}

CachedTable::Content CachedTable::End(absl::Status reason) noexcept {
  ended_ = std::move(reason);
  pace_.Reset(/*has_expiry=*/false);
  SetWarmResult(ended_);
  return {std::exchange(version_, {}), cache_.Reset(nullptr)};
}

absl::StatusOr<uint64_t> CachedTable::FoldJournal() {
  Version folded;
  uint32_t epoch = 0;
  {
    const Cache::WriteLock lock = cache_.Write();
    if (version_.journal_cost == 0) return 0;
    folded = version_;
    epoch = cache_.EndEpoch();
  }
  cache_.WaitToFold(epoch);
  RETURN_IF_ERROR(At(*folded.stored, Fold(*folded.stored, folded.state)));
  const Cache::WriteLock lock = cache_.Write();
  // A drop or a replacement has accounted for the old journal already.
  if (version_.stored != folded.stored) return 0;
  cache_.set_safe_epoch(epoch);
  version_.journal_cost -= folded.journal_cost;
  version_.journal_rows -= folded.journal_rows;
  ++folds_;
  ++chores_.trims;
  chores_.trimmed_bytes += folded.journal_cost;
  return folded.journal_cost;
}

}  // namespace stowtable::internal
