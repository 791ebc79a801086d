// The two ways in which rows become a run. The STORE file must say format 2
// before either is given any.

#pragma once

#include "base/meter.h"
#include "base/status.h"
#include "rows/source.h"
#include "storage/catalog.h"

namespace stowtable {

// Turns the journal up to `state` into a run, and trims it. One fold
// of a table at a time. A crash or an error at any point leaves the table's
// content as it was, so it may be tried again unless writes have stopped.
Status Fold(const StoredTable& table, const TableState& state);

// A new generation that holds `rows`, and that no catalog names yet. Of `state`
// it takes the counter and the write time.
StatusOr<StoredTable> BuildTable(Database& database,
                                 const TableOptions& options, BatchSource& rows,
                                 TableState state, Meter& meter);

// BuildTable with all of `source`.
StatusOr<StoredTable> CopyTable(Database& database, const TableSource& source,
                                Meter& meter);

}  // namespace stowtable
