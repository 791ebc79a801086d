#include "base/threads/worker.h"

#include <pthread.h>

#include <new>
#include <system_error>
#include <utility>

namespace stowtable {

bool Worker::Start(const char* name, absl::Duration period,
                   std::function<void()> job) {
  const auto run = [this, name, period, job = std::move(job)] {
    ::pthread_setname_np(::pthread_self(), name);
    while (WaitForTurn(period)) {
      try {
        job();
      } catch (const std::bad_alloc&) {
        // The next round tries again.
      }
    }
  };
  try {
    thread_ = std::thread(run);
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

// False once it is stopped.
bool Worker::WaitForTurn(absl::Duration period) {
  const MutexLock lock(mutex_);
  if (!woken_ && !stopped_) changed_.WaitFor(mutex_, period);
  woken_ = false;
  return !stopped_;
}

void Worker::Wake() {
  const MutexLock lock(mutex_);
  if (!std::exchange(woken_, true)) changed_.NotifyAll();
}

void Worker::Stop() {
  {
    const MutexLock lock(mutex_);
    stopped_ = true;
  }
  changed_.NotifyAll();
  if (thread_.joinable()) thread_.join();
}

}  // namespace stowtable
