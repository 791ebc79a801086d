// Stopping a thread at a Spot of base/checks.h, so that a race is certain.

#pragma once

#include <chrono>
#include <future>
#include <set>
#include <thread>

#include "base/checks.h"

namespace stowtable::test {

// Sees the threads that pass a spot. It must outlive them, and there is one at
// a time for each spot.
class SpotWatch {
 public:
  explicit SpotWatch(Spot spot) : SpotWatch(spot, /*stops=*/false) {}
  SpotWatch(const SpotWatch&) = delete;
  ~SpotWatch();

  // Waits until so many threads have come. The limit only keeps a failure from
  // hanging.
  bool WaitFor(size_t threads = 1,
               std::chrono::milliseconds limit = std::chrono::seconds(60));

  // Waits until `work` has either come here or ended, and says which.
  template <typename T>
  bool Catches(const std::future<T>& work) {
    while (!WaitFor(1, std::chrono::milliseconds(1))) {
      if (work.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        return false;
    }
    return true;
  }

 protected:
  SpotWatch(Spot spot, bool stops);
  void Resume();

 private:
  static void Reach(Spot spot);

  const Spot spot_;
  bool stops_;
  std::set<std::thread::id> threads_;
};

// Also holds the first thread that comes, until Resume.
class Pause : public SpotWatch {
 public:
  explicit Pause(Spot spot) : SpotWatch(spot, /*stops=*/true) {}
  using SpotWatch::Resume;
};

template <typename Work>
auto Start(Work work) {
  return std::async(std::launch::async, std::move(work));
}

}  // namespace stowtable::test
