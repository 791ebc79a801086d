// Which snapshots of a folder recovery takes its tables from. Any of them may
// hold chosen tables only, so the newest file is not enough to go by.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "rows/source.h"

namespace stowtable::internal {

struct SavedTable {
  TableSourcePtr table;
  std::string path;  // of the last file of its chain
};
using SavedTables = std::map<TableName, SavedTable>;
// The generation of each table. That stays the same through a rename.
using KnownTables = std::map<TableName, uint64_t>;

// `table` under the name that its generation has now, or null if it has not
// been renamed.
TableSourcePtr UnderPresentName(const TableSourcePtr& table,
                                const KnownTables& known);

// For both calls, `known` is the store's tables, if anything still says which
// they were. `skipped` gets a message for each file that is at fault. NOT_FOUND
// if no snapshot will do.

// Each table from the newest snapshot that holds it, under any name, and
// verifies.
StatusOr<SavedTables> SavedLast(const std::string& folder,
                                const std::optional<KnownTables>& known,
                                const Progress& progress,
                                std::vector<std::string>& skipped);

// The tables of the newest snapshot that leaves none out and verifies.
StatusOr<SavedTables> SavedAtOneInstant(const std::string& folder,
                                        const std::optional<KnownTables>& known,
                                        const Progress& progress,
                                        std::vector<std::string>& skipped);

}  // namespace stowtable::internal
