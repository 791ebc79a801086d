#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "schema/codec.h"
#include "table/cached_table.h"
#include "write/key_positions.h"

namespace stowtable::internal {

inline Status BatchTooLarge() {
  return Invalid("the batch is past the limit of {} bytes", kMaxBatchBytes);
}

// In a table of int64 scalars each value may be somebody's id, so the counter
// is kept above them all.
class IdCounter {
 public:
  IdCounter(const TableOptions& options, uint64_t next)
      : follows_values_(HoldsIds(options)), next_(next) {}

  static bool HoldsIds(const TableOptions& options) {
    return options.value_dtype == DType::kInt64 &&
           ElementCount(options.value_shape) == 1;
  }
  uint64_t next() const { return next_; }
  void Note(const Column& values);
  StatusOr<int64_t> Take(int64_t count);
  void RaiseTo(uint64_t next) { next_ = std::max(next_, next); }

 private:
  bool follows_values_;
  uint64_t next_;
};

// Changes to one table that are not yet committed: the last word on each key,
// with reads that see it. Every kind of write is made of these calls. Its user
// holds the table's writer mutex, so what it reads stays true.
class Draft {
 public:
  Draft(CachedTable& table, CachedTable::Version version);

  const StoredTable& stored() const { return *version_.stored; }
  const Codec& codec() const { return codec_; }
  // Whether the commit must be synced, whatever the store's durability.
  bool requires_sync() const { return requires_sync_; }
  void RequireSync() { requires_sync_ = true; }

  // Borrow keeps only the addresses of the rows, which must outlive the commit.
  void Borrow(const Batch& changes);
  void Copy(const Batch& changes);
  void Put(std::string_view key, std::string_view value);
  // Borrows the keys.
  Status Accumulate(const Column& keys, const Column& deltas);
  // Says that every key removed is known to have a row, which saves a lookup.
  void SkipLookupOfRemovals() { removals_exist_ = true; }
  StatusOr<int64_t> TakeIds(int64_t count);
  void SkipIdsBelow(uint64_t next) { ids_.RaiseTo(next); }

  Status Find(const Column& keys, const Answers& answers);
  // The value that this draft has put, if it has.
  std::optional<std::string_view> Written(std::string_view key);

  // A call failed halfway, so the draft must not be committed.
  void Spoil(const Status& cause) { spoiled_.Update(cause); }
  // The journal record, or none if nothing would change. Its rows are this
  // draft's, or those that it has borrowed. `commit` is as in RecordHeader.
  StatusOr<std::optional<Record>> ToRecord(int64_t now_micros, uint64_t commit);

 private:
  // These two look past the draft's own changes.
  Status FindStored(const Column& keys, const Answers& answers);
  Status FindWhichExist(const Column& keys, uint8_t* found);
  void MakeRoom(size_t rows);
  void ListFirstBatch();
  StatusOr<Batch> LastChanges();
  auto KeyAt() const {
    return [this](size_t position) { return changes_[position].key; };
  }
  void Set(const Row& change);
  const Row* FindChange(std::string_view key) const;
  std::string_view Keep(std::string_view bytes);
  Column Keep(const Column& items);

  CachedTable& table_;
  const CachedTable::Version version_;
  const Codec codec_;
  IdCounter ids_;
  bool requires_sync_ = false;
  bool removals_exist_ = false;
  Status spoiled_;

  std::pmr::monotonic_buffer_resource bytes_;
  std::vector<Row> changes_;
  KeyPositions positions_;
  size_t sets_ = 0;  // counts repeats of a key too
  // The rows of the first call, where they lie as columns. If no other follows
  // and no key repeats, the record is made from them without gathering. So a
  // borrowed batch is not even listed in `changes_` until that is needed.
  Batch first_batch_;
  bool is_unlisted_ = false;

  // The latest FindStored's keys, and which of them the table has.
  ColumnBuffer last_keys_;
  std::vector<uint8_t> last_found_;

  // What the record's rows point into, where they cannot be borrowed.
  ColumnBuffer keys_;
  ColumnBuffer values_;
  ColumnBuffer removals_;
  ColumnBuffer removed_rows_;
  std::vector<int64_t> times_;
};

}  // namespace stowtable::internal
