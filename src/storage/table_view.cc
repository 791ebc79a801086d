#include "storage/table_view.h"

#include <numeric>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "storage/changes.h"
#include "storage/folded_rows.h"
#include "storage/journal.h"
#include "storage/seal.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

BatchSourcePtr ScanFoldedRows(const StoredTablePtr& table,
                              const RocksSnapshot& snapshot) {
  return SourceOf([=, from = std::string(),
                   rows = BatchBuffer(
                       table->layout)]() mutable -> StatusOr<Batch> {
    RETURN_IF_ERROR(At(*table, ReadFoldedRows(*table, snapshot, from, rows)));
    return rows.batch();
  });
}

// The folded row of each key of `source`, or its removal if it has none.
BatchSourcePtr LookUpFoldedRows(const StoredTablePtr& table,
                                const RocksSnapshot& snapshot,
                                BatchSourcePtr source) {
  return SourceOf(
      [=, source = std::move(source), left = Column(),
       rows = BatchBuffer(table->layout)]() mutable -> StatusOr<Batch> {
        if (left.empty()) {
          ASSIGN_OR_RETURN(const Batch batch, source->Next());
          left = batch.keys;
        }
        const Column keys = left.Slice(
            0, std::min(left.size(),
                        RowsPerLookup(table->layout, /*keeps_strings=*/false)));
        left = left.Slice(keys.size(), left.size());
        std::vector<uint32_t> all(keys.size());
        std::iota(all.begin(), all.end(), 0);
        std::vector<uint8_t> found(keys.size());
        rows.Clear();
        RETURN_IF_ERROR(FindFoldedRows(
            *table, snapshot, keys, all, {found.data()}, Holding::kLocks,
            [&rows](const Row& row) { rows.Add(row); }));
        for (size_t i = 0; i < keys.size(); ++i) {
          if (found[i] == 0) rows.Add(Row{.key = keys[i], .removed = true});
        }
        return rows.batch();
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
    ASSIGN_OR_RETURN(const JournalLayers* layers, LayersForLookups());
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
    return At(*table_, FindFoldedRows(*table_, snapshot_, keys, folded, answers,
                                      Holding::kNothing));
  }

  StatusOr<BatchSourcePtr> Scan() const override {
    ASSIGN_OR_RETURN(BatchSourcePtr rows,
                     UnderJournal(ScanFoldedRows(table_, snapshot_)));
    return LiveRows(std::move(rows), state_.rows, Describe(options().name()));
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
    return UnderJournal(LookUpFoldedRows(table_, snapshot_, std::move(keys)));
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

  StatusOr<BatchSourcePtr> UnderJournal(BatchSourcePtr folded) const {
    ASSIGN_OR_RETURN(const JournalLayers layers, Layers());
    if (layers.empty()) return folded;
    return MergeLayers(table_->layout, ChangesIn(layers, table_->layout),
                       std::move(folded));
  }

  const StoredTablePtr table_;
  const RocksSnapshot snapshot_;
  const Seal seal_;
  const TableState state_;
  mutable Mutex mutex_{LockRank::kStorage};
  mutable std::optional<JournalLayers> layers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

StatusOr<TableSourcePtr> ViewTable(StoredTablePtr table, RocksSnapshot snapshot,
                                   const std::optional<TableState>& earlier) {
  StatusOr<Seal> seal = ReadSeal(*table, snapshot);
  RETURN_IF_ERROR(At(*table, seal.status()));
  const StatusOr<TableState> state =
      earlier ? *earlier : NewestState(*table, snapshot, seal->state);
  RETURN_IF_ERROR(At(*table, state.status()));
  return std::make_shared<TableView>(std::move(table), std::move(snapshot),
                                     *std::move(seal), *state);
}

StatusOr<TableSources> ViewTables(const std::vector<StoredTablePtr>& tables,
                                  const RocksSnapshot& snapshot) {
  TableSources sources;
  for (const StoredTablePtr& table : tables) {
    ASSIGN_OR_RETURN(sources.emplace_back(), ViewTable(table, snapshot));
  }
  return sources;
}

}  // namespace stowtable
