// The rows of a Loader or of AnyTable::Replace. They are checked and sorted
// outside RocksDB, so that they can be written once, in key order.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "rows/sorter.h"
#include "schema/codec.h"
#include "stowtable/store.h"
#include "write/draft.h"

namespace stowtable::internal {

// One thread at a time, and no further call after an error.
class LoadedRows {
 public:
  // `options` must outlive this object.
  LoadedRows(const TableOptions& table, const LoadOptions& options,
             size_t memory_bytes, std::string scratch_folder);

  // As Loader::Add.
  Status Add(Elements keys, Elements values, std::span<const int64_t> places);
  // One row for each key, stamped `now_micros` whatever the layout, as the
  // table that they join may have expiry. Call it once. The result must not
  // outlive this object, and fails if a key repeats that may not.
  BatchSourcePtr Finish(int64_t now_micros);

  int64_t added() const { return added_; }
  // Whether the rows are few enough to be one ordinary write.
  bool IsSmall() const;
  // These two are known once the result of Finish has been drained.
  int64_t distinct() const { return distinct_; }
  uint64_t next_id() const { return ids_.next(); }

 private:
  std::string NamePlace(int64_t place) const;
  void NoteRepeat(const Row& first, const Row& later);

  const LoadOptions& options_;
  const Codec codec_;
  const size_t key_elements_;
  IdCounter ids_;
  // The stamp of each row in here is its place in the input, for messages.
  Sorter sorter_;
  int64_t added_ = 0;
  size_t added_bytes_ = 0;
  int64_t distinct_ = 0;
  // Of the repeated keys that have been met, the first in the input.
  Status repeat_;
  int64_t repeat_place_ = 0;
};

}  // namespace stowtable::internal
