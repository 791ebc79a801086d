// Keys and values as the layers below the public API see them: strings of
// bytes, a column at a time. codec.h makes them, and keys sort as their bytes
// do.

#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "stowtable/types.h"

namespace stowtable {

// The width of strings.
inline constexpr size_t kVariableWidth = SIZE_MAX;

// All that the layers below need to know of a table's type.
struct Layout {
  size_t key_width = 0;
  size_t value_width = 0;
  bool stamped = false;  // each row carries a number; see Row::stamp

  bool operator==(const Layout&) const = default;
};

// A list of byte strings that lie end to end. Owns nothing.
class Column {
 public:
  Column() = default;
  Column(const char* data, size_t size, size_t width)
      : data_(data), size_(size), width_(width) {}
  // Item i lies from data + offsets[i] up to data + offsets[i + 1].
  Column(const char* data, size_t size, const uint32_t* offsets)
      : data_(data), offsets_(offsets), size_(size), width_(kVariableWidth) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t width() const { return width_; }
  // Where item i starts, counted from data(). `i` may be size().
  size_t offset(size_t i) const {
    return offsets_ != nullptr ? offsets_[i] - offsets_[0] : i * width_;
  }
  const char* data() const {
    return offsets_ != nullptr ? data_ + offsets_[0] : data_;
  }
  size_t bytes() const { return offset(size_); }
  // What the column takes in memory or in a file, its offsets included.
  size_t stored_bytes() const {
    return bytes() + (offsets_ != nullptr ? (size_ + 1) * sizeof(uint32_t) : 0);
  }

  std::string_view operator[](size_t i) const {
    if (offsets_ == nullptr) return {data_ + i * width_, width_};
    return {data_ + offsets_[i], offsets_[i + 1] - offsets_[i]};
  }
  // For columns of one width.
  bool operator==(const Column& other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 1; width_ == kVariableWidth && i < size_; ++i) {
      if (offset(i) != other.offset(i)) return false;
    }
    return std::string_view(data(), bytes()) ==
           std::string_view(other.data(), other.bytes());
  }
  Column Slice(size_t first, size_t end) const {
    if (offsets_ == nullptr)
      return {data_ + first * width_, end - first, width_};
    return {data_, end - first, offsets_ + first};
  }

 private:
  const char* data_ = nullptr;
  const uint32_t* offsets_ = nullptr;
  size_t size_ = 0;
  size_t width_ = 0;
};

// A column that owns its bytes. Callers keep one of strings under 4 GiB.
class ColumnBuffer {
 public:
  explicit ColumnBuffer(size_t width) : width_(width) {}

  void Add(std::string_view item) {
    data_.Append(item);
    ++size_;
    if (width_ == kVariableWidth) EndItemAt(data_.size());
  }
  void Add(const Column& items) {
    if (items.empty()) return;
    for (size_t i = 1; width_ == kVariableWidth && i <= items.size(); ++i) {
      EndItemAt(data_.size() + items.offset(i));
    }
    data_.Append({items.data(), items.bytes()});
    size_ += items.size();
  }
  void Reserve(size_t bytes) { data_.Reserve(bytes); }
  void Clear() {
    data_.Clear();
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
  void EndItemAt(size_t offset) {
    if (offsets_.empty()) offsets_.push_back(0);
    offsets_.push_back(static_cast<uint32_t>(offset));
  }

  ByteBuffer data_;
  std::vector<uint32_t> offsets_;
  size_t size_ = 0;
  size_t width_;
};

using internal::Presence;

// Where a lookup puts what it finds for key i. Owns nothing. Null members are
// not wanted, except `found`. The value of an absent key is left untouched.
struct Answers {
  uint8_t* found = nullptr;
  char* fixed = nullptr;           // values of fixed width, end to end
  std::string* strings = nullptr;  // or values of variable width
  int64_t* stamps = nullptr;

  void Set(size_t i, std::string_view value, int64_t stamp) const {
    found[i] = 1;
    if (fixed != nullptr && !value.empty()) {
      std::memcpy(fixed + i * value.size(), value.data(), value.size());
    }
    if (strings != nullptr) strings[i] = value;
    if (stamps != nullptr) stamps[i] = stamp;
  }
};

}  // namespace stowtable
