#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "snapshot/block_reader.h"
#include "snapshot/part.h"
#include "stowtable/options.h"

namespace stowtable::snapshot {

// One snapshot or delta. Copies share the open file and what has been checked.
struct SnapshotFile {
  std::shared_ptr<const BlockReader> blocks = {};
  SnapshotInfo info = {};
  std::optional<Id> parent = {};
  uint64_t store_id = 0;  // 0 if it does not say
  // One for each live table, in name order.
  std::vector<std::shared_ptr<const Part>> parts = {};

  const Header& header() const { return blocks->header(); }
  bool MayBeOf(uint64_t store) const {
    return store_id == store || store_id == 0 || store == 0;
  }
  // Null if there is no such table.
  std::shared_ptr<const Part> FindPart(const TableName& name) const;
  // Reads every byte afresh. Advances `meter` by the entries of all parts.
  Status Check(Meter& meter) const;
};

// Reads the header, the trailer and the table blocks, and checks that the
// blocks they describe fill the file exactly. Reads no rows.
StatusOr<SnapshotFile> OpenSnapshotFile(const std::string& path);

}  // namespace stowtable::snapshot
