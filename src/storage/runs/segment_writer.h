#pragma once

#include "storage/rocks/ingestion.h"
#include "storage/runs/segment.h"

namespace stowtable {

// Writes one segment as a file of `files`, from what is left in `reader` and
// then from `source`. Null if there are no rows. Afterwards `reader` is at the
// first row that did not fit, and is done only if there is none.
StatusOr<SegmentPtr> WriteSegment(const SegmentHomePtr& home,
                                  BatchReader& reader, BatchSource& source,
                                  Ingestion& files);

}  // namespace stowtable
