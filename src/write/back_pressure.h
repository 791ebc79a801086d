#pragma once

#include <atomic>
#include <cstdint>
#include <list>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "base/threads/mutex.h"

namespace stowtable::internal {

// The unfolded journal of a whole store, and the brake on writers as it fills.
//
// A fold is due at half the bound. Over the second half each write is delayed,
// more and more, so that the room lasts until the fold ends and no one write
// waits for all of it. Thread-safe.
class BackPressure {
 public:
  explicit BackPressure(uint64_t bound) : bound_(bound) {}

  uint64_t bound() const { return bound_; }
  uint64_t bytes() const { return bytes_; }
  bool FoldIsDue() const;
  bool HoldsWriters() const { return waiting_ > 0; }

  // Returns when a write of `cost` may go ahead; a larger one than the bound
  // may when the journal is empty. While it waits it keeps calling `poll`,
  // whose error ends the wait. So does that of folds that keep failing.
  Status Admit(uint64_t cost, absl::Time deadline,
               absl::FunctionRef<Status()> poll);
  void Add(uint64_t cost) { bytes_ += cost; }
  void Remove(uint64_t cost);
  void NoteFold(uint64_t cost, absl::Duration took);
  void NoteFailedFold(const Status& error);
  void NoteStall(absl::Duration took);

  uint64_t stalls() const { return stalls_; }
  absl::Duration stall_time() const {
    return absl::Nanoseconds(stall_nanos_.load());
  }

 private:
  absl::Time TurnOf(uint64_t cost, absl::Time now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsHeld(std::list<uint64_t>::const_iterator end) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint64_t bound_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<int> waiting_ = 0;
  std::atomic<uint64_t> stalls_ = 0;
  std::atomic<int64_t> stall_nanos_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  // The costs of the `waiting_` writes, oldest first.
  std::list<uint64_t> line_ ABSL_GUARDED_BY(mutex_);
  double fold_bytes_per_second_ ABSL_GUARDED_BY(mutex_) = 100e6;
  absl::Time last_turn_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  Status fold_error_ ABSL_GUARDED_BY(mutex_);  // since room was last made
  absl::Time fold_failed_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable::internal
