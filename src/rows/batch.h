// Rows as columns, and their one encoding.
//
// Below the public API a key or a value is a string of bytes (codec.h makes
// them), and keys sort as those bytes do.

#ifndef STOWTABLE_ROWS_BATCH_H_
#define STOWTABLE_ROWS_BATCH_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace stowtable {

// The width of strings.
inline constexpr size_t kVariableWidth = SIZE_MAX;

// All that the layers below need to know of a table's type.
struct Layout {
  size_t key_width = 0;
  size_t value_width = 0;
  bool stamped = false;  // rows carry their write stamp

  bool operator==(const Layout&) const = default;
};

// A list of byte strings that lie end to end. Owns nothing.
class Column {
 public:
  Column() = default;
  Column(const char* data, size_t size, size_t width)
      : data_(data), size_(size), width_(width) {}
  // `offsets` has size + 1 entries, the first of them 0.
  Column(const char* data, size_t size, const uint32_t* offsets)
      : data_(data), offsets_(offsets), size_(size), width_(kVariableWidth) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t width() const { return width_; }
  const char* data() const { return data_; }
  const uint32_t* offsets() const { return offsets_; }
  size_t bytes() const {
    return offsets_ != nullptr ? offsets_[size_] : size_ * width_;
  }
  std::string_view operator[](size_t i) const {
    if (offsets_ == nullptr) return {data_ + i * width_, width_};
    return {data_ + offsets_[i], offsets_[i + 1] - offsets_[i]};
  }

 private:
  const char* data_ = nullptr;
  const uint32_t* offsets_ = nullptr;
  size_t size_ = 0;
  size_t width_ = 0;
};

// A column that owns its bytes, of which callers keep it under 4 GiB.
class ColumnBuffer {
 public:
  explicit ColumnBuffer(size_t width) : width_(width) {}

  void Add(std::string_view item) {
    data_.append(item);
    ++size_;
    if (width_ != kVariableWidth) return;
    if (offsets_.empty()) offsets_.push_back(0);
    offsets_.push_back(static_cast<uint32_t>(data_.size()));
  }
  void Clear() {
    data_.clear();
    offsets_.clear();
    size_ = 0;
  }
  size_t size() const { return size_; }
  size_t bytes() const {
    return data_.size() + offsets_.size() * sizeof(uint32_t);
  }
  Column column() const {
    if (offsets_.empty()) return {data_.data(), size_, width_};
    return {data_.data(), size_, offsets_.data()};
  }

 private:
  std::string data_;
  std::vector<uint32_t> offsets_;
  size_t size_ = 0;
  size_t width_;
};

// An upsert or a removal. Owns nothing.
struct Row {
  std::string_view key = {};
  std::string_view value = {};
  int64_t stamp = 0;  // microseconds since 1970, if the layout is stamped
  bool removed = false;
};

// Upserts, and removals of other keys. Owns nothing.
struct Batch {
  Column keys = {};
  Column values = {};
  std::span<const int64_t> stamps = {};  // one for each key, or none
  Column removals = {};

  // Upserts come first, then removals.
  size_t size() const { return keys.size() + removals.size(); }
  Row operator[](size_t i) const {
    if (i >= keys.size()) {
      return {.key = removals[i - keys.size()], .removed = true};
    }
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
    if (row.removed) {
      removals_.Add(row.key);
      return;
    }
    keys_.Add(row.key);
    values_.Add(row.value);
    if (stamped_) stamps_.push_back(row.stamp);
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

// Appends the batch to `out` as a FlatBuffers Batch (schemas/batch.fbs).
// INVALID_ARGUMENT if it holds more than kMaxBatchBytes.
absl::Status EncodeBatch(const Batch& batch, std::string& out);

// The batch in `bytes`, which must be 8-byte aligned and outlive the result.
// Trusts nothing: DATA_LOSS unless every item lies in bounds and fits `layout`.
// Allocates nothing. Checksums and key order are the caller's to check.
absl::StatusOr<Batch> DecodeBatch(std::string_view bytes, const Layout& layout);

}  // namespace stowtable

#endif  // STOWTABLE_ROWS_BATCH_H_
