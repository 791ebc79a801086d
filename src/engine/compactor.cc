#include "engine/compactor.h"

#include <algorithm>

#include "storage/garbage.h"
#include "storage/upkeep.h"

namespace stowtable::internal {
namespace {

// Each fold's trim slows reads and holds disk space until a compaction.
constexpr uint64_t kTrimsPerCompaction = 32;
constexpr uint64_t kTrimmedBytesPerCompaction = uint64_t{128} << 20;
// The files of a compaction would take about as much as it frees.
constexpr uint64_t kNegligibleTrimmedBytes = uint64_t{16} << 10;
// A miss may ask every run.
constexpr size_t kMostRuns = 64;

Status ClearTrimmedJournal(OpenTable& table,
                           std::atomic<bool>* stop = nullptr) {
  const uint64_t trims = table.trims;
  const auto version = table.cached.Current();
  if (trims == 0 || !version.ok()) return OkStatus();
  Status status = CompactJournal(*version->stored->family, stop);
  if (!absl::IsCancelled(status) && !IsDiskFull(status)) {
    // Folds meanwhile stay counted; a second caller's are at worst forgotten.
    table.trims -= std::min<uint64_t>(trims, table.trims);
    table.trimmed_bytes = 0;
  }
  return status;
}

StatusOr<Seal> CurrentSeal(const OpenTable& table) {
  ASSIGN_OR_RETURN(const auto version, table.cached.Current());
  return SealOf(*version.stored);
}

bool JournalIsDue(const OpenTable& table, Thrift thrift) {
  const uint64_t trimmed = table.trimmed_bytes;
  if (table.trims >= kTrimsPerCompaction ||
      trimmed >= kTrimmedBytesPerCompaction)
    return true;
  if (thrift == Thrift::kBusy || trimmed < kNegligibleTrimmedBytes)
    return false;
  const auto version = table.cached.Current();
  return trimmed >= kWorthFoldingBytes ||
         (version.ok() && HasJournalFiles(*version->stored->family));
}

}  // namespace

MergeRules Compactor::RulesFor(Thrift thrift, const Runs& runs) const {
  switch (thrift) {
    case Thrift::kBusy:
      return {{.ratio = 3, .dead_per_live = 0.8}, false, journal_bound_};
    case Thrift::kIdle:
      // A table of format 1 that is only read stays as it is.
      return {{.ratio = 1.0 / 2, .dead_per_live = 1.0 / 10},
              runs.size() > 1,
              journal_bound_};
    default:
      return {{.ratio = 1.0 / 16, .dead_per_live = 1.0 / 16},
              true,
              journal_bound_ / 8};
  }
}

Status Compactor::UnlessClosing() const {
  return gate_.is_shut() ? absl::CancelledError("closing") : OkStatus();
}

void Compactor::NoteStep(const OpenTable& table, const Runs& before,
                         const Runs& after, uint64_t bytes,
                         absl::Duration took) {
  events_.Note([&] {
    return table.EventOf(Event::Kind::kMerge, "merged runs of", bytes, took);
  });
  if (std::ranges::none_of(before, &Run::is_format1) ||
      std::ranges::any_of(after, &Run::is_format1)) {
    return;
  }
  events_.Note([&] {
    return table.EventOf(Event::Kind::kMigration,
                         "rewrote the last rows of format 1 in", bytes, took);
  });
}

StatusOr<bool> Compactor::Merge(OpenTable& table, Thrift thrift,
                                absl::FunctionRef<Status()> poll) {
  const auto lock = LockInterruptibly(mutex_);
  RETURN_IF_ERROR(database_.Writable());
  ASSIGN_OR_RETURN(const auto version, table.cached.Current());
  const StoredTable& stored = *version.stored;
  const RunsPtr runs = stored.folded->runs();
  if (table.merged_runs.lock() == runs && table.merged_with >= thrift)
    return false;
  const MergeRules rules = RulesFor(thrift, *runs);
  const auto step = [&]() -> StatusOr<bool> {
    ASSIGN_OR_RETURN(const auto plan, PlanMerge(stored, rules));
    if (!plan) {
      table.merged_runs = runs;
      table.merged_with = thrift;
      return false;
    }
    RETURN_IF_ERROR(tables_.AllowPages());
    const absl::Time start = absl::Now();
    ASSIGN_OR_RETURN(const uint64_t bytes,
                     MergeStep(stored, *plan, rules, poll));
    NoteStep(table, *runs, *stored.folded->runs(), bytes, absl::Now() - start);
    return true;
  };
  const StatusOr<bool> stepped = CatchAsStatus(step);
  const Status status = At(stored, stepped.status());
  // Damage stays, but a lack of memory or of disk space may pass.
  if (absl::IsDataLoss(status)) database_.StopWrites(status);
  RETURN_IF_ERROR(status);
  return *stepped;
}

Status Compactor::FreeSegments(OpenTable& table, std::atomic<bool>* stop) {
  ASSIGN_OR_RETURN(const auto version, table.cached.Current());
  const auto lock = LockInterruptibly(mutex_);
  return CollectGarbage(*version.stored->folded->home(), stop);
}

bool Compactor::StepIfDue(OpenTable& table) {
  const auto version = table.cached.Current();
  if (!version.ok() || !table.compactions.IsRested()) return false;
  const Thrift thrift =
      table.IsIdle(version->state) ? Thrift::kIdle : Thrift::kBusy;
  const absl::Time start = absl::Now();
  // Each may succeed where another fails, and make room for it.
  Status status = FreeSegments(table);
  if (JournalIsDue(table, thrift)) status.Update(ClearTrimmedJournal(table));
  const StatusOr<bool> stepped =
      Merge(table, thrift, [this] { return UnlessClosing(); });
  status.Update(stepped.status());
  table.compactions.NoteResult(UnlessDropped(status));
  if (!status.ok()) table.compactions.RestAfter(absl::Now() - start);
  return status.ok() && *stepped;
}

Status Compactor::CompactNow(OpenTable& table, std::atomic<bool>& stop,
                             absl::FunctionRef<void(double)> report) {
  if (JournalIsDue(table, Thrift::kAsked))
    RETURN_IF_ERROR(ClearTrimmedJournal(table, &stop));
  const auto poll = [&] {
    return stop ? absl::CancelledError("cancelled") : UnlessClosing();
  };
  ASSIGN_OR_RETURN(Seal seal, CurrentSeal(table));
  const Position start = seal.state.position;
  // Writers could keep it going for ever. So once they have folded again it
  // does only what is overdue, and no more than the runs that it found could
  // need.
  const uint64_t segments = TotalBytes(*seal.runs) / run_sizes.segment + 1;
  uint64_t steps_left = 2 * segments;
  uint64_t steps = 0;
  for (bool more = true; more && steps_left > 0; ++steps) {
    report(static_cast<double>(std::min(steps, segments)) /
           static_cast<double>(segments));
    ASSIGN_OR_RETURN(seal, CurrentSeal(table));
    seal.runs = nullptr;
    const bool is_overtaken = seal.state.position != start;
    steps_left -= is_overtaken ? 1 : 0;
    ASSIGN_OR_RETURN(
        more,
        Merge(table, is_overtaken ? Thrift::kBusy : Thrift::kAsked, poll));
    RETURN_IF_ERROR(FreeSegments(table, &stop));
  }
  return OkStatus();
}

void Compactor::MakeRoomForRun(OpenTable& table) {
  const auto too_many = [&table] {
    const StatusOr<Seal> seal = CurrentSeal(table);
    return seal.ok() && seal->runs->size() >= kMostRuns;
  };
  const auto poll = [this] { return UnlessClosing(); };
  // After a failure the fold goes ahead, as it frees more than it writes.
  while (too_many() && Merge(table, Thrift::kBusy, poll).value_or(false))
    FreeSegments(table).IgnoreError();
}

Status Compactor::BeforeClosing(OpenTable& table, absl::Time merge_until) {
  if (table.trimmed_bytes >= kWorthFoldingBytes)
    RETURN_IF_ERROR(ClearTrimmedJournal(table));
  const auto poll = [merge_until] {
    return absl::Now() < merge_until ? OkStatus()
                                     : absl::CancelledError("closing");
  };
  // What would take a compaction is left for the next opening.
  std::atomic<bool> stop = true;
  do {
    FreeSegments(table, &stop).IgnoreError();
  } while (poll().ok() && Merge(table, Thrift::kBusy, poll).value_or(false));
  return OkStatus();
}

}  // namespace stowtable::internal
