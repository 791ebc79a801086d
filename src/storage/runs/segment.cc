#include "storage/runs/segment.h"

#include <algorithm>

namespace stowtable {

void SegmentHome::Register(const SegmentPtr& segment) {
  const MutexLock lock(mutex_);
  segments_[segment->info().id] = segment;
}

std::set<uint64_t> SegmentHome::IdsInUse() {
  const MutexLock lock(mutex_);
  std::erase_if(segments_,
                [](const auto& each) { return each.second.expired(); });
  std::set<uint64_t> ids;
  for (const auto& [id, segment] : segments_) ids.insert(ids.end(), id);
  return ids;
}

// Any string may be the longest, which only reading it shows. So those, whose
// width is the largest number, come one at a time.
size_t RowsPerLookup(const Layout& layout) {
  constexpr size_t kMostRows = 1024;
  constexpr size_t kMostBytes = size_t{1} << 20;
  static_assert(kVariableWidth > kMostBytes);
  return std::clamp<size_t>(
      kMostBytes / std::max<size_t>(layout.value_width, 1), 1, kMostRows);
}

}  // namespace stowtable
