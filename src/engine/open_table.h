// What the background remembers of a table between its rounds. Thread-safe.

#ifndef STOWTABLE_ENGINE_OPEN_TABLE_H_
#define STOWTABLE_ENGINE_OPEN_TABLE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"
#include "absl/time/clock.h"

namespace stowtable::internal {

// How the latest run of a job ended.
class LatestStatus {
 public:
  void Set(const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    status_ = status;
  }
  absl::Status Get() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  absl::Status status_;
};

// Keeps a job that goes on failing to a tenth of the time.
class RetryTimer {
 public:
  void NoteFailure(absl::Time began) {
    const absl::Time now = absl::Now();
    rest_nanos_ = absl::ToInt64Nanoseconds(
        std::max(9 * (now - began), absl::Milliseconds(500)));
    failed_at_nanos_ = absl::ToUnixNanos(now);
  }
  bool IsDue(absl::Duration longest_rest = absl::InfiniteDuration()) const {
    return absl::Now() >=
           absl::FromUnixNanos(failed_at_nanos_) +
               std::min(absl::Nanoseconds(rest_nanos_.load()), longest_rest);
  }

 private:
  std::atomic<int64_t> failed_at_nanos_ = 0;
  std::atomic<int64_t> rest_nanos_ = 0;
};

struct Chores {
  std::atomic<uint64_t> seen_chain = 0;
  std::atomic<int64_t> seen_at_nanos = 0;
  // Folds since the journal was last compacted, and what they trimmed.
  std::atomic<uint64_t> trims = 0;
  std::atomic<uint64_t> trimmed_bytes = 0;
  std::atomic<bool> rows_unchecked = true;

  LatestStatus fold_error;
  LatestStatus sweep_error;
  LatestStatus compaction_error;
  RetryTimer fold_retry;
  RetryTimer sweep_retry;
  RetryTimer compaction_retry;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_ENGINE_OPEN_TABLE_H_
