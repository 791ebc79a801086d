#include "storage/table_view.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "base/status.h"
#include "storage/changes.h"
#include "storage/folded_rows.h"
#include "storage/journal.h"
#include "storage/seal.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

// Rows that are read a batch at a time.
class BatchedRows : public RowSource {
 public:
  explicit BatchedRows(const Layout& layout) : buffer_(layout) {}

  absl::StatusOr<const Row*> Next() final {
    if (next_ == batch_.size()) {
      RETURN_IF_ERROR(Refill(buffer_));
      batch_ = buffer_.batch();
      next_ = 0;
      if (batch_.size() == 0) return nullptr;
    }
    row_ = batch_[next_++];
    return &row_;
  }

 private:
  // Leaves `out` empty at the end.
  virtual absl::Status Refill(BatchBuffer& out) = 0;

  BatchBuffer buffer_;
  Batch batch_;
  size_t next_ = 0;
  Row row_;
};

class FoldedRowScan final : public BatchedRows {
 public:
  FoldedRowScan(StoredTablePtr table, RocksSnapshot snapshot)
      : BatchedRows(table->layout),
        table_(std::move(table)),
        snapshot_(std::move(snapshot)) {}

 private:
  absl::Status Refill(BatchBuffer& out) override {
    return At(Describe(table_->options.name()),
              ReadFoldedRows(*table_, snapshot_, from_, out));
  }

  StoredTablePtr table_;
  RocksSnapshot snapshot_;
  std::string from_;
};

// The folded row of each changed key, or its removal if it has none.
class ChangedRows final : public RowSource {
 public:
  ChangedRows(StoredTablePtr table, RocksSnapshot snapshot, RowSourcePtr keys)
      : table_(std::move(table)),
        snapshot_(std::move(snapshot)),
        source_(std::move(keys)),
        keys_(table_->layout.key_width) {}

  absl::StatusOr<const Row*> Next() override {
    if (next_ == keys_.size()) RETURN_IF_ERROR(LookUpMore());
    if (keys_.size() == 0) return nullptr;
    const size_t i = next_++;
    row_ = {keys_.column()[i], values_[i], stamps_[i], found_[i] == 0};
    return &row_;
  }

 private:
  static constexpr size_t kKeysPerLookup = 64;

  absl::Status LookUpMore() {
    keys_.Clear();
    next_ = 0;
    const size_t most = std::min(
        kKeysPerLookup, RowsPerLookup(table_->layout, /*keeps_strings=*/false));
    std::vector<uint32_t> positions;
    while (source_ != nullptr && keys_.size() < most) {
      ASSIGN_OR_RETURN(const Row* row, source_->Next());
      if (row == nullptr) {
        source_.reset();
      } else {
        positions.push_back(static_cast<uint32_t>(keys_.size()));
        keys_.Add(row->key);
      }
    }
    found_.fill(0);
    const Answers answers{found_.data(), nullptr, values_.data(),
                          stamps_.data()};
    return FindFoldedRows(*table_, snapshot_, keys_.column(), positions,
                          answers, Holding::kLocks);
  }

  StoredTablePtr table_;
  RocksSnapshot snapshot_;
  RowSourcePtr source_;
  ColumnBuffer keys_;
  std::array<uint8_t, kKeysPerLookup> found_{};
  std::array<std::string, kKeysPerLookup> values_;
  std::array<int64_t, kKeysPerLookup> stamps_{};
  size_t next_ = 0;
  Row row_;
};

RowSourcePtr RowsOf(const std::shared_ptr<const Overlay>& overlay) {
  return SortedRows::Read({overlay, &overlay->rows});
}

