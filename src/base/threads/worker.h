#pragma once

#include <functional>
#include <thread>

#include "base/threads/mutex.h"

namespace stowtable {

// A thread that does one job every so often, and sooner when woken.
class Worker {
 public:
  Worker() = default;
  ~Worker() { Stop(); }

  // `name` shows in debuggers and has at most 15 characters. False if no thread
  // can be made.
  bool Start(const char* name, absl::Duration period,
             std::function<void()> job);
  // Thread-safe.
  void Wake();
  // Waits for a job that is running.
  void Stop();

 private:
  bool WaitForTurn(absl::Duration period);

  Mutex mutex_;
  CondVar changed_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace stowtable
