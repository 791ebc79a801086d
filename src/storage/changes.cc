#include "storage/changes.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "storage/keys.h"
#include "storage/rocks/settings.h"

namespace stowtable {
namespace {

constexpr size_t kChangeChunkBytes = size_t{64} << 10;
constexpr size_t kMaxChangeLists = 256;

// Past an eighth of a table, scanning it is quicker than looking up what
// changed.
uint64_t ChangeCap(const TableState& state) {
  return std::max<uint64_t>(state.rows / 8, 4096);
}

// A chunk is a batch with no values, whose times are record numbers.
Layout ChunkLayout(const Layout& table) { return {table.key_width, 0, true}; }

// The newest records of the fold that fit under the cap.
ChangeList PlanList(const Overlay& overlay, const TableState& state) {
  const std::vector<Batch>& records = overlay.rows.batches();
  std::vector<uint32_t> keys(records.size());
  for (size_t i = 0; i < overlay.rows.size(); ++i) {
    ++keys[overlay.rows.BatchOf(i)];
  }
  ChangeList list{state.position.number, state.position.number};
  for (auto count = keys.rbegin(); count != keys.rend(); ++count) {
    if (list.weight + *count + 1 > ChangeCap(state)) break;
    list.weight += *count + 1;
    --list.since;
  }
  return list;
}

absl::Status WriteList(ChangeList& list, const Overlay& overlay,
                       const Layout& layout, Ingestion& out) {
  const auto chains =
      std::span(overlay.chains).last(list.last - list.since + 1);
  RETURN_IF_ERROR(
      out.Put(ChangesKey(list.since, list.chunks++), BytesOfItems(chains)));
  const uint64_t first = list.last - overlay.rows.batches().size() + 1;
  BatchBuffer chunk(ChunkLayout(layout));
  for (size_t i = 0; i < overlay.rows.size(); ++i) {
    const uint64_t number = first + overlay.rows.BatchOf(i);
    if (number > list.since) {
      chunk.Add(
          {.key = overlay.rows.Key(i), .stamp = static_cast<int64_t>(number)});
    }
    if (chunk.bytes() >= kChangeChunkBytes || i + 1 == overlay.rows.size()) {
      std::string bytes;
      RETURN_IF_ERROR(EncodeBatch(chunk.batch(), bytes));
      RETURN_IF_ERROR(out.Put(ChangesKey(list.since, list.chunks++), bytes));
      chunk.Clear();
    }
  }
  return absl::OkStatus();
}

absl::Status ReadChunk(const StoredTable& table, const RocksSnapshot& snapshot,
                       const std::string& key, std::string& bytes) {
  ASSIGN_OR_RETURN(const Database::OpenGuard open,
                   table.family->database().KeepOpen());
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.get();
  options.fill_cache = false;
  return At(
      "a change list",
      FromRocks(open->db().Get(options, table.family->handle(), key, &bytes)));
}

class ChangeListReader final : public RowSource {
 public:
  ChangeListReader(StoredTablePtr table, RocksSnapshot snapshot,
                   ChangeList list, uint64_t since)
      : table_(std::move(table)),
        snapshot_(std::move(snapshot)),
        list_(list),
        since_(static_cast<int64_t>(since)) {}

  absl::StatusOr<const Row*> Next() override {
    while (true) {
      while (next_ < batch_.size()) {
        row_ = batch_[next_++];
        if (row_.stamp > since_) return &row_;
      }
      if (chunk_ >= list_.chunks) return nullptr;
      RETURN_IF_ERROR(ReadChunk(*table_, snapshot_,
                                ChangesKey(list_.since, chunk_++), bytes_));
      ASSIGN_OR_RETURN(batch_,
                       DecodeBatch(bytes_, ChunkLayout(table_->layout)));
      next_ = 0;
    }
  }

 private:
  StoredTablePtr table_;
  RocksSnapshot snapshot_;
  ChangeList list_;
  int64_t since_;
  uint64_t chunk_ = 1;
  std::string bytes_;
  Batch batch_;
  size_t next_ = 0;
  Row row_;
};

}  // namespace

absl::StatusOr<std::vector<ChangeList>> WriteChangeLists(
    const Seal& old, const Overlay& overlay, const TableState& state,
    const Layout& layout, Ingestion& out) {
  ChangeList added = PlanList(overlay, state);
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
    RETURN_IF_ERROR(WriteList(added, overlay, layout, out));
    lists.push_back(added);
  }
  return lists;
}

absl::StatusOr<RowSourcePtr> ReadChangedKeys(const StoredTablePtr& table,
                                             const RocksSnapshot& snapshot,
                                             const Seal& seal,
                                             const Position& since) {
  std::vector<RowSourcePtr> sources;
  for (const ChangeList& list : seal.change_lists) {
    if (list.last <= since.number) continue;
    if (sources.empty()) {
      if (list.since > since.number) break;
      std::string chains;
      RETURN_IF_ERROR(
          ReadChunk(*table, snapshot, ChangesKey(list.since, 0), chains));
      const size_t at = (since.number - list.since) * sizeof since.chain;
      if (at >= chains.size() ||
          chains.compare(at, sizeof since.chain, BytesOf(since.chain)) != 0) {
        break;
      }
    }
    sources.push_back(std::make_unique<ChangeListReader>(table, snapshot, list,
                                                         since.number));
  }
  if (sources.empty()) return RowSourcePtr();
  return MergeRows(std::move(sources));
}

}  // namespace stowtable
