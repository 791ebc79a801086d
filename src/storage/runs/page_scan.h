// Reading a paged segment in order. It caches no directories, so that a scan
// does not push out what lookups need.

#pragma once

#include "storage/runs/segment.h"

namespace stowtable {

// As Segment::Scan. Each batch is a page.
BatchSourcePtr ScanPages(SegmentPtr segment, std::string from);

// As Segment::KeyAt.
StatusOr<std::string> KeyInPagesAt(const Segment& segment, uint64_t offset);

}  // namespace stowtable
