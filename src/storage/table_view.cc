#include "storage/table_view.h"

#include <numeric>
#include <utility>
#include <vector>

#include "base/threads/mutex.h"
#include "storage/changes.h"
#include "storage/journal.h"
#include "storage/journal_sketch.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

// The folded row of each key of `source`, or its removal if it has none.
BatchSourcePtr LookUpFoldedRows(const StoredTablePtr& table,
                                const RunsPtr& runs, BatchSourcePtr source) {
  const size_t most = RowsPerLookup(table->layout);
  return SourceOf([=, source = std::move(source), left = Column(),
                   values = std::vector<std::string>(most),
                   rows = BatchBuffer(
                       table->layout)]() mutable -> StatusOr<Batch> {
    if (left.empty()) {
      ASSIGN_OR_RETURN(const Batch batch, source->Next());
      left = batch.keys;
    }
    const Column keys = left.Slice(0, std::min(left.size(), most));
    left = left.Slice(keys.size(), left.size());
    std::vector<uint32_t> all(keys.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<uint8_t> found(keys.size());
    std::vector<int64_t> stamps(keys.size());
    RETURN_IF_ERROR(
        FindInRuns(*table->folded->home(), *runs, keys, all,
                   {found.data(), nullptr, values.data(), stamps.data()},
                   Holding::kLocks));
    rows.Clear();
    for (size_t i = 0; i < keys.size(); ++i)
      rows.Add(Row{keys[i], values[i], stamps[i], /*removed=*/found[i] == 0});
    return rows.batch();
  });
}

// Puts the table's name before the errors of `rows`.
BatchSourcePtr NamingErrors(StoredTablePtr table, BatchSourcePtr rows) {
  return SourceOf([table = std::move(table), rows = std::move(rows)] {
    StatusOr<Batch> batch = rows->Next();
    return batch.ok() ? batch : At(*table, batch.status());
  });
}

class TableView final : public TableSource {
 public:
  TableView(StoredTablePtr table, RocksSnapshot snapshot, Seal seal,
            TableState state)
      : table_(std::move(table)),
        snapshot_(std::move(snapshot)),
        seal_(std::move(seal)),
        state_(state) {}

  const TableOptions& options() const override { return table_->options; }
  const TableState& state() const override { return state_; }

  Status Find(const Column& keys, const Answers& answers) const override {
    StatusOr<std::optional<JournalLayers>> few = std::nullopt;
    if (const auto& sketch = table_->kept->sketch)
      few = sketch->LayersFor(*table_, keys);
    RETURN_IF_ERROR(At(*table_, few.status()));
    ASSIGN_OR_RETURN(const JournalLayers* layers,
                     few->has_value() ? &few->value() : LayersForLookups());
    std::vector<uint32_t> folded;
    for (uint32_t i = 0; i < keys.size(); ++i) {
      CheckInterruptAt(i, Holding::kNothing);
      answers.found[i] = 0;
      std::optional<Row> row;
      for (size_t layer = layers->size(); !row && layer-- > 0;)
        row = (*layers)[layer]->rows.Find(keys[i]);
      if (!row) {
        folded.push_back(i);
      } else if (!row->removed) {
        answers.Set(i, row->value, row->stamp);
      }
    }
    return At(*table_, FindInRuns(*table_->folded->home(), *seal_.runs, keys,
                                  folded, answers, Holding::kNothing));
  }

  StatusOr<BatchSourcePtr> Scan() const override {
    ASSIGN_OR_RETURN(BatchSourcePtr rows, UnderJournal(ScanEach(*seal_.runs)));
    return LiveRows(std::move(rows), state_.rows, Describe(options().name()));
  }

  StatusOr<BatchSourcePtr> ScanFrom(std::string_view from) const override {
    ASSIGN_OR_RETURN(BatchSourcePtr rows,
                     UnderJournal(ScanEach(*seal_.runs, from), from));
    return LiveRows(std::move(rows), std::nullopt, Describe(options().name()));
  }

  StatusOr<BatchSourcePtr> ScanChanges(const Position& since) const override {
    const Position& sealed = seal_.state.position;
    if (since == state_.position) return NoRows();
    if (since.generation != sealed.generation ||
        since.number >= state_.position.number) {
      return BatchSourcePtr();
    }
    if (since.number >= sealed.number) {
      // The chain breaks at the first record unless `since` came before it.
      const auto layer = ReadLayer(*table_, snapshot_, since, state_.position);
      if (absl::IsDataLoss(layer.status())) return BatchSourcePtr();
      RETURN_IF_ERROR(At(*table_, layer.status()));
      return ChangesIn({*layer}, table_->layout);
    }
    ASSIGN_OR_RETURN(BatchSourcePtr keys,
                     ReadChangedKeys(table_, snapshot_, seal_, since));
    if (keys == nullptr) return keys;
    std::vector<BatchSourcePtr> folded;
    folded.push_back(LookUpFoldedRows(table_, seal_.runs, std::move(keys)));
    return UnderJournal(std::move(folded));
  }

  Status CheckFiles() const override {
    return At(*table_, VerifyFiles(*table_->family));
  }
  uint64_t DiskBytes() const override {
    return stowtable::DiskBytes(*table_->family);
  }

 private:
  StatusOr<JournalLayers> Layers() const {
    auto layers =
        ReadLayers(*table_, snapshot_, seal_.state.position, state_.position);
    RETURN_IF_ERROR(At(*table_, layers.status()));
    return layers;
  }

  // Only lookups keep the layers, which then outlast a fold. Threads that make
  // their first lookups together wait for one of them to read the journal.
  StatusOr<const JournalLayers*> LayersForLookups() const {
    // Before the lock, which a parent may have held when it forked.
    RETURN_IF_ERROR(table_->family->database().KeepOpen().status());
    const MutexLock lock(mutex_);
    if (!layers_) {
      ASSIGN_OR_RETURN(layers_, Layers());
    }
    return &*layers_;
  }

  StatusOr<BatchSourcePtr> UnderJournal(std::vector<BatchSourcePtr> folded,
                                        std::string_view from = {}) const {
    ASSIGN_OR_RETURN(const JournalLayers layers, Layers());
    if (!layers.empty()) {
      folded.insert(folded.begin(),
                    SkipTo(ChangesIn(layers, table_->layout), from));
    }
    return NamingErrors(table_, MergeLayers(table_->layout, std::move(folded)));
  }

  const StoredTablePtr table_;
  const RocksSnapshot snapshot_;
  const Seal seal_;
  const TableState state_;
  mutable Mutex mutex_{LockRank::kStorage};
  mutable std::optional<JournalLayers> layers_ ABSL_GUARDED_BY(mutex_);
};

// A moment of the database, and the seals that some tables had then.
struct Instant {
  RocksSnapshot snapshot;
  std::vector<Seal> seals;
};

StatusOr<Instant> CaptureInstant(const std::vector<StoredTablePtr>& tables) {
  Instant instant;
  if (tables.empty()) return instant;
  for (const StoredTablePtr& table : tables)
    RETURN_IF_ERROR(At(*table, table->damage));
  Database& database = tables.front()->family->database();
  // Before the lock, which a parent may have held when it forked.
  ASSIGN_OR_RETURN(const auto open, database.KeepOpen());
  const MutexLock lock(database.sealing_mutex());
  if (!database.read_only()) {
    ASSIGN_OR_RETURN(instant.snapshot, database.TakeSnapshot());
  }
  for (const StoredTablePtr& table : tables) {
    ASSIGN_OR_RETURN(instant.seals.emplace_back(), SealOf(*table));
  }
  return instant;
}

StatusOr<TableSourcePtr> ViewAt(const StoredTablePtr& table,
                                const RocksSnapshot& snapshot, Seal seal,
                                const std::optional<TableState>& earlier) {
  const StatusOr<TableState> state =
      earlier ? *earlier : NewestState(*table, snapshot, seal.state);
  RETURN_IF_ERROR(At(*table, state.status()));
  return std::make_shared<TableView>(table, snapshot, std::move(seal), *state);
}

}  // namespace

StatusOr<TableSources> ViewTables(const std::vector<StoredTablePtr>& tables) {
  ASSIGN_OR_RETURN(Instant instant, CaptureInstant(tables));
  TableSources sources(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    ASSIGN_OR_RETURN(sources[i], ViewAt(tables[i], instant.snapshot,
                                        std::move(instant.seals[i]), {}));
  }
  return sources;
}

StatusOr<TableSourcePtr> ViewTable(const StoredTablePtr& table,
                                   const std::optional<TableState>& earlier) {
  ASSIGN_OR_RETURN(Instant instant, CaptureInstant({table}));
  return ViewAt(table, instant.snapshot, std::move(instant.seals[0]), earlier);
}

}  // namespace stowtable
