#ifndef STOWTABLE_BASE_WORKER_H_
#define STOWTABLE_BASE_WORKER_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace stowtable {

// A thread that does one job every so often, and sooner when woken.
class Worker {
 public:
  Worker() = default;
  ~Worker() { Stop(); }

  // `name` shows in debuggers and has at most 15 characters. False if no thread
  // can be made.
  bool Start(const char* name, std::chrono::milliseconds period,
             std::function<void()> job);
  // Thread-safe.
  void Wake();
  // Waits for a job that is running.
  void Stop();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace stowtable

#endif  // STOWTABLE_BASE_WORKER_H_
