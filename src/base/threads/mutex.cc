#include "base/threads/mutex.h"

#include <array>

#include "absl/time/clock.h"
#include "base/checks.h"

namespace stowtable {

#ifdef STOWTABLE_CHECKED
namespace {

constexpr size_t kRanks = static_cast<size_t>(LockRank::kLeaf) + 1;

// abseil knows only the orders that it has seen. So there is a marker for each
// rank, which it is shown in the stated order, and which a thread holds along
// with its locks of that rank. A lock taken out of order then closes a cycle.
absl::Mutex* rank_markers = nullptr;
thread_local std::array<int, kRanks> held_of_rank = {};

void ShowRanks() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kAbort);
  // Another thread may be inside the detection when this one forks.
  ::pthread_atfork(nullptr, nullptr, [] {
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  });
  rank_markers = new absl::Mutex[kRanks];
  for (size_t i = 1; i < kRanks; ++i) {
    const absl::MutexLock earlier(&rank_markers[i - 1]);
    const absl::MutexLock later(&rank_markers[i]);
  }
}

}  // namespace

LockShadow::LockShadow(LockRank rank) : rank_(static_cast<size_t>(rank)) {
  [[maybe_unused]] static const bool shown = (ShowRanks(), true);
}

void LockShadow::Lock(bool shared) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  STOWTABLE_ASSERT(held_of_rank.back() == 0 && "a leaf lock is held");
  if (held_of_rank[rank_]++ == 0) rank_markers[rank_].ReaderLock();
  shared ? mutex_.ReaderLock() : mutex_.Lock();
}

void LockShadow::Unlock(bool shared) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  shared ? mutex_.ReaderUnlock() : mutex_.Unlock();
  if (--held_of_rank[rank_] == 0) rank_markers[rank_].ReaderUnlock();
}
#endif

std::unique_lock<Mutex> Mutex::TryLockFor(absl::Duration wait)
    ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (!mutex_.try_lock()) {
    const timespec limit = absl::ToTimespec(absl::Now() + wait);
    if (pthread_mutex_timedlock(mutex_.native_handle(), &limit) != 0) return {};
  }
  shadow_.Lock(false);
  return {*this, std::adopt_lock};
}

void YieldingMutex::Yield() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (waiters_ == 0) return;
  unlock();
  absl::SleepFor(absl::Microseconds(200));
  lock();
}

void CondVar::WaitFor(Mutex& mutex, absl::Duration wait) {
  mutex.shadow_.Unlock(false);
  std::unique_lock lock(mutex.mutex_, std::adopt_lock);
  condition_.wait_for(lock, absl::ToChronoNanoseconds(wait));
  lock.release();
  mutex.shadow_.Lock(false);
}

}  // namespace stowtable
