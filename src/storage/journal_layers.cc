#include "storage/journal_layers.h"

#include <utility>

#include "base/status.h"
#include "storage/journal.h"

namespace stowtable {
namespace {

// A view after every write would leave a layer for each. So a layer that is no
// larger than all the later ones goes, with them, to be read again as one. The
// sizes that remain halve at each step.
void DropSmallLayers(JournalLayers& layers) {
  size_t later_bytes = 0;
  for (size_t i = layers.size(); i-- > 0;) {
    const size_t bytes = layers[i]->rows.bytes();
    if (bytes <= later_bytes) layers.resize(i);
    later_bytes += bytes;
  }
}

}  // namespace

StatusOr<JournalLayerPtr> ReadLayer(const StoredTable& table,
                                    const RocksSnapshot& snapshot,
                                    const Position& after,
                                    const Position& last) {
  auto layer = std::make_shared<JournalLayer>(
      JournalLayer{after,
                   after,
                   SortedRows(table.layout),
                   {},
                   Arena(table.family->database().spare_chunks())});
  RETURN_IF_ERROR(ReadJournal(
      table, snapshot, after, last.number,
      [&](const Record& record) {
        layer->last = record.header.state.position;
        layer->chains.push_back(layer->last.chain);
        layer->rows.Add(record.batch);
        return OkStatus();
      },
      &layer->records));
  if (layer->last.chain != last.chain) {
    return DataLoss("its journal does not lead to write {}", last.number);
  }
  layer->rows.Sort(Keep::kLast);
  return layer;
}

StatusOr<JournalLayers> ReadLayers(const StoredTable& table,
                                   const RocksSnapshot& snapshot,
                                   const Position& sealed,
                                   const Position& last) {
  // Before the lock, which a parent may have held when it forked.
  RETURN_IF_ERROR(table.family->database().KeepOpen().status());
  KeptLayers& kept = *table.kept;
  JournalLayers layers;
  if (const MutexLock lock(kept.mutex);
      !kept.layers.empty() && kept.layers.front()->after == sealed) {
    if (kept.layers.back()->last.number < last.number)
      DropSmallLayers(kept.layers);
    layers = kept.layers;
  }
  // Those of a later view hold writes that this reader must not see.
  std::erase_if(layers, [&](const auto& layer) {
    return layer->last.number > last.number;
  });
  const Position after = layers.empty() ? sealed : layers.back()->last;
  if (after == last) return layers;
  ASSIGN_OR_RETURN(JournalLayerPtr newest,
                   ReadLayer(table, snapshot, after, last));
  layers.push_back(std::move(newest));

  const MutexLock lock(kept.mutex);
  if (sealed.number >= kept.folded &&
      (kept.layers.empty() || kept.layers.back()->last.number < last.number)) {
    kept.layers = layers;
  }
  return layers;
}

void ForgetLayers(const StoredTable& table, uint64_t folded) {
  KeptLayers& kept = *table.kept;
  const MutexLock lock(kept.mutex);
  kept.layers.clear();
  kept.folded = folded;
}

BatchSourcePtr ChangesIn(const JournalLayers& layers, const Layout& layout) {
  std::vector<BatchSourcePtr> sources;
  for (size_t i = layers.size(); i-- > 0;) {
    sources.push_back(SortedRows::Read({layers[i], &layers[i]->rows}));
  }
  return MergeLayers(layout, std::move(sources));
}

}  // namespace stowtable
