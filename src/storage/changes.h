// Change lists: what is left of the journal after a fold, for deltas.
//
// A list holds the keys that its records changed, each with the number of the
// last record to do so, and the chain hash after every record. So a delta can
// start at any position in it, and can tell that position from a look-alike.

#pragma once

#include <vector>

#include "base/status.h"
#include "rows/source.h"
#include "storage/journal_layers.h"
#include "storage/rocks/ingestion.h"
#include "storage/seal.h"

namespace stowtable {

// Adds the list of a fold from `old` to `state`, deletes those past the cap,
// and returns the lists for the new seal.
StatusOr<std::vector<ChangeList>> WriteChangeLists(const Seal& old,
                                                   const JournalLayers& layers,
                                                   const TableState& state,
                                                   const Layout& layout,
                                                   Ingestion& out);

// The keys that changed between `since` and the seal, as rows whose values
// are empty.
// Null if the lists do not reach back to `since`, or show another history.
StatusOr<BatchSourcePtr> ReadChangedKeys(const StoredTablePtr& table,
                                         const RocksSnapshot& snapshot,
                                         const Seal& seal,
                                         const Position& since);

}  // namespace stowtable
