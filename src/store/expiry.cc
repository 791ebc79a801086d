#include "store/expiry.h"

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"
#include "base/status.h"
#include "store/commit.h"

namespace stowtable::internal {
namespace {

constexpr size_t kSweepBatchBytes = size_t{32} << 10;

// Writers have not been held off since the scan, so each time is read again.
absl::Status RemoveIfStillExpired(Context& context, LiveTable& table,
                                  const Column& keys, absl::Time now) {
  RETURN_IF_ERROR(Admit(context, keys.bytes(), keys.size(), {}));
  return CommitTable(context, table, [&](Draft& draft) {
    // A replacement may have changed it.
    const absl::Time cutoff = now - draft.stored().options.time_to_live;
    std::vector<uint8_t> found(keys.size());
    std::vector<int64_t> times(keys.size());
    RETURN_IF_ERROR(
        draft.Find(keys, {.found = found.data(), .times = times.data()}));
    ColumnBuffer expired(keys.width());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (found[i] != 0 && absl::FromUnixMicros(times[i]) <= cutoff) {
        expired.Add(keys[i]);
      }
    }
    draft.Remove(expired.column());
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status SweepExpired(Context& context, LiveTable& table) {
  ASSIGN_OR_RETURN(const LiveTable::Version version, table.Current());
  if (!version.stored->layout.timed) return absl::OkStatus();
  const absl::Duration time_to_live = version.stored->options.time_to_live;
  const absl::Time started = absl::Now();
  const absl::Time now = context.clock();
  std::atomic<int64_t>& next_sweep = table.chores().next_sweep_micros;
  // Stands if the sweep fails.
  int64_t retry = absl::ToUnixMicros(now + absl::Minutes(1));
  next_sweep = retry;

  ASSIGN_OR_RETURN(const auto source, table.Source());
  ASSIGN_OR_RETURN(const RowSourcePtr rows, source->Scan());
  ColumnBuffer expired(version.stored->layout.key_width);
  absl::Time oldest = now;
  for (bool more = true; more;) {
    RETURN_IF_ERROR(context.Usable());
    ASSIGN_OR_RETURN(const Row* row, rows->Next());
    more = row != nullptr;
    if (more) {
      const absl::Time written = absl::FromUnixMicros(row->time);
      if (written <= now - time_to_live) {
        expired.Add(row->key);
      } else {
        oldest = std::min(oldest, written);
      }
    }
    if (expired.bytes() >= kSweepBatchBytes || (!more && expired.size() > 0)) {
      RETURN_IF_ERROR(
          RemoveIfStillExpired(context, table, expired.column(), now));
      expired.Clear();
    }
  }
  // A sweep reads the whole table, so it gets at most a tenth of the time. If
  // the table was replaced meanwhile, the time that was set then stands.
  const absl::Duration rest =
      std::max(9 * (absl::Now() - started), time_to_live / 16);
  next_sweep.compare_exchange_strong(
      retry, absl::ToUnixMicros(std::max(oldest + time_to_live, now + rest)));
  return absl::OkStatus();
}

}  // namespace stowtable::internal
