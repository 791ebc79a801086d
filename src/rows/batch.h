// Rows as columns, and their one encoding, which the journal, snapshots and
// scratch files all use.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/checks.h"
#include "base/status.h"
#include "schema/column.h"

namespace stowtable {

// An upsert or a removal. Owns nothing.
struct Row {
  std::string_view key = {};
  std::string_view value = {};
  // A number that travels with an upsert, if the layout is stamped. In a table
  // with expiry it is the write time, in microseconds since 1970. Code that
  // sorts rows for another purpose says what it keeps here.
  int64_t stamp = 0;
  bool removed = false;
};

// Upserts, and removals of other keys. Owns nothing.
struct Batch {
  Column keys = {};
  Column values = {};
  std::span<const int64_t> stamps = {};  // one for each key, or none
  Column removals = {};

  size_t size() const { return keys.size() + removals.size(); }
  size_t bytes() const {
    return keys.stored_bytes() + values.stored_bytes() + stamps.size_bytes() +
           removals.stored_bytes();
  }
  // Upserts come first, then removals. Most loops over rows come here, and use
  // only part of the result.
  [[gnu::always_inline]] Row operator[](size_t i) const {
    if (i >= keys.size())
      return {.key = removals[i - keys.size()], .removed = true};
    return {keys[i], values[i], stamps.empty() ? 0 : stamps[i]};
  }
};

// A batch that owns its bytes.
class BatchBuffer {
 public:
  explicit BatchBuffer(const Layout& layout)
      : keys_(layout.key_width),
        values_(layout.value_width),
        removals_(layout.key_width),
        stamped_(layout.stamped) {}

  void Add(const Row& row) {
    if (row.removed) return removals_.Add(row.key);
    keys_.Add(row.key);
    values_.Add(row.value);
    if (stamped_) stamps_.push_back(row.stamp);
  }
  void Add(const Batch& rows) {
    STOWTABLE_ASSERT(!stamped_ || rows.stamps.size() == rows.keys.size());
    keys_.Add(rows.keys);
    values_.Add(rows.values);
    removals_.Add(rows.removals);
    if (stamped_)
      stamps_.insert(stamps_.end(), rows.stamps.begin(), rows.stamps.end());
  }
  void Clear() {
    keys_.Clear();
    values_.Clear();
    removals_.Clear();
    stamps_.clear();
  }

  size_t size() const { return keys_.size() + removals_.size(); }
  size_t bytes() const {
    return keys_.bytes() + values_.bytes() + removals_.bytes() +
           stamps_.size() * sizeof(int64_t);
  }
  // Whether a source should hand over what it has gathered. This much fits the
  // processor's cache, and makes the cost of a call negligible.
  bool full() const { return bytes() >= (size_t{64} << 10); }
  Batch batch() const {
    return {keys_.column(), values_.column(), stamps_, removals_.column()};
  }

 private:
  ColumnBuffer keys_;
  ColumnBuffer values_;
  ColumnBuffer removals_;
  std::vector<int64_t> stamps_;
  bool stamped_;
};

// Bytes that stay where they are when their owner moves.
struct OwnedBytes {
  std::unique_ptr<uint8_t[]> memory = {};
  std::span<char> bytes = {};

  std::string_view view() const { return {bytes.data(), bytes.size()}; }
};

// The batch as a FlatBuffers Batch (schemas/batch.fbs), after `header_bytes` of
// zeros for the caller to fill. Each row is copied once. INVALID_ARGUMENT if
// the batch holds more than kMaxBatchBytes.
StatusOr<OwnedBytes> EncodeBatch(const Batch& batch, size_t header_bytes = 0);

// The batch in `bytes`, which must be 8-byte aligned and outlive the result.
// Trusts nothing: DATA_LOSS unless every item lies in bounds and fits `layout`.
// Allocates nothing. Checksums and key order are the caller's to check.
StatusOr<Batch> DecodeBatch(std::string_view bytes, const Layout& layout);

}  // namespace stowtable
