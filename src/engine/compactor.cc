#include "engine/compactor.h"

#include <algorithm>

#include "storage/upkeep.h"

namespace stowtable::internal {

// Each fold's trim slows reads and holds disk space until a compaction.
constexpr uint64_t kTrimsPerCompaction = 32;
constexpr uint64_t kTrimmedBytesPerCompaction = uint64_t{128} << 20;
// How many stored rows to allow for each live one.
constexpr double kIdleRowRatio = 1.2;
constexpr double kBusyRowRatio = 4;

Status ClearTrimmedJournal(OpenTable& table, std::atomic<bool>* stop) {
  const uint64_t trims = table.trims;
  const auto version = table.cached.Current();
  if (trims == 0 || !version.ok()) return OkStatus();
  table.rows_unchecked = true;
  Status status = CompactJournal(*version->stored->family, stop);
  if (!absl::IsCancelled(status) && !IsDiskFull(status)) {
    // Folds meanwhile stay counted; a second caller's are at worst forgotten.
    table.trims -= std::min<uint64_t>(trims, table.trims);
    table.trimmed_bytes = 0;
  }
  return status;
}

void CompactIfDue(OpenTable& table, const std::atomic<int>& compacting_now) {
  const auto version = table.cached.Current();
  if (!version.ok() || !table.compactions.IsRested()) return;
  const bool idle = table.IsIdle(version->state);
  const bool overdue = table.trims >= kTrimsPerCompaction ||
                       table.trimmed_bytes >= kTrimmedBytesPerCompaction;
  if (!overdue && !(idle && (table.trims > 0 || table.rows_unchecked))) return;
  const absl::Time start = absl::Now();
  Status status = ClearTrimmedJournal(table);
  // Starting on the rows now would leave CompactNow waiting for a single
  // thread.
  if (compacting_now > 0 && status.ok()) return;
  if (idle) table.rows_unchecked = false;
  status.Update(CompactRows(*version->stored->family, version->state.rows,
                            idle ? kIdleRowRatio : kBusyRowRatio, /*threads=*/1,
                            /*stop=*/nullptr));
  table.compactions.NoteResult(status);
  if (IsDiskFull(status)) {
    table.rows_unchecked = true;
    table.compactions.RestAfter(absl::Now() - start);
  }
}

Status CompactNow(OpenTable& table, unsigned threads, std::atomic<bool>* stop) {
  RETURN_IF_ERROR(ClearTrimmedJournal(table, stop));
  ASSIGN_OR_RETURN(const auto version, table.cached.Current());
  return CompactRows(*version.stored->family, version.state.rows, kIdleRowRatio,
                     threads, stop);
}

}  // namespace stowtable::internal
