// What can be proved right in a damaged database.
//
// A table is salvaged as it was after some write: its seal is there, the
// journal leads from the seal to that write without a gap, every block of its
// rows passes its checksum, and they add up to the count that the write
// recorded.

#pragma once

#include <map>
#include <string>

#include "base/status.h"
#include "rows/source.h"

namespace stowtable::internal {

struct SalvagedTable {
  // Null if nothing of the table can be trusted.
  TableSourcePtr source;
  // Why writes are or may be missing; empty if no damage was seen.
  std::string damage;
  // The highest seen, in records that could not be kept too.
  uint64_t counter = 0;
  uint64_t generation = 0;
};

struct Salvage {
  uint64_t store_id = 0;
  uint64_t catalog_version = 0;
  std::map<TableName, SalvagedTable> tables;
};

// Modifies nothing. DATA_LOSS if not even the catalog can be read. Other errors
// are failures to read, which say nothing about the data.
StatusOr<Salvage> SalvageDatabase(const std::string& path,
                                  const Progress& progress);

}  // namespace stowtable::internal
