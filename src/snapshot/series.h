#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"
#include "snapshot/chain.h"

namespace stowtable::snapshot {

// The automatic snapshots that a folder held when it was listed. The number in
// their names alone orders them, and a delta belongs to the full snapshot
// before it. Going by names lets retention place even a file that cannot be
// read.
class Series {
 public:
  static StatusOr<Series> List(const std::string& folder);

  bool empty() const { return chains_.empty(); }
  // The chain that ends in the highest number.
  StatusOr<Chain> OpenLast() const;
  std::string NextPath(bool is_delta, absl::Time time) const;

  // Verifies chains, newest first, until `chains_kept` have passed, and deletes
  // all older ones. DATA_LOSS, having done so, if it met one that failed.
  Status Trim(size_t chains_kept, const Progress& progress) const;

 private:
  Series() = default;

  std::string folder_;
  std::vector<std::vector<std::string>> chains_;  // paths, oldest first
  uint64_t last_number_ = 0;
};

}  // namespace stowtable::snapshot
