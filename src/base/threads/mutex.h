// The core's locks. They carry abseil's annotations, so clang checks who holds
// what, and in a checked build abseil's deadlock detection checks their order.
//
// They are not absl::Mutex itself. Debian builds that with the detection always
// on, which costs every lock a process-wide spinlock and is unsafe across fork.

#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "base/threads/bypass.h"
#ifdef STOWTABLE_CHECKED
#include "absl/synchronization/mutex.h"
#endif

namespace stowtable {

// The lock order. A thread takes locks from the top of this list downwards, and
// those of several tables in order of address. The check cannot tell stores
// apart, so a test must not close one store inside another's callback.
enum class LockRank : uint8_t {
  kClose,        // closing the store
  kFold,         // the one fold that runs at a time
  kMerge,        // the one step of a merge that runs at a time
  kWriter,       // writing to a table
  kFloor,        // writing the STORE file
  kCatalog,      // changing which tables there are
  kSealing,      // changing a seal, or pairing seals with a RocksDB snapshot
  kTables,       // the map from names to tables
  kCacheChange,  // changing a cache
  kCacheAccess,  // reading a cache, or making a change to it visible
  kStorage,      // making or dropping families; a view's first lookup
  kFilePool,     // the process's pool of descriptors
  kLeaf,         // all others; nothing is taken while one of these is held
};

// Tells abseil's deadlock detection what happens to a lock, by doing the same
// to an absl::Mutex that nobody ever waits for.
#ifdef STOWTABLE_CHECKED
class LockShadow {
 public:
  explicit LockShadow(LockRank rank);
  void Lock(bool shared);
  void Unlock(bool shared);
  void AssertHeld() const { mutex_.AssertHeld(); }

 private:
  const size_t rank_;
  absl::Mutex mutex_;
};
#else
struct LockShadow {
  explicit LockShadow(LockRank /*rank*/) {}
  void Lock(bool /*shared*/) {}
  void Unlock(bool /*shared*/) {}
  void AssertHeld() const {}
};
#endif

class ABSL_LOCKABLE Mutex {
 public:
  explicit Mutex(LockRank rank = LockRank::kLeaf) : shadow_(rank) {}

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    mutex_.lock();
    shadow_.Lock(false);
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    shadow_.Unlock(false);
    mutex_.unlock();
  }
  // Gives up after `wait`, and then returns a lock that holds nothing.
  std::unique_lock<Mutex> TryLockFor(absl::Duration wait);
  // For locks that clang cannot follow, such as those of a list of tables.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() { shadow_.AssertHeld(); }

 private:
  friend class CondVar;
  std::mutex mutex_;
  [[no_unique_address]] LockShadow shadow_;
};

// For long work in short steps. A plain mutex would let its holder take it
// straight back, again and again, before a waiter has woken.
class ABSL_LOCKABLE YieldingMutex {
 public:
  explicit YieldingMutex(LockRank rank) : mutex_(rank) {}

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    ++waiters_;
    mutex_.lock();
    --waiters_;
  }
  void unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.unlock();
  }
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() { mutex_.AssertHeld(); }
  // Between steps: lets go for a moment, if another thread waits.
  void Yield() ABSL_EXCLUSIVE_LOCKS_REQUIRED(this);

 private:
  Mutex mutex_;
  std::atomic<int> waiters_ = 0;
};

// Its writers cannot starve, as those of std::shared_mutex do among overlapping
// readers. The price is that a thread must not take it twice, even shared.
class ABSL_LOCKABLE SharedMutex {
 public:
  explicit SharedMutex(LockRank rank) : shadow_(rank) {}
  SharedMutex(const SharedMutex&) = delete;
  ~SharedMutex() { pthread_rwlock_destroy(&lock_); }

  void lock(bool shared = false) ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    shared ? pthread_rwlock_rdlock(&lock_) : pthread_rwlock_wrlock(&lock_);
    shadow_.Lock(shared);
    if (!shared) bypass_.Close();
  }
  void unlock(bool shared = false) ABSL_UNLOCK_FUNCTION() {
    shadow_.Unlock(shared);
    pthread_rwlock_unlock(&lock_);
  }
  Bypass& bypass() { return bypass_; }

 private:
  Bypass bypass_;
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  [[no_unique_address]] LockShadow shadow_;
};

// A std::lock_guard that clang understands.
template <typename Lockable>
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Lockable& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex.lock();
  }
  MutexLock(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Lockable& mutex_;
};

// Lets go of a mutex that is held while it runs `work`, which may throw.
template <typename Work>
auto WithoutLock(Mutex& mutex, const Work& work)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  mutex.unlock();
  const absl::Cleanup relock = [&mutex]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex.lock();
  };
  return work();
}

class CondVar {
 public:
  // Lets go of `mutex` until notified or `wait` has passed. It may wake early.
  void WaitFor(Mutex& mutex, absl::Duration wait)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void NotifyAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace stowtable
