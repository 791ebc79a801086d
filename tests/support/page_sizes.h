#pragma once

#include <utility>

#include "storage/runs/segment.h"

namespace stowtable::test {

// With these a few dozen rows fill several segments, each of several sections.
inline constexpr RunSizes kTinyPages{
    .page = 64, .section = 256, .segment = 768};

// Sets the sizes while it lives. No fold or merge may run when it is made or
// ends.
class WithPageSizes {
 public:
  explicit WithPageSizes(const RunSizes& sizes)
      : before_(std::exchange(run_sizes, sizes)) {}
  WithPageSizes(const WithPageSizes&) = delete;
  ~WithPageSizes() { run_sizes = before_; }

 private:
  const RunSizes before_;
};

}  // namespace stowtable::test
