#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "base/interrupt.h"
#include "base/status.h"
#include "stowtable/types.h"

namespace stowtable {

// Counts rows of work, and now and then tells a Progress callback. While it
// lives the callback can also interrupt work that counts no rows, such as a
// sort. So it must be a local variable.
class Meter {
 public:
  Meter() = default;
  Meter(Progress progress, int64_t total)
      : progress_(std::move(progress)), total_(total) {
    if (!progress_) return;
    scope_.emplace([this](Holding) { return progress_(done_, total_); });
  }

  // CANCELLED once the callback says stop. The first call always asks it.
  Status Advance(int64_t rows = 1) {
    done_ += rows;
    // Wide rows can take long to reach the next report.
    if (done_ / kRowsPerCheck != (done_ - rows) / kRowsPerCheck)
      CheckInterrupt();
    if (done_ < next_report_ || !progress_) return OkStatus();
    next_report_ = done_ + kRowsPerReport;
    const InterruptScope hidden;
    return progress_(done_, total_) ? OkStatus()
                                    : absl::CancelledError("cancelled");
  }

 private:
  static constexpr int64_t kRowsPerReport = 4096;
  static constexpr int64_t kRowsPerCheck = 64;

  Progress progress_;
  int64_t total_ = 0;
  int64_t done_ = 0;
  int64_t next_report_ = 0;
  std::optional<InterruptScope> scope_;
};

}  // namespace stowtable
