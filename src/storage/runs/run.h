// Runs, and reading several as one table.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/interrupt.h"
#include "storage/runs/segment.h"

namespace stowtable {

// A merge goes a segment at a time, and between its steps it is just more runs:
// its output so far, and then its inputs, which count only from the key that it
// has reached. So it needs little spare disk, and goes on after a crash.
struct Run {
  std::vector<SegmentPtr> segments = {};  // in key order
  std::string from = {};                  // lower keys do not count
  uint32_t inputs = 0;  // how many of the next runs are being merged into it

  uint64_t bytes() const;
  uint64_t entries() const;
  bool is_format1() const {
    return !segments.empty() && segments.front()->is_format1();
  }
  // Raises `from`, and lets go of the segments below it.
  void DropBefore(std::string_view key);
};

// Newest first.
using Runs = std::vector<Run>;
using RunsPtr = std::shared_ptr<const Runs>;

uint64_t TotalBytes(std::span<const Run> runs);

// Looks up the keys at `positions`. For those that are there it sets the
// answers and calls `found`, whose row has no value unless the answers want
// one. `holding` is what the caller holds.
Status FindInRuns(
    const SegmentHome& home, std::span<const Run> runs, const Column& keys,
    std::span<const uint32_t> positions, const Answers& answers,
    Holding holding,
    absl::FunctionRef<void(const Row&)> found = [](const Row&) {});

// The index of the run that holds the key's row. Unset if it has none.
StatusOr<std::optional<size_t>> NewestRunWith(const SegmentHome& home,
                                              std::span<const Run> runs,
                                              std::string_view key);

// A source for each run, of its upserts and removals from the key `from` on.
std::vector<BatchSourcePtr> ScanEach(std::span<const Run> runs,
                                     std::string_view from = {});

}  // namespace stowtable
