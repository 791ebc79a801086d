#include "engine/fold_job.h"

#include <algorithm>

namespace stowtable::internal {

// Each sweep reads a table's whole journal, so that is folded once it has more
// rows than the table, and this many.
constexpr int64_t kWorthFoldingRowsForSweeps = 1 << 16;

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
    } else if (cost > longest && (needed || slows_sweeps ||
                                  (cost >= kWorthFoldingBytes &&
                                   table->IsIdle(version->state)))) {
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
  return OkStatus();
}

}  // namespace stowtable::internal
