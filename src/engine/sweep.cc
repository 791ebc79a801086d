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

StatusOr<bool> Sweep::Step(std::span<TableWriter* const> dependents) {
  if (has_read_all_ || expired_.bytes() >= kSweepBatchBytes) {
    RETURN_IF_ERROR(RemoveExpired(dependents));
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

Status Sweep::RemoveExpired(std::span<TableWriter* const> dependents) {
  std::vector<TableWriter*> writers(dependents.begin(), dependents.end());
  writers.push_back(&writer_);
  std::ranges::sort(writers);
  RETURN_IF_ERROR(committer_.Admit(
      {}, {expired_.bytes() * writers.size(), expired_.size() * writers.size()},
      {}));
  std::vector<std::unique_lock<Mutex>> locks;
  for (TableWriter* writer : writers) {
    const auto wait = locks.empty() ? kSweepLockWait : kSweepLockWait / 20;
    if (locks.emplace_back(writer->mutex.TryLockFor(wait))) continue;
    // Before the next try, the tables that are free get time for their writers.
    const bool held_others = locks.size() > 1;
    locks.clear();
    if (held_others) locks.push_back(writer->mutex.TryLockFor(kSweepLockWait));
    return OkStatus();
  }
  // The next step is given the dependents that are left.
  for (const TableWriter* dependent : dependents) {
    if (!dependent->table.Current().ok()) return OkStatus();
  }
  const auto remove = [&](std::span<Draft* const> drafts) {
    Draft& own =
        *drafts[std::ranges::find(writers, &writer_) - writers.begin()];
    ASSIGN_OR_RETURN(const ColumnBuffer keys, StillExpired(own));
    own.SkipLookupOfRemovals();
    const TableOptions& table = own.stored().options;
    for (Draft* draft : drafts) {
      const TableOptions& other = draft->stored().options;
      if (other.key_dtype == table.key_dtype &&
          other.key_shape == table.key_shape) {
        draft->Copy({.removals = keys.column()});
      }
    }
    return OkStatus();
  };
  RETURN_IF_ERROR(committer_.CommitLocked(writers, remove));
  expired_.Clear();
  return OkStatus();
}

// Writers have not been held off since the scan. But looking each key up again
// would cost more than all the rest, so only those that they may have written
// are.
StatusOr<ColumnBuffer> Sweep::StillExpired(Draft& draft) const {
  const StoredTable& stored = draft.stored();
  ColumnBuffer certain(stored.layout.key_width);
  // New rows, or a new time to live, get a sweep of their own.
  if (stored.family->generation() != generation_ ||
      stored.options.time_to_live != time_to_live_) {
    return certain;
  }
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
  return certain;
}

}  // namespace stowtable::internal
