#pragma once

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/threads/mutex.h"
#include "engine/events.h"

namespace stowtable::internal {

// How the latest run of a background job ended, and when it may run again.
// Thread-safe.
class JobRecord {
 public:
  // `job` is for messages. `events` and `table` must outlive the record.
  JobRecord(const char* job, Events& events, const TableName* table = nullptr)
      : job_(job), events_(events), table_(table) {}

  // A failure is an event, unless it repeats the last. Closing cancels jobs,
  // which is no failure.
  void NoteResult(const Status& status) {
    {
      const MutexLock lock(mutex_);
      if (std::exchange(result_, status) == status) return;
    }
    if (!status.ok() && !absl::IsCancelled(status))
      events_.NoteError(job_, status, table_);
  }
  Status result() const {
    const MutexLock lock(mutex_);
    return result_;
  }

  // After a failure. It keeps a job that goes on failing to a tenth of the
  // time.
  void RestAfter(absl::Duration took) {
    const MutexLock lock(mutex_);
    failed_at_ = absl::Now();
    rest_ = std::max(9 * took, absl::Milliseconds(500));
  }
  bool IsRested(absl::Duration longest_rest = absl::InfiniteDuration()) const {
    const MutexLock lock(mutex_);
    return absl::Now() >= failed_at_ + std::min(rest_, longest_rest);
  }

 private:
  const char* const job_;
  Events& events_;
  const TableName* const table_;
  mutable Mutex mutex_;
  Status result_ ABSL_GUARDED_BY(mutex_);
  absl::Time failed_at_ ABSL_GUARDED_BY(mutex_);
  absl::Duration rest_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable::internal
