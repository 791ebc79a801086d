// Store format 1 has one RocksDB key for each row. Nothing writes those now.
// They pass for one segment, in the oldest run, until a merge takes that in.

#pragma once

#include "storage/runs/segment.h"

namespace stowtable {

SegmentPtr OpenFormat1Rows(const SegmentHomePtr& home, SegmentInfo info);

}  // namespace stowtable
