#pragma once

#include <optional>

#include "base/status.h"
#include "rows/source.h"
#include "storage/catalog.h"

namespace stowtable {

// Tables of one database at this instant, from their families alone: the runs,
// with the journal on top. The journal is read when first needed.
StatusOr<TableSources> ViewTables(const std::vector<StoredTablePtr>& tables);

// The same for one. Salvage names an `earlier` state in the journal at which to
// stop.
StatusOr<TableSourcePtr> ViewTable(
    const StoredTablePtr& table, const std::optional<TableState>& earlier = {});

}  // namespace stowtable
