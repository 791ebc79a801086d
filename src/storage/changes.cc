#include "storage/changes.h"

#include <algorithm>
#include <utility>

#include "storage/keys.h"
#include "storage/rocks/range.h"

namespace stowtable {
namespace {

constexpr size_t kMaxChangeLists = 256;

// Past an eighth of a table, scanning it is quicker than looking up what
// changed.
uint64_t ChangeCap(const TableState& state) {
  return std::max<uint64_t>(state.rows / 8, 4096);
}

// A chunk is a batch with no values, whose stamps are record numbers.
Layout ChunkLayout(const Layout& table) { return {table.key_width, 0, true}; }

// The keys that records after number `since` changed, laid out as chunks are.
BatchSourcePtr KeysChangedIn(const JournalLayers& layers, uint64_t since,
                             const Layout& layout) {
  std::vector<BatchSourcePtr> sources;
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const auto add = [since, layer = *layer](size_t i, BatchBuffer& out) {
      const uint64_t number = layer->after.number + 1 + layer->rows.BatchOf(i);
      if (number <= since) return;
      out.Add(Row{.key = layer->rows.Key(i),
                  .stamp = static_cast<int64_t>(number)});
    };
    sources.push_back(
        GatherRows(ChunkLayout(layout), (*layer)->rows.size(), add));
  }
  return MergeLayers(ChunkLayout(layout), std::move(sources));
}

// The newest records of the fold that fit under the cap.
StatusOr<ChangeList> PlanList(const JournalLayers& layers,
                              const TableState& state, const Layout& layout) {
  const uint64_t sealed = layers.front()->after.number;
  // For each record, how many keys it was the last to change.
  std::vector<uint32_t> keys(state.position.number - sealed);
  const auto count_keys = [&](const Batch& chunk) {
    for (const int64_t number : chunk.stamps) ++keys[number - sealed - 1];
    return OkStatus();
  };
  Meter unwatched;
  RETURN_IF_ERROR(ForEachBatch(*KeysChangedIn(layers, sealed, layout),
                               unwatched, count_keys));
  ChangeList list{state.position.number, state.position.number};
  for (auto count = keys.rbegin(); count != keys.rend(); ++count) {
    if (list.weight + *count + 1 > ChangeCap(state)) break;
    list.weight += *count + 1;
    --list.since;
  }
  return list;
}

Status WriteList(ChangeList& list, const JournalLayers& layers,
                 const Layout& layout, Ingestion& out) {
  std::vector<uint64_t> chains = {layers.front()->after.chain};
  for (const JournalLayerPtr& layer : layers) {
    chains.insert(chains.end(), layer->chains.begin(), layer->chains.end());
  }
  RETURN_IF_ERROR(out.Put(
      ChangesKey(list.since, list.chunks++),
      BytesOfItems(std::span(chains).last(list.last - list.since + 1))));
  const auto put = [&](const Batch& chunk) {
    ASSIGN_OR_RETURN(const OwnedBytes encoded, EncodeBatch(chunk));
    return out.Put(ChangesKey(list.since, list.chunks++), encoded.view());
  };
  Meter unwatched;
  return ForEachBatch(*KeysChangedIn(layers, list.since, layout), unwatched,
                      put);
}

StatusOr<std::string> ReadChunk(const StoredTable& table,
                                const RocksSnapshot& snapshot,
                                const ChangeList& list, uint64_t chunk) {
  auto bytes =
      ReadValue(*table.family, snapshot, ChangesKey(list.since, chunk));
  RETURN_IF_ERROR(At("a change list", bytes.status()));
  if (bytes->empty()) return DataLoss("a change list is missing");
  return bytes;
}

// The keys of one list that changed after record number `since`.
BatchSourcePtr ReadList(const StoredTablePtr& table,
                        const RocksSnapshot& snapshot, const ChangeList& list,
                        uint64_t since) {
  const Layout layout = ChunkLayout(table->layout);
  return SourceOf([=, next = uint64_t{1},
                   keys = BatchBuffer(layout)]() mutable -> StatusOr<Batch> {
    for (keys.Clear(); keys.size() == 0 && next < list.chunks; ++next) {
      ASSIGN_OR_RETURN(const auto bytes,
                       ReadChunk(*table, snapshot, list, next));
      ASSIGN_OR_RETURN(const Batch chunk, DecodeBatch(bytes, layout));
      for (size_t i = 0; i < chunk.size(); ++i) {
        if (std::cmp_greater(chunk[i].stamp, since)) keys.Add(chunk[i]);
      }
    }
    return keys.batch();
  });
}

}  // namespace

StatusOr<std::vector<ChangeList>> WriteChangeLists(const Seal& old,
                                                   const JournalLayers& layers,
                                                   const TableState& state,
                                                   const Layout& layout,
                                                   Ingestion& out) {
  ASSIGN_OR_RETURN(ChangeList added, PlanList(layers, state, layout));
  std::vector<ChangeList> lists = old.change_lists;
  auto first_kept = lists.end();
  if (added.since == old.state.position.number) {
    for (uint64_t weight = added.weight;
         first_kept != lists.begin() &&
         static_cast<size_t>(lists.end() - first_kept) + 1 < kMaxChangeLists &&
         (weight += first_kept[-1].weight) <= ChangeCap(state);) {
      --first_kept;
    }
  }
  for (auto list = lists.begin(); list != first_kept; ++list) {
    for (uint64_t chunk = 0; chunk < list->chunks; ++chunk) {
      RETURN_IF_ERROR(out.Delete(ChangesKey(list->since, chunk)));
    }
  }
  lists.erase(lists.begin(), first_kept);
  if (added.since < added.last) {
    RETURN_IF_ERROR(WriteList(added, layers, layout, out));
    lists.push_back(added);
  }
  return lists;
}

StatusOr<BatchSourcePtr> ReadChangedKeys(const StoredTablePtr& table,
                                         const RocksSnapshot& snapshot,
                                         const Seal& seal,
                                         const Position& since) {
  std::vector<BatchSourcePtr> sources;
  for (const ChangeList& list : seal.change_lists) {
    if (list.last <= since.number) continue;
    if (sources.empty()) {
      if (list.since > since.number) break;
      ASSIGN_OR_RETURN(const auto chains, ReadChunk(*table, snapshot, list, 0));
      const size_t at = (since.number - list.since) * sizeof since.chain;
      if (at >= chains.size() ||
          chains.compare(at, sizeof since.chain, BytesOf(since.chain)) != 0) {
        break;
      }
    }
    sources.push_back(ReadList(table, snapshot, list, since.number));
  }
  if (sources.empty()) return BatchSourcePtr();
  std::ranges::reverse(sources);
  return MergeLayers(ChunkLayout(table->layout), std::move(sources));
}

}  // namespace stowtable
