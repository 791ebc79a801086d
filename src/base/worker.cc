#include "base/worker.h"

#include <pthread.h>

#include <new>
#include <system_error>
#include <utility>

namespace stowtable {

bool Worker::Start(const char* name, std::chrono::milliseconds period,
                   std::function<void()> job) {
  const auto run = [this, name, period, job = std::move(job)] {
    ::pthread_setname_np(::pthread_self(), name);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, period, [this] { return woken_ || stopped_; });
      if (stopped_) return;
      woken_ = false;
      lock.unlock();
      try {
        job();
      } catch (const std::bad_alloc&) {
        // The next round tries again.
      }
      lock.lock();
    }
  };
  try {
    thread_ = std::thread(run);
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

void Worker::Wake() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(woken_, true)) changed_.notify_one();
}

void Worker::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

}  // namespace stowtable
