#pragma once

#include "storage/runs/segment.h"

namespace stowtable {

// A segment of store format 2. It reads nothing until it is used.
SegmentPtr OpenPagedSegment(const SegmentHomePtr& home, SegmentInfo info);

}  // namespace stowtable
