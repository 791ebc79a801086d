#pragma once

#include <optional>

#include "base/status.h"
#include "rows/source.h"
#include "storage/catalog.h"

namespace stowtable {

// A table at an instant, from its family alone: the rows, with the journal on
// top. The journal is read when first needed. Salvage names an `earlier` state
// in the journal at which to stop.
StatusOr<TableSourcePtr> ViewTable(
    StoredTablePtr table, RocksSnapshot snapshot,
    const std::optional<TableState>& earlier = {});

StatusOr<TableSources> ViewTables(const std::vector<StoredTablePtr>& tables,
                                  const RocksSnapshot& snapshot);

}  // namespace stowtable
