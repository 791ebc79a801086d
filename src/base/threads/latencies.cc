#include "base/threads/latencies.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace stowtable {

absl::Duration LatencyHistogram::UpperBound(size_t bucket) {
  return bucket + 1 < kBuckets ? absl::Microseconds(int64_t{1} << bucket)
                               : absl::InfiniteDuration();
}

uint64_t LatencyHistogram::count() const {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

absl::Duration LatencyHistogram::Quantile(double share) const {
  const double wanted = std::min(share, 1.0) * static_cast<double>(count());
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    seen += counts[bucket];
    if (seen > 0 && static_cast<double>(seen) >= wanted)
      return UpperBound(bucket);
  }
  return absl::ZeroDuration();
}

void Latencies::Add(std::chrono::nanoseconds took, uint64_t calls) {
  const auto micros = static_cast<uint64_t>(std::max<int64_t>(
      std::chrono::ceil<std::chrono::microseconds>(took).count(), 1));
  const size_t bucket = std::bit_width(micros - 1);
  counts_[std::min(bucket, counts_.size() - 1)] += calls;
  seconds_ +=
      std::chrono::duration<double>(took).count() * static_cast<double>(calls);
}

LatencyHistogram Latencies::Read() const {
  LatencyHistogram histogram{.sum = absl::Seconds(seconds_.load())};
  std::ranges::copy(counts_, histogram.counts.begin());
  return histogram;
}

}  // namespace stowtable
