#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "snapshot/snapshot_writer.h"

namespace stowtable::snapshot {

// The automatic snapshots or backups that a folder held when it was listed. The
// number in their names alone orders them, and a delta belongs to the full
// snapshot before it. Going by names lets retention place even a file that
// cannot be read.
class Series {
 public:
  static StatusOr<Series> List(const std::string& folder);

  bool empty() const { return chains_.empty(); }
  // The chain that ends in the highest number, if it is sound. A delta on a
  // damaged one would protect nothing. It is verified unless its last file has
  // the id `trusted`.
  StatusOr<std::optional<Chain>> OpenSoundLast(const std::string& trusted,
                                               const Progress& progress) const;
  // Writes the next file: a delta on `last` if that has room, else a full one.
  StatusOr<SnapshotInfo> Add(const TableSources& tables,
                             const std::optional<Chain>& last,
                             int deltas_per_chain, WritePlan plan) const;

  // Forgets the chains of other stores, but not their numbers.
  void KeepOnlyThoseOf(uint64_t store_id);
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