RowSourcePtr Overlaid(RowSourcePtr under, RowSourcePtr over) {
  std::vector<RowSourcePtr> layers;
  layers.push_back(std::move(under));
  layers.push_back(std::move(over));
  return MergeRows(std::move(layers));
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

  absl::Status Find(const Column& keys, const Answers& answers) const override {
    ASSIGN_OR_RETURN(const auto overlay, KeptOverlay());
    std::vector<uint32_t> folded;
    for (uint32_t i = 0; i < keys.size(); ++i) {
      CheckInterruptAt(i, Holding::kNothing);
      answers.found[i] = 0;
      const std::optional<Row> row = overlay->rows.Find(keys[i]);
      if (!row) {
        folded.push_back(i);
      } else if (!row->removed) {
        answers.Set(i, row->value, row->stamp);
      }
    }
    return At(Name(), FindFoldedRows(*table_, snapshot_, keys, folded, answers,
                                     Holding::kNothing));
  }

  absl::StatusOr<RowSourcePtr> Scan() const override {
    ASSIGN_OR_RETURN(const auto overlay, OverlayAfter(seal_.state.position));
    RowSourcePtr rows = std::make_unique<FoldedRowScan>(table_, snapshot_);
    if (overlay->rows.size() > 0) {
      rows = Overlaid(std::move(rows), RowsOf(overlay));
    }
    return LiveRows(std::move(rows), state_.rows, Name());
  }

  absl::StatusOr<RowSourcePtr> ScanChanges(
      const Position& since) const override {
    const Position& sealed = seal_.state.position;
    if (since == state_.position) return NoRows();
    if (since.generation != sealed.generation ||
        since.number >= state_.position.number) {
      return RowSourcePtr();
    }
    if (since.number >= sealed.number) {
      // The chain breaks at the first record unless `since` came before it.
      const auto overlay = OverlayAfter(since);
      if (absl::IsDataLoss(overlay.status())) return RowSourcePtr();
      RETURN_IF_ERROR(overlay.status());
      return RowsOf(*overlay);
    }
    ASSIGN_OR_RETURN(RowSourcePtr keys,
                     ReadChangedKeys(table_, snapshot_, seal_, since));
    if (keys == nullptr) return keys;
    ASSIGN_OR_RETURN(const auto overlay, OverlayAfter(sealed));
    return Overlaid(
        std::make_unique<ChangedRows>(table_, snapshot_, std::move(keys)),
        RowsOf(overlay));
  }

  absl::Status CheckFiles() const override {
    return At(Name(), VerifyFiles(*table_->family));
  }
  uint64_t DiskBytes() const override {
    return stowtable::DiskBytes(*table_->family);
  }

 private:
  std::string Name() const { return Describe(table_->options.name()); }

  absl::StatusOr<std::shared_ptr<const Overlay>> OverlayAfter(
      const Position& after) const {
    auto overlay = ReadOverlay(*table_, snapshot_, after, state_.position);
    RETURN_IF_ERROR(At(Name(), overlay.status()));
    return overlay;
  }

  // Only lookups keep the overlay, so a snapshot of many tables holds one at a
  // time.
  absl::StatusOr<std::shared_ptr<const Overlay>> KeptOverlay() const {
    // Before the lock, which a parent may have held when it forked.
    RETURN_IF_ERROR(table_->family->database().KeepOpen().status());
    const std::lock_guard lock(mutex_);
    if (overlay_ == nullptr) {
      ASSIGN_OR_RETURN(overlay_, OverlayAfter(seal_.state.position));
    }
    return overlay_;
  }

  const StoredTablePtr table_;
  const RocksSnapshot snapshot_;
  const Seal seal_;
  const TableState state_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Overlay> overlay_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const TableSource>> ViewTable(
    StoredTablePtr table, RocksSnapshot snapshot,
    const std::optional<TableState>& earlier) {
  const std::string name = Describe(table->options.name());
  absl::StatusOr<Seal> seal = ReadSeal(*table, snapshot);
  RETURN_IF_ERROR(At(name, seal.status()));
  const absl::StatusOr<TableState> state =
      earlier ? *earlier : NewestState(*table, snapshot, seal->state);
  RETURN_IF_ERROR(At(name, state.status()));
  return std::make_shared<TableView>(std::move(table), std::move(snapshot),
                                     *std::move(seal), *state);
}

}  // namespace stowtable
