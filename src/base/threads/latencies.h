#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "stowtable/stats.h"

namespace stowtable {

// Collects a LatencyHistogram. Thread-safe.
class Latencies {
  using Clock = std::chrono::steady_clock;

 public:
  // Notes the time from Start until it is destroyed, if it was started.
  class Timer {
   public:
    explicit Timer(Latencies& latencies) : latencies_(latencies) {}
    Timer(const Timer&) = delete;
    ~Timer() {
      if (calls_ > 0) latencies_.Add(Clock::now() - start_, calls_);
    }

    // A sample stands for several `calls`. A later Start changes only those.
    void Start(uint64_t calls = 1) {
      if (calls_ == 0) start_ = Clock::now();
      calls_ = calls;
    }

   private:
    Latencies& latencies_;
    uint64_t calls_ = 0;
    Clock::time_point start_;
  };

  LatencyHistogram Read() const;

 private:
  void Add(std::chrono::nanoseconds took, uint64_t calls);

  std::array<std::atomic<uint64_t>, LatencyHistogram::kBuckets> counts_{};
  // Many threads' waits add up, and nanoseconds would overflow within years.
  std::atomic<double> seconds_ = 0;
};

}  // namespace stowtable
