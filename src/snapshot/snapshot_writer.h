#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "base/status.h"
#include "rows/source.h"
#include "snapshot/chain.h"
#include "stowtable/options.h"

namespace stowtable::snapshot {

// All that a delta needs to know of the file that it follows.
struct Parent {
  struct Table {
    TableOptions options;
    TableState state;
  };
  static Parent Of(const SnapshotFile& file);
  static std::vector<Table> TablesOf(const TableSources& sources);

  // Whether `sources` are just these tables, with the same rows and
  // definitions.
  bool Matches(const TableSources& sources) const;

  Id id = {};
  std::string file_name = {};
  int64_t order = 0;
  std::vector<Table> tables = {};  // in name order
};

// The state from which changes to a table could go on. Null if there is none,
// or no parent.
const TableState* StateIn(const Parent* parent, const TableOptions& options);

struct WritePlan {
  Id id = NewId();
  uint64_t salt = RandomId();
  absl::Time time = absl::UnixEpoch();
  // The Header::order that this one must exceed, besides its parent's.
  std::optional<int64_t> after = {};
  std::string label = {};
  // Unset if the tables come from a file that did not say.
  std::optional<bool> whole_store = {};
  uint64_t store_id = 0;  // 0 if unknown
  // For a delta. Lies in the same folder as the new file.
  const Chain* base = nullptr;
  Progress progress = {};

  // What a lookup must read and check the first time that it touches a row.
  size_t chunk_bytes = size_t{32} << 10;
  // Bounds the writer's memory, at 23 bytes each.
  size_t segment_entries = size_t{1} << 19;

  // Takes the id and the place in the folder of a file with the same tables.
  void StandInFor(const SnapshotFile& file) {
    id = file.header().id;
    time = file.info.time;
    after = std::max(file.header().order, INT64_MIN + 1) - 1;
    if (label.empty()) label = file.info.label;
  }
};

// Writes a snapshot that appears whole and synced, or not at all.
// INVALID_ARGUMENT if a delta would lie apart from its parent, replace one of
// its ancestors or make their chain too long.
StatusOr<SnapshotInfo> Write(const std::string& path,
                             const TableSources& tables, const WritePlan& plan);

// The same, with a `parent` in place of `plan.base`, or null for a full
// snapshot. That file need not have been written yet, and nothing is checked.
StatusOr<SnapshotInfo> WriteAfter(const Parent* parent, const std::string& path,
                                  const TableSources& tables,
                                  const WritePlan& plan);

// The Header::order that those give the file.
int64_t OrderOf(const WritePlan& plan, const Parent* parent);

}  // namespace stowtable::snapshot
