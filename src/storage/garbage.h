#pragma once

#include <atomic>

#include "storage/runs/segment.h"

namespace stowtable {

// Deletes the segments that nothing refers to: those that merges have replaced
// and whose last reader has gone, and those that a failure or a crash left
// without a seal. It costs nothing if no segment has died since the last call.
// One call for a table at a time. It ends with CANCELLED soon after `*stop` is
// set, if that is given.
Status CollectGarbage(SegmentHome& home, std::atomic<bool>* stop = nullptr);

}  // namespace stowtable
