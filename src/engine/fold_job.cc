#include "engine/fold_job.h"

#include <algorithm>

namespace stowtable::internal {
namespace {

// Each sweep reads a table's whole journal, so that is folded once it has more
// rows than the table, and this many.
constexpr int64_t kWorthFoldingRowsForSweeps = 1 << 16;

// Whether rows that have been removed since the last fold take at least `share`
// of the runs. Short records can remove wide rows, which no merge knows of yet.
bool HoldsRemovedRows(const CachedTable::Version& version, double share) {
  constexpr double kNegligibleBytes = 4 << 20;
  const StatusOr<Seal> seal = SealOf(*version.stored);
  if (!seal.ok() || seal->state.rows <= version.state.rows) return false;
  const double removed = 1 - static_cast<double>(version.state.rows) /
                                 static_cast<double>(seal->state.rows);
  return removed >= share &&
         removed * static_cast<double>(TotalBytes(*seal->runs)) >=
             kNegligibleBytes;
}

// No count tells how much a change to strings has made dead.
bool MayHoldDeadStrings(const CachedTable::Version& version) {
  constexpr uint64_t kNegligibleBytes = uint64_t{16} << 20;
  return version.stored->layout.value_width == kVariableWidth &&
         TotalBytes(*version.stored->folded->runs()) >= kNegligibleBytes;
}

}  // namespace

bool FoldJob::IsWorthFolding(const OpenTable& table,
                             const CachedTable::Version& version) const {
  // A store of format 1 that is only read stays as it is.
  if (version.journal_cost == 0 ||
      (!tables_.allows_pages() && version.state.position == table.replayed)) {
    return false;
  }
  return version.journal_cost >= kWorthFoldingBytes ||
         HoldsRemovedRows(version, 1.0 / 10) || MayHoldDeadStrings(version);
}

OpenTablePtr FoldJob::NextDue() {
  const bool needed = is_wanted_.exchange(false) || back_pressure_.FoldIsDue();
  const absl::Duration longest_rest = back_pressure_.HoldsWriters()
                                          ? absl::Seconds(1)
                                          : absl::InfiniteDuration();
  OpenTablePtr next;
  uint64_t longest = 0;
  uint64_t longest_resting = 0;
  for (const OpenTablePtr& table : tables_.All()) {
    const auto version = table->cached.Current();
    if (!version.ok()) continue;
    const uint64_t cost = version->journal_cost;
    const bool slows_sweeps =
        HasExpiry(version->stored->options) &&
        version->journal_rows >
            std::max(version->state.rows, kWorthFoldingRowsForSweeps);
    if (!table->folds.IsRested(longest_rest)) {
      longest_resting = std::max(longest_resting, cost);
    } else if (cost > longest &&
               (needed || slows_sweeps || HoldsRemovedRows(*version, 1.0 / 2) ||
                (table->IsIdle(version->state) &&
                 IsWorthFolding(*table, *version)))) {
      next = table;
      longest = cost;
    }
  }
  // Folding each small write of the other tables would not relieve that one.
  const bool is_futile =
      longest < std::min(longest_resting, kWorthFoldingBytes);
  return is_futile ? nullptr : next;
}

Status FoldJob::Fold(OpenTable& table) {
  const auto lock = LockInterruptibly(mutex_);
  RETURN_IF_ERROR(database_.Writable());
  const absl::Time start = absl::Now();
  const StatusOr<uint64_t> freed = CatchAsStatus([&] {
    return table.cached.FoldJournal([&] {
      compactor_.MakeRoomForRun(table);
      return tables_.AllowPages();
    });
  });
  if (absl::IsCancelled(freed.status())) return freed.status();
  table.folds.NoteResult(freed.status());
  if (!freed.ok()) {
    // Damage stays, but a lack of memory or of disk space may pass.
    if (absl::IsDataLoss(freed.status())) database_.StopWrites(freed.status());
    RETURN_IF_ERROR(database_.Writable());
    table.folds.RestAfter(absl::Now() - start);
    back_pressure_.NoteFailedFold(freed.status());
    return freed.status();
  }
  table.trims += *freed > 0 ? 1 : 0;
  table.trimmed_bytes += *freed;
  back_pressure_.NoteFold(*freed, absl::Now() - start);
  back_pressure_.Remove(*freed);
  if (*freed == 0) return OkStatus();
  events_.Note([&] {
    return table.EventOf(Event::Kind::kFold, "folded the journal of", *freed,
                         absl::Now() - start);
  });
  return OkStatus();
}

}  // namespace stowtable::internal
