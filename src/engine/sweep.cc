#include "engine/sweep.h"

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"

namespace stowtable::internal {

constexpr size_t kSweepBatchBytes = size_t{64} << 10;
// A long transaction on one table must not hold up the sweeps of the others.
constexpr absl::Duration kSweepLockWait = absl::Milliseconds(20);

Sweep::Sweep(Committer& committer, TableWriter& writer, const StoreClock& clock,
             const CachedTable::Version& version)
    : committer_(committer),
      writer_(writer),
      clock_(clock),
      time_to_live_(version.stored->options.time_to_live),
      oldest_(clock_()),
      generation_(version.stored->family->generation()),
      written_(std::make_shared<WrittenKeys>(version.state.rows)),
      expired_(version.stored->layout.key_width) {}

StatusOr<bool> Sweep::Step() {
  if (has_read_all_ || expired_.bytes() >= kSweepBatchBytes) {
    RETURN_IF_ERROR(RemoveExpired());
  } else {
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(rows_ == nullptr ? Begin() : ReadSome());
    reading_time_ += absl::Now() - start;
  }
  return !has_read_all_ || expired_.size() > 0;
}

// Each write is then either in the view or in `written_`.
Status Sweep::Begin() {
  if (const auto lock = writer_.mutex.TryLockFor(kSweepLockWait)) {
    writer_.mutex.AssertHeld();
    writer_.written = written_;
  } else {
    return OkStatus();
  }
  ASSIGN_OR_RETURN(const auto source, writer_.table.Source());
  ASSIGN_OR_RETURN(rows_, source->Scan());
  return OkStatus();
}

Status Sweep::ReadSome() {
  // Taken anew at each step, as rows go on expiring during a long sweep.
  const absl::Time cutoff = clock_() - time_to_live_;
  RETURN_IF_ERROR(batch_.Refill(*rows_));
  has_read_all_ = batch_.done();
  if (has_read_all_) rows_.reset();
  for (; !batch_.done() && expired_.bytes() < kSweepBatchBytes;
       batch_.Advance()) {
    const Row row = batch_.row();
    ++rows_read_;
    const absl::Time written = absl::FromUnixMicros(row.stamp);
    if (written <= cutoff) {
      expired_.Add(row.key);
      oldest_expired_ = std::min(oldest_expired_, written);
    } else {
      oldest_ = std::min(oldest_, written);
    }
  }
  return OkStatus();
}

Status Sweep::RemoveExpired() {
  RETURN_IF_ERROR(
      committer_.Admit({}, {expired_.bytes(), expired_.size()}, {}));
  const auto lock = writer_.mutex.TryLockFor(kSweepLockWait);
  if (!lock) return OkStatus();
  RETURN_IF_ERROR(committer_.CommitLocked(
      std::array{&writer_}, [this](std::span<Draft* const> drafts) {
        return RemoveIfStillExpired(*drafts[0]);
      }));
  expired_.Clear();
  return OkStatus();
}

// Writers have not been held off since the scan. But looking each key up again
// would cost more than all the rest, so only those that they may have written
// are.
Status Sweep::RemoveIfStillExpired(Draft& draft) const {
  const StoredTable& stored = draft.stored();
  // New rows, or a new time to live, get a sweep of their own.
  if (stored.family->generation() != generation_ ||
      stored.options.time_to_live != time_to_live_) {
    return OkStatus();
  }
  ColumnBuffer certain(stored.layout.key_width);
  ColumnBuffer doubtful(stored.layout.key_width);
  for (size_t i = 0; i < expired_.size(); ++i) {
    const std::string_view key = expired_.column()[i];
    (written_->MayHold(key) ? doubtful : certain).Add(key);
  }
  std::vector<uint8_t> found(doubtful.size());
  std::vector<int64_t> times(doubtful.size());
  RETURN_IF_ERROR(draft.Find(doubtful.column(),
                             {.found = found.data(), .stamps = times.data()}));
  const absl::Time cutoff = clock_() - time_to_live_;
  for (size_t i = 0; i < doubtful.size(); ++i) {
    if (found[i] != 0 && absl::FromUnixMicros(times[i]) <= cutoff) {
      certain.Add(doubtful.column()[i]);
    }
  }
  draft.Copy({.removals = certain.column()});
  draft.SkipLookupOfRemovals();
  return OkStatus();
}

}  // namespace stowtable::internal
