// Lets whoever makes a long call stop it, as for Ctrl-C.
//
// The caller opens an InterruptScope, and long loops and waits anywhere beneath
// it call CheckInterrupt. That throws, so the call unwinds just as it does when
// memory runs out, and CatchAsStatus makes it CANCELLED. So check only where an
// allocation could fail without harm: never inside RocksDB, under a cache's
// lock, or once a change has reached the disk.

#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <vector>

#include "base/status.h"
#include "base/threads/mutex.h"

namespace stowtable {

// What the library holds while it asks. With nothing held, the answer may come
// from code that uses the store in any way, such as a Python signal handler.
enum class Holding { kLocks, kNothing };

// A local variable. Only the innermost on a thread is asked, several times a
// second once the work has proved to be long. A "no" is final.
class InterruptScope {
 public:
  using GoOn = std::function<bool(Holding)>;

  // Without a function, it hides the scopes outside it.
  explicit InterruptScope(GoOn go_on = nullptr);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void CheckInterrupt(Holding holding);

  const GoOn go_on_;
  InterruptScope* const outer_;
  std::chrono::steady_clock::time_point next_question_;
  bool stopped_ = false;
};

// Throws Interrupted if the thread's scope says stop.
void CheckInterrupt(Holding holding = Holding::kLocks);

// For loops whose steps take less than a millisecond.
inline void CheckInterruptAt(size_t step, Holding holding = Holding::kLocks) {
  if (step % 256 == 255) CheckInterrupt(holding);
}

template <typename Iterator, typename Less>
void SortInterruptibly(Iterator first, Iterator last, const Less& less,
                       Holding holding = Holding::kLocks) {
  constexpr ptrdiff_t kQuickToSort = 1 << 16;
  if (last - first <= kQuickToSort) return std::sort(first, last, less);
  size_t comparisons = 0;
  std::sort(first, last, [&](const auto& a, const auto& b) {
    if (++comparisons % kQuickToSort == 0) CheckInterrupt(holding);
    return less(a, b);
  });
}

// How long a wait may last between two checks.
inline constexpr absl::Duration kInterruptibleWait = absl::Milliseconds(50);

std::unique_lock<Mutex> LockInterruptibly(Mutex& mutex);

// For work that blocks where it cannot check, but in the end sees a flag.
// Within a scope it runs on a thread of its own, which an interrupt tells to
// stop and leaves behind. Thread-safe.
class BlockingWork {
 public:
  using Work = std::function<Status(std::atomic<bool>& stop)>;

  ~BlockingWork() { WaitForAll(); }

  // The caller must hold nothing. What `work` uses must outlive this object.
  Status Run(const Work& work);
  void WaitForAll();

 private:
  Mutex mutex_;
  std::vector<std::shared_future<Status>> running_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable
