#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace stowtable {

// How many things were done, and how long they took in all. Thread-safe.
class Tally {
 public:
  // Adds `count`, and the time for which it lives, unless `tally` is null.
  class Timer {
   public:
    Timer(Tally* tally, uint64_t count) : tally_(tally) {
      if (tally == nullptr) return;
      tally->count_ += count;
      start_ = Clock::now();
    }
    Timer(const Timer&) = delete;
    ~Timer() {
      if (tally_ == nullptr) return;
      tally_->nanos_ += std::chrono::nanoseconds(Clock::now() - start_).count();
    }

   private:
    using Clock = std::chrono::steady_clock;
    Tally* const tally_;
    Clock::time_point start_;
  };

  uint64_t count() const { return count_; }
  absl::Duration time() const { return absl::Nanoseconds(nanos_.load()); }

 private:
  std::atomic<uint64_t> count_ = 0;
  std::atomic<int64_t> nanos_ = 0;
};

}  // namespace stowtable
