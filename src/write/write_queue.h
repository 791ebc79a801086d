#ifndef STOWTABLE_WRITE_WRITE_QUEUE_H_
#define STOWTABLE_WRITE_WRITE_QUEUE_H_

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "rows/batch.h"

namespace stowtable::internal {

// Joins the inserts and removals that are waiting for one table into one batch,
// so that they share a journal record and a sync. RocksDB does that only for
// writers of different tables, as each holds its table while it waits.
class WriteQueue {
 public:
  struct Write {
    const Column& keys;
    const Column* values;  // null to remove

    size_t bytes() const {
      return keys.bytes() + (values != nullptr ? values->bytes() : 0);
    }
  };
  using Group = std::span<const Write* const>;

  // The thread at the front calls `commit` for itself and those behind it, and
  // all of them return the result, unless that thread was interrupted.
  absl::Status Run(const Write& write,
                   absl::FunctionRef<absl::Status(Group)> commit) {
    Waiter self{.write = write};
    std::unique_lock lock(mutex_);
    waiters_.push_back(&self);
    absl::Status status = WaitForTurn(self, lock);
    if (self.done) return self.status;

    std::vector<const Write*> group;
    if (status.ok()) {
      status = CatchAsStatus([&] {
        size_t bytes = 0;
        for (Waiter* waiter : waiters_) {
          bytes += waiter->write.bytes();
          if (waiter != &self && bytes > kMaxGroupBytes) break;
          group.push_back(&waiter->write);
          waiter->taken = true;
        }
        lock.unlock();
        return commit(group);
      });
      if (!lock.owns_lock()) lock.lock();
    }
    waiters_.erase(std::find(waiters_.begin(), waiters_.end(), &self));
    for (size_t i = 1; i < group.size(); ++i) {
      if (absl::IsCancelled(status)) {
        waiters_[i - 1]->taken = false;
        continue;
      }
      waiters_.front()->status = status;
      waiters_.front()->done = true;
      waiters_.front()->turn.notify_one();
      waiters_.pop_front();
    }
    if (!waiters_.empty()) waiters_.front()->turn.notify_one();
    return status;
  }

 private:
  static constexpr size_t kMaxGroupBytes = size_t{8} << 20;

  struct Waiter {
    const Write& write;
    bool taken = false;  // into a group, whose leader is reading `write`
    bool done = false;
    absl::Status status = {};
    std::condition_variable turn = {};
  };

  // Until `self` is done or at the front, or is interrupted and free to go.
  absl::Status WaitForTurn(Waiter& self, std::unique_lock<std::mutex>& lock) {
    absl::Status status;
    while (!self.turn.wait_for(lock, kInterruptibleWait, [&] {
      return self.done || waiters_.front() == &self ||
             (!status.ok() && !self.taken);
    })) {
      lock.unlock();
      status = CatchAsStatus([] {
        CheckInterrupt();
        return absl::OkStatus();
      });
      lock.lock();
    }
    return status;
  }

  std::mutex mutex_;
  std::deque<Waiter*> waiters_;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_WRITE_WRITE_QUEUE_H_
