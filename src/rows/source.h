// src/rows is how rows travel between the layers: in sorted batches, from a
// BatchSource. Lookups, export, snapshots, restore, verify and diff are written
// once against this header, whether a table lies in RocksDB or in files.
//
// Invariants:
// 1. In a batch from a source, the upserts ascend by key and so do the
//    removals, and all its keys come after those of the batch before.
// 2. No key comes twice.
// 3. A batch is borrowed. It is valid until its source's next call.
//
// A TableSource is thread-safe. Everything else in this folder is for one
// thread at a time, and nothing in it takes a lock.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/meter.h"
#include "base/status.h"
#include "rows/batch.h"
#include "schema/definition.h"

namespace stowtable {

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // The next rows. The batch is empty at the end, and in every later call. Not
  // to be called again after an error.
  virtual StatusOr<Batch> Next() = 0;
};
using BatchSourcePtr = std::unique_ptr<BatchSource>;

// The source whose Next is the function `next`, which holds its state.
template <typename Function>
BatchSourcePtr SourceOf(Function next) {
  struct Source final : BatchSource {
    explicit Source(Function&& function) : next(std::move(function)) {}
    StatusOr<Batch> Next() override { return next(); }
    Function next;
  };
  return std::make_unique<Source>(std::move(next));
}

inline BatchSourcePtr NoRows() {
  return SourceOf([] { return Batch(); });
}

// Calls add(i, buffer) for each i below `count` in turn, and hands over the
// buffer whenever it is full.
template <typename Add>
BatchSourcePtr GatherRows(const Layout& layout, size_t count, Add add) {
  return SourceOf([=, buffer = BatchBuffer(layout), i = size_t{0}]() mutable {
    for (buffer.Clear(); i < count && !buffer.full(); ++i) add(i, buffer);
    return buffer.batch();
  });
}

// Drains `source`, and advances `meter` by its rows.
Status ForEachBatch(
    BatchSource& source, Meter& meter,
    absl::FunctionRef<Status(const Batch&)> visit = [](const Batch&) {
      return OkStatus();
    });

// Drops removals, and checks what TableSource::Scan promises: the order, and
// the count if that is given. `place` starts the messages.
BatchSourcePtr LiveRows(BatchSourcePtr rows,
                        std::optional<int64_t> expected_rows,
                        std::string place);

// Passes over the rows whose keys are below `from`.
BatchSourcePtr SkipTo(BatchSourcePtr rows, std::string_view from);

// The upserts alone.
BatchSourcePtr WithoutRemovals(BatchSourcePtr rows);

// The lowest and the highest key of a sorted batch that is not empty.
std::string_view FirstKey(const Batch& batch);
std::string_view LastKey(const Batch& batch);

// The first of the ascending `keys` that is not below `key`, or their number.
inline size_t LowerBound(const Column& keys, std::string_view key) {
  size_t first = 0;
  for (size_t count = keys.size(); count > 0;) {
    const size_t half = count / 2;
    first += KeyLess(keys[first + half], key) ? count - half : 0;
    count = half;
  }
  return first;
}

// Steps through a sorted batch in key order, upserts and removals together.
class BatchReader {
 public:
  explicit BatchReader(const Batch& batch = {}) : batch_(batch) { Choose(); }

  bool done() const { return upserts_ + removals_ == batch_.size(); }
  // Once it is done, moves on to the next batch of `source`, if there is one.
  Status Refill(BatchSource& source);

  // These are for a reader that is not done.
  [[gnu::always_inline]] Row row() const { return batch_[index_]; }
  void Advance() {
    ++(index_ < batch_.keys.size() ? upserts_ : removals_);
    Choose();
  }
  // Takes the current row, and all after it whose keys are below `limit`.
  Batch TakeBefore(std::optional<std::string_view> limit);
  Batch TakeOne() { return TakeUpTo(SIZE_MAX, 1); }
  // Takes as many rows as fit in `bytes`, which may be none, and at most
  // `rows`.
  Batch TakeUpTo(size_t bytes, size_t rows = SIZE_MAX);

 private:
  // What has been read since these many of each had been.
  Batch Since(size_t upserts, size_t removals) const;
  void Choose() {
    const bool is_upsert =
        removals_ == batch_.removals.size() ||
        (upserts_ < batch_.keys.size() &&
         KeyLess(batch_.keys[upserts_], batch_.removals[removals_]));
    index_ = is_upsert ? upserts_ : batch_.keys.size() + removals_;
  }

  Batch batch_;
  // How many of each have been read, and the current row's index in `batch_`.
  size_t upserts_ = 0;
  size_t removals_ = 0;
  size_t index_ = 0;
};

// Checks invariants 1 and 2 for rows that come from a file.
class OrderCheck {
 public:
  // How many rows of the batch are in order, which is all of them if it is
  // sound.
  size_t CountOrdered(const Batch& batch);
  // The highest key so far. Unset before the first.
  const std::optional<std::string>& last_key() const { return last_key_; }

 private:
  std::optional<std::string> last_key_;
};

// One table at one instant. Its sources keep alive what they read, so they may
// outlive it.
class TableSource {
 public:
  virtual ~TableSource() = default;

  virtual const TableOptions& options() const = 0;
  virtual const TableState& state() const = 0;

  // Sets found[i] to 0 or 1 for every key.
  virtual Status Find(const Column& keys, const Answers& answers) const = 0;

  // Every row, and no removals. Ends in DATA_LOSS unless the keys ascended and
  // their number was state().rows.
  virtual StatusOr<BatchSourcePtr> Scan() const = 0;

  // The rows from the key `from` on, whose number nothing can check.
  virtual StatusOr<BatchSourcePtr> ScanFrom(std::string_view from) const {
    ASSIGN_OR_RETURN(BatchSourcePtr rows, Scan());
    return SkipTo(std::move(rows), from);
  }

  // Upserts and removals that turn the table at `since` into this one. Null if
  // `since` is not known to lie in its past.
  virtual StatusOr<BatchSourcePtr> ScanChanges(const Position& since) const {
    return since == state().position ? NoRows() : nullptr;
  }

  // Checks what Scan does not read of a store's files. A chain has its own
  // Verify.
  virtual Status CheckFiles() const { return OkStatus(); }

  // What the table takes in its files; 0 if it has none.
  virtual uint64_t DiskBytes() const { return 0; }
};
using TableSourcePtr = std::shared_ptr<const TableSource>;

// In name order.
using TableSources = std::vector<TableSourcePtr>;

int64_t TotalRows(const TableSources& tables);

// Scans a table for the sake of the checks that scanning makes.
Status ReadAll(const TableSource& table, Meter& meter);

}  // namespace stowtable
