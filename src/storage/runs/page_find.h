// Lookups in one paged segment: root, filter, directory, page.

#pragma once

#include "storage/runs/segment.h"

namespace stowtable {

// As Segment::Find.
Status FindInPages(const Segment& segment, std::span<Probe> probes,
                   Search& search);

}  // namespace stowtable
