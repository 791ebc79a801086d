// When sorted layers are worth merging. Merging seldom writes little, but
// leaves more layers for readers and more dead rows on the disk.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stowtable {

struct MergePolicy {
  // A layer is rewritten once the newer ones add up to this many times its
  // size. So a row is rewritten once each time that its layer grows 1 + ratio
  // times.
  double ratio = 0;
  // All are merged once they hold this many dead bytes for each live one.
  double dead_per_live = 0;
};

// How many of the newest layers to merge, by size alone: 0, or at least 2.
inline size_t LayersToMerge(std::span<const uint64_t> newest_first,
                            double ratio) {
  // Past this many, readers pay more than merging sooner would cost.
  constexpr size_t kManyLayers = 24;
  if (newest_first.size() >= kManyLayers && ratio > 1) ratio = 1;
  size_t count = 0;
  double newer = 0;
  for (size_t i = 0; i < newest_first.size(); ++i) {
    const auto size = static_cast<double>(newest_first[i]);
    // With some slack, as layers that should be equal never quite are.
    if (i > 0 && newer >= 0.9 * ratio * size) count = i + 1;
    newer += size;
  }
  return count;
}

}  // namespace stowtable
