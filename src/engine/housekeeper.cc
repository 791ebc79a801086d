#include "engine/housekeeper.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/upkeep.h"
#include "view/view_state.h"

namespace stowtable::internal {
namespace {

constexpr std::chrono::milliseconds kSyncPeriod{1000};
constexpr std::chrono::milliseconds kRoundPeriod{100};
constexpr absl::Duration kIdleAfter = absl::Seconds(3);
// A journal shorter than this is quicker to replay than to fold.
constexpr uint64_t kWorthFoldingBytes = uint64_t{256} << 10;
// Each sweep reads a table's whole journal, so that is folded once it has more
// rows than the table, and this many.
constexpr int64_t kWorthFoldingRowsForSweeps = 1 << 16;
// Trims slow reads and hold disk space until the journal is compacted.
constexpr uint64_t kTrimsPerCompaction = 32;
constexpr uint64_t kTrimmedBytesPerCompaction = uint64_t{128} << 20;
// How many stored rows to allow for each live one.
constexpr double kIdleRowRatio = 1.2;
constexpr double kBusyRowRatio = 4;
// Not by the number of cores, since RocksDB 7.8 takes two to mean one.
constexpr unsigned kCompactThreads = 4;

// Whether the table has looked the same for a while.
bool IsIdle(CachedTable& table, const TableState& state) {
  Chores& chores = table.chores();
  const int64_t now = absl::GetCurrentTimeNanos();
  const uint64_t seen = state.position.chain ^ state.position.generation;
  if (chores.seen_chain != seen) {
    chores.seen_at_nanos = now;
    chores.seen_chain = seen;
  }
  return absl::Nanoseconds(now - chores.seen_at_nanos) > kIdleAfter;
}

absl::Status ClearTrimmed(CachedTable& table, const Family& family,
                          std::atomic<bool>* stop = nullptr) {
  Chores& chores = table.chores();
  const uint64_t trims = chores.trims;
  if (trims == 0) return absl::OkStatus();
  chores.rows_unchecked = true;
  absl::Status status = CompactJournal(family, stop);
  if (!absl::IsCancelled(status) && !IsDiskFull(status)) {
    // Folds meanwhile stay counted; a second caller's are at worst forgotten.
    chores.trims -= std::min<uint64_t>(trims, chores.trims);
    chores.trimmed_bytes = 0;
  }
  return status;
}

// A table may be dropped under any job.
absl::Status UnlessDropped(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

}  // namespace

Background::Background(Context& context, TableSet& tables,
                       AutoSnapshotOptions snapshots)
    : context_(context),
      tables_(tables),
      snapshots_(std::move(snapshots), context.clock),
      sweeper_(context) {}

absl::Status Background::Start() {
  if (syncer_.Start("stow-syncer", kSyncPeriod, [this] { EachSecond(); }) &&
      context_.folder.Start("stow-folder", kRoundPeriod,
                            [this] { FoldWhatIsDue(); }) &&
      context_.cacher.Start("stow-cacher", kRoundPeriod,
                            [this] { TendCaches(); }) &&
      context_.sweeper.Start("stow-sweeper", kRoundPeriod,
                             [this] { SweepWhatIsDue(); }) &&
      keeper_.Start("stow-keeper", kRoundPeriod, [this] { KeepHouse(); })) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError("cannot start the store's threads");
}

void Background::Stop() {
  context_.database->AllowCompactions(false);
  compacts_.WaitForAll();
  keeper_.Stop();
  context_.sweeper.Stop();
  context_.cacher.Stop();
  context_.folder.Stop();
  syncer_.Stop();
  context_.database->AllowCompactions(true);
}

void Background::EachSecond() {
  context_.database->CheckInPlace().IgnoreError();
  floor_error_.Set(tables_.RaiseFloor());
  for (const CachedTablePtr& table : tables_.All())
    table->cache().HalveDemand();
}

void Background::FoldWhatIsDue() {
  while (context_.Writable().ok()) {
    const CachedTablePtr table = NextToFold();
    if (table == nullptr) return;
    // It is reported, and other tables may fare better.
    FoldTable(*table).IgnoreError();
  }
}

// The longest journal of those that are due.
CachedTablePtr Background::NextToFold() {
  const bool needed =
      memory_pressure_.exchange(false) || context_.back_pressure.FoldIsDue();
  const absl::Duration longest_rest = context_.back_pressure.HoldsWriters()
                                          ? absl::Seconds(1)
                                          : absl::InfiniteDuration();
  CachedTablePtr next;
  uint64_t longest = 0;
  uint64_t longest_resting = 0;
  for (const CachedTablePtr& table : tables_.All()) {
    const auto version = table->Current();
    if (!version.ok()) continue;
    const uint64_t cost = version->journal_cost;
    const bool slows_sweeps =
        version->stored->layout.stamped &&
        version->journal_rows >
            std::max(version->state.rows, kWorthFoldingRowsForSweeps);
    if (!table->chores().fold_retry.IsDue(longest_rest)) {
      longest_resting = std::max(longest_resting, cost);
    } else if (cost > longest && (needed || slows_sweeps ||
                                  (cost >= kWorthFoldingBytes &&
                                   IsIdle(*table, version->state)))) {
      next = table;
      longest = cost;
    }
  }
  // Folding each small write of the other tables would not relieve that one.
  const bool is_futile =
      longest < std::min(longest_resting, kWorthFoldingBytes);
  return is_futile ? nullptr : next;
}

absl::Status Background::FoldTable(CachedTable& table) {
  const auto lock = LockInterruptibly(fold_mutex_);
  RETURN_IF_ERROR(context_.database->Writable());
  const absl::Time start = absl::Now();
  const absl::StatusOr<uint64_t> freed =
      CatchAsStatus([&table] { return table.FoldJournal(); });
  if (absl::IsCancelled(freed.status())) return freed.status();
  table.chores().fold_error.Set(freed.status());
  if (!freed.ok()) {
    // Damage stays, but a lack of memory or of disk space may pass.
    if (absl::IsDataLoss(freed.status())) {
      context_.database->StopWrites(freed.status());
    }
    RETURN_IF_ERROR(context_.database->Writable());
    table.chores().fold_retry.NoteFailure(start);
    context_.back_pressure.NoteFailedFold(freed.status());
    return freed.status();
  }
  context_.back_pressure.NoteFold(*freed, absl::Now() - start);
  context_.back_pressure.Remove(*freed);
  if (context_.budget.exceeded()) context_.cacher.Wake();
  return absl::OkStatus();
}

void Background::TendCaches() {
  for (bool more = true; more && !context_.closing;) {
    const std::vector<CachedTablePtr> tables = tables_.All();
    if (context_.budget.exceeded()) ShrinkCaches(tables);
    more = false;
    for (const CachedTablePtr& table : tables) more |= table->WarmSome();
  }
}

void Background::ShrinkCaches(const std::vector<CachedTablePtr>& tables) {
  const CacheBudget& budget = context_.budget;
  std::vector<std::pair<uint64_t, Cache*>> excesses;
  for (const CachedTablePtr& table : tables) {
    Cache& cache = table->cache();
    const uint64_t bytes = cache.bytes();
    const uint64_t share = cache.share();
    if (bytes > share) excesses.emplace_back(bytes - share, &cache);
  }
  std::sort(excesses.rbegin(), excesses.rend());
  for (const auto& [excess, cache] : excesses) {
    const uint64_t used = budget.used;
    if (used <= budget.limit) return;
    cache->Shrink(std::min(excess, used - budget.limit));
  }
  if (budget.exceeded() && context_.back_pressure.bytes() > 0) {
    memory_pressure_ = true;
    context_.folder.Wake();
  }
}

void Background::SweepWhatIsDue() {
  for (bool more = true; more && context_.Writable().ok();) {
    more = sweeper_.Step(tables_.All());
  }
}

void Background::KeepHouse() {
  for (const CachedTablePtr& table : tables_.All()) {
    if (context_.Writable().ok()) KeepTable(*table);
  }
  context_.database->DropUnused().IgnoreError();
  const absl::Status status = snapshots_.Tick(
      context_.changed_bytes,
      [this]() -> absl::StatusOr<View> {
        // The snapshots' folder now belongs to whatever has taken our place.
        RETURN_IF_ERROR(context_.database->CheckInPlace());
        ASSIGN_OR_RETURN(TableSources sources, tables_.View());
        return MakeView(std::move(sources), context_.clock());
      },
      [this](int64_t, int64_t) { return !context_.closing; });
  snapshot_error_.Set(status);
}

void Background::KeepTable(CachedTable& table) {
  const auto version = table.Current();
  if (!version.ok()) return;
  Chores& chores = table.chores();
  if (!chores.compaction_retry.IsDue()) return;
  const Family& family = *version->stored->family;
  const bool idle = IsIdle(table, version->state);
  const bool overdue = chores.trims >= kTrimsPerCompaction ||
                       chores.trimmed_bytes >= kTrimmedBytesPerCompaction;
  if (!overdue && !(idle && (chores.trims > 0 || chores.rows_unchecked))) {
    return;
  }
  const absl::Time start = absl::Now();
  absl::Status status = ClearTrimmed(table, family);
  // Starting on the rows now would leave Compact waiting for a single thread.
  if (compacts_running_ > 0 && status.ok()) return;
  if (idle) chores.rows_unchecked = false;
  status.Update(CompactRows(family, version->state.rows,
                            idle ? kIdleRowRatio : kBusyRowRatio,
                            /*threads=*/1, /*stop=*/nullptr));
  chores.compaction_error.Set(status);
  if (IsDiskFull(status)) {
    chores.rows_unchecked = true;
    chores.compaction_retry.NoteFailure(start);
  }
}

absl::Status Background::CompactAll() {
  return compacts_.Run(
      [this](std::atomic<bool>& stop) { return CompactUntil(stop); });
}

absl::Status Background::CompactUntil(std::atomic<bool>& stop) {
  ++compacts_running_;
  const absl::Cleanup done = [this] { --compacts_running_; };
  // Somebody is waiting, but each thread has buffers that no budget counts.
  const unsigned threads = context_.budget.limited() ? 1 : kCompactThreads;
  for (const CachedTablePtr& table : tables_.All()) {
    RETURN_IF_ERROR(UnlessDropped([&] {
      CheckInterrupt();
      RETURN_IF_ERROR(context_.Writable());
      RETURN_IF_ERROR(SweepNow(context_, *table));
      RETURN_IF_ERROR(FoldTable(*table));
      ASSIGN_OR_RETURN(const CachedTable::Version version, table->Current());
      const Family& family = *version.stored->family;
      RETURN_IF_ERROR(ClearTrimmed(*table, family, &stop));
      return CompactRows(family, version.state.rows, kIdleRowRatio, threads,
                         &stop);
    }()));
  }
  RETURN_IF_ERROR(context_.database->DropUnused());
  return context_.database->Checkpoint();
}

absl::Status Background::PrepareToClose() {
  RETURN_IF_ERROR(context_.database->DropUnused());
  for (const CachedTablePtr& table : tables_.All()) {
    const auto version = table->Current();
    if (!version.ok() || TableSet::IsPrivate(*table)) continue;
    if (version->journal_cost >= kWorthFoldingBytes) {
      RETURN_IF_ERROR(FoldTable(*table));
    }
    if (table->chores().trimmed_bytes >= kWorthFoldingBytes) {
      RETURN_IF_ERROR(ClearTrimmed(*table, *version->stored->family));
    }
  }
  return context_.database->Checkpoint();
}

absl::Time Background::last_snapshot_time() const {
  const std::lock_guard lock(snapshot_time_mutex_);
  return std::max(noted_snapshot_time_, snapshots_.last_snapshot_time());
}

void Background::NoteSnapshot(absl::Time time) {
  const std::lock_guard lock(snapshot_time_mutex_);
  noted_snapshot_time_ = std::max(noted_snapshot_time_, time);
}

absl::Status Background::error() const {
  absl::Status first = floor_error_.Get();
  first.Update(snapshot_error_.Get());
  for (const CachedTablePtr& table : tables_.All()) {
    const Chores& chores = table->chores();
    first.Update(chores.fold_error.Get());
    first.Update(chores.sweep_error.Get());
    first.Update(chores.compaction_error.Get());
  }
  return first;
}

}  // namespace stowtable::internal
