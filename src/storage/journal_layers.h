// A table's unfolded journal in memory, sorted by key, as views and folds need
// it. What one of them has sorted is kept until the next fold, so the next
// reads only the records that have come since.

#pragma once

#include <memory>
#include <vector>

#include "base/arena.h"
#include "rows/sorted_rows.h"
#include "storage/catalog.h"

namespace stowtable {

// The records that follow `after`, up to `last`. Immutable.
struct JournalLayer {
  Position after;
  Position last;
  SortedRows
      rows;  // the last change to each key; batch i is record after + 1 + i
  std::vector<uint64_t> chains = {};  // the hash after each record
  Arena records;
};
using JournalLayerPtr = std::shared_ptr<const JournalLayer>;
// Oldest first, each starting where the one before ends.
using JournalLayers = std::vector<JournalLayerPtr>;

// DATA_LOSS unless the journal leads from `after` to `last`.
StatusOr<JournalLayerPtr> ReadLayer(const StoredTable& table,
                                    const RocksSnapshot& snapshot,
                                    const Position& after,
                                    const Position& last);

// The same from the table's seal on, reusing and adding to the layers kept.
StatusOr<JournalLayers> ReadLayers(const StoredTable& table,
                                   const RocksSnapshot& snapshot,
                                   const Position& sealed,
                                   const Position& last);

// Frees the kept layers, for a fold of the records up to number `folded`.
void ForgetLayers(const StoredTable& table, uint64_t folded);

// The last change to each key in any of the layers.
BatchSourcePtr ChangesIn(const JournalLayers& layers, const Layout& layout);

}  // namespace stowtable
