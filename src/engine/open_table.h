// The parts of one table of an open store. Thread-safe.

#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "absl/time/clock.h"
#include "table/warmer.h"
#include "write/committer.h"

namespace stowtable::internal {

// How the latest run of a background job ended, and when it may run again.
class JobRecord {
 public:
  void NoteResult(const Status& status) {
    const MutexLock lock(mutex_);
    result_ = status;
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
  mutable Mutex mutex_;
  Status result_ ABSL_GUARDED_BY(mutex_);
  absl::Time failed_at_ ABSL_GUARDED_BY(mutex_);
  absl::Duration rest_ ABSL_GUARDED_BY(mutex_);
};

// How much work disk space is worth: little while a table is being written to,
// more once it is idle, and most when a user has asked for it.
enum class Thrift { kBusy, kIdle, kAsked };

// A journal shorter than this is quicker to replay than to fold.
inline constexpr uint64_t kWorthFoldingBytes = uint64_t{256} << 10;

struct OpenTable {
  // No user can name a table in this one.
  static constexpr auto kPrivateSpace = static_cast<Namespace>(255);

  OpenTable(TableName name, const StoredTablePtr& stored, CacheBudget& budget)
      : key(std::move(name)), cached(stored, budget) {
    writer.pace.Reset(HasExpiry(stored->options));
  }

  bool is_private() const { return key.space == kPrivateSpace; }

  // Whether the table has been seen in this same state for a few seconds.
  bool IsIdle(const TableState& state) {
    const int64_t now = absl::GetCurrentTimeNanos();
    const uint64_t chain = state.position.chain ^ state.position.generation;
    if (seen_chain != chain) {
      seen_at_nanos = now;
      seen_chain = chain;
    }
    return absl::Nanoseconds(now - seen_at_nanos) > absl::Seconds(3);
  }

  const TableName key;  // its name, or one made up if it is private
  CachedTable cached;
  Warmer warmer{cached};
  TableWriter writer{cached};
  Position replayed;  // where it was when the store opened

  // The rest is what the background remembers between its rounds.
  JobRecord folds;
  JobRecord sweeps;
  JobRecord compactions;
  // The state in which IsIdle last saw the table, and since when.
  std::atomic<uint64_t> seen_chain = 0;
  std::atomic<int64_t> seen_at_nanos = 0;
  // Folds since the journal was last compacted, and what they trimmed.
  std::atomic<uint64_t> trims = 0;
  std::atomic<uint64_t> trimmed_bytes = 0;
  // The runs in which the Compactor last found nothing to merge, and how hard
  // it looked. Under its mutex.
  std::weak_ptr<const Runs> merged_runs;
  Thrift merged_with = Thrift::kBusy;
};
using OpenTablePtr = std::shared_ptr<OpenTable>;

// A table may be dropped under any job, which is no failure of the job's.
inline Status UnlessDropped(const Status& status) {
  return absl::IsNotFound(status) ? OkStatus() : status;
}

}  // namespace stowtable::internal
