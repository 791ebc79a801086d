#ifndef STOWTABLE_BASE_METER_H_
#define STOWTABLE_BASE_METER_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "stowtable/types.h"

namespace stowtable {

// Counts rows of work, and now and then tells a Progress callback.
class Meter {
 public:
  Meter() = default;
  Meter(Progress progress, int64_t total)
      : progress_(std::move(progress)), total_(total) {}

  // CANCELLED once the callback says stop. The first call always asks it.
  absl::Status Advance(int64_t rows = 1) {
    done_ += rows;
    if (done_ < next_report_ || !progress_) return absl::OkStatus();
    next_report_ = done_ + kRowsPerReport;
    return progress_(done_, total_) ? absl::OkStatus()
                                    : absl::CancelledError("cancelled");
  }

 private:
  static constexpr int64_t kRowsPerReport = 4096;

  Progress progress_;
  int64_t total_ = 0;
  int64_t done_ = 0;
  int64_t next_report_ = 0;
};

}  // namespace stowtable

#endif  // STOWTABLE_BASE_METER_H_
