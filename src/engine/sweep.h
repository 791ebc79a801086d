// One pass over a table that removes its expired rows, in short steps. These
// are ordinary removals, so sizes, views and deltas stay exact.

#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "write/committer.h"

namespace stowtable::internal {

// One thread at a time.
class Sweep {
 public:
  // The table must have expiry. The first three must outlive the sweep.
  Sweep(Committer& committer, TableWriter& writer, const StoreClock& clock,
        const CachedTable::Version& version);

  // Reads or removes some rows, or finds the table busy and does nothing.
  // Returns whether more is left to do. Each of `dependents` that has keys of
  // the same type loses the same ones, in the same commit.
  StatusOr<bool> Step(std::span<TableWriter* const> dependents);

  int64_t rows_read() const { return rows_read_; }
  // The time spent on reading, which leaves out removing.
  absl::Duration reading_time() const { return reading_time_; }
  // Of the expired rows that it has met, when the oldest expired.
  absl::Time longest_expired() const { return oldest_expired_ + time_to_live_; }
  // After the last step: no row that is left expires before this.
  absl::Time first_expiry() const { return oldest_ + time_to_live_; }

 private:
  Status Begin();
  Status ReadSome();
  Status RemoveExpired(std::span<TableWriter* const> dependents);
  StatusOr<ColumnBuffer> StillExpired(Draft& draft) const;

  Committer& committer_;
  TableWriter& writer_;
  const StoreClock& clock_;
  const absl::Duration time_to_live_;
  absl::Time oldest_;  // the earliest write of the rows that have not expired
  absl::Time oldest_expired_ = absl::InfiniteFuture();
  const uint64_t generation_;
  const std::shared_ptr<WrittenKeys> written_;
  BatchSourcePtr rows_;
  BatchReader batch_;
  bool has_read_all_ = false;
  int64_t rows_read_ = 0;
  absl::Duration reading_time_;
  ColumnBuffer expired_;
};

}  // namespace stowtable::internal
