#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/checks.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "base/threads/mutex.h"
#include "rows/batch.h"
#include "stowtable/options.h"

namespace stowtable::internal {

// Joins the inserts and removals that are waiting for one table into one batch,
// so that they share a journal record and a sync. RocksDB does that only for
// writers of different tables, as each holds its table while it waits.
class WriteQueue {
 public:
  struct Write {
    const Batch& changes;
    Durability durability;
  };
  using Group = std::span<const Write* const>;

  // The thread at the front calls `commit` for itself and those behind it, and
  // all of them return the result, unless that thread was interrupted.
  Status Run(const Write& write, absl::FunctionRef<Status(Group)> commit) {
    Waiter self{.write = write};
    const MutexLock lock(mutex_);
    waiters_.push_back(&self);
    Status status = WaitForTurn(self);
    if (self.done) return self.status;

    std::vector<const Write*> group;
    if (status.ok()) {
      status = CatchAsStatus([&] {
        mutex_.AssertHeld();
        size_t bytes = 0;
        for (Waiter* waiter : waiters_) {
          bytes += waiter->write.changes.bytes();
          if (waiter != &self && bytes > kMaxGroupBytes) break;
          group.push_back(&waiter->write);
          waiter->taken = true;
        }
        return WithoutLock(mutex_, [&] { return commit(group); });
      });
    }
    waiters_.erase(std::find(waiters_.begin(), waiters_.end(), &self));
    for (size_t i = 1; i < group.size(); ++i) {
      if (absl::IsCancelled(status)) {
        waiters_[i - 1]->taken = false;
        continue;
      }
      waiters_.front()->status = status;
      waiters_.front()->done = true;
      waiters_.front()->turn.NotifyAll();
      waiters_.pop_front();
    }
    if (!waiters_.empty()) waiters_.front()->turn.NotifyAll();
    return status;
  }

 private:
  static constexpr size_t kMaxGroupBytes = size_t{8} << 20;

  struct Waiter {
    const Write& write;
    bool taken = false;  // into a group, whose leader is reading `write`
    bool done = false;
    Status status = {};
    CondVar turn = {};
  };

  // Until `self` is done or at the front, or is interrupted and free to go.
  Status WaitForTurn(Waiter& self) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Status status;
    const auto may_go = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return self.done || waiters_.front() == &self ||
             (!status.ok() && !self.taken);
    };
    while (!may_go()) {
      self.turn.WaitFor(mutex_, kInterruptibleWait);
      if (may_go()) break;
      const auto check = [] {
        ReachSpot(Spot::kWaitsInQueue);
        CheckInterrupt();
        return OkStatus();
      };
      status = WithoutLock(mutex_, [&] { return CatchAsStatus(check); });
    }
    return status;
  }

  Mutex mutex_;
  std::deque<Waiter*> waiters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable::internal
