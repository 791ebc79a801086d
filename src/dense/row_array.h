#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "base/mapping.h"
#include "dense/cell.h"
#include "dense/free_rows.h"
#include "rows/batch.h"

namespace stowtable {

// The rows of a dense table, by number, in one run of memory:
//
//   | value, or its cell | stamp, if stamped | key, or its cell, if long |
//
// A key of up to 8 bytes is not here at all: its tag in the index stands for
// it. So a row of 16 floats is exactly one cache line. If the array is marked,
// 32 bits for its user lie beside each row.
class RowArray {
 public:
  RowArray(const Layout& layout, bool marked);

  bool holds_keys() const { return layout_.key_width > sizeof(uint64_t); }
  bool key_cells() const { return layout_.key_width == kVariableWidth; }
  bool value_cells() const { return layout_.value_width == kVariableWidth; }
  size_t stride() const { return stride_; }
  size_t value_width() const { return layout_.value_width; }
  size_t bytes_per_row() const {
    return stride_ + (marked_ ? sizeof(uint32_t) : 0);
  }

  // Rows that were ever in use, and so take memory, and the free ones of those.
  size_t touched() const { return touched_; }
  size_t free() const { return free_.size(); }
  size_t in_use() const { return touched_ - free(); }
  size_t heap_bytes() const { return heap_bytes_; }
  size_t bytes() const { return touched_ * bytes_per_row() + heap_bytes_; }
  // Of a row in use, with its strings.
  size_t mean_bytes() const {
    return bytes_per_row() + heap_bytes_ / (in_use() + 1);
  }

  const char* At(uint32_t row) const { return rows_.data() + row * stride_; }
  std::string_view Key(uint32_t row) const {
    return Field(At(row) + key_offset_, layout_.key_width);
  }
  std::string_view Value(uint32_t row) const {
    return Field(At(row), layout_.value_width);
  }
  // For a value of fixed width.
  void CopyValue(uint32_t row, char* to) const {
    CopyBytes(At(row), layout_.value_width, to);
  }
  int64_t Stamp(uint32_t row) const {
    return layout_.stamped ? Load<int64_t>(At(row) + stamp_offset_) : 0;
  }
  uint32_t& Mark(uint32_t row) const {
    return reinterpret_cast<uint32_t*>(marks_.data())[row];
  }

  // Whether `count` more rows can be added; Reserve makes it so.
  bool HasRoom(size_t count) const { return in_use() + count <= capacity_; }
  void Reserve(size_t count);

  // These take over the cell, if the layout uses one, and cannot fail. SetValue
  // hands back the old cell, so that it can be freed outside any lock.
  uint32_t Add(std::string_view key, Cell* key_cell) {
    const auto row =
        free() > 0 ? free_.TakeLowest() : static_cast<uint32_t>(touched_++);
    if (key_cells()) {
      SwapCell(Mutable(row) + key_offset_, *key_cell);
    } else if (holds_keys()) {
      key.copy(Mutable(row) + key_offset_, key.size());
    }
    return row;
  }
  void SetValue(uint32_t row, const Row& from, Cell* value_cell) {
    if (value_cells()) {
      SwapCell(Mutable(row), *value_cell);
    } else {
      CopyBytes(from.value.data(), from.value.size(), Mutable(row));
    }
    if (layout_.stamped) {
      std::memcpy(Mutable(row) + stamp_offset_, &from.stamp, sizeof from.stamp);
    }
  }
  void Remove(uint32_t row);

  // Moves a row down to a free one, unless it is among the first in_use(), and
  // returns its number.
  uint32_t Pack(uint32_t row);
  // Gives back some of the free rows at the end, and says whether there may be
  // more. It touches nothing that a reader can see.
  bool TrimSome();

 private:
  static std::string_view Field(const char* at, size_t width) {
    if (width != kVariableWidth) return {at, width};
    return reinterpret_cast<const Cell*>(at)->view();
  }
  // The commonest widths are a few moves instead of a call.
  [[gnu::always_inline]] static void CopyBytes(const char* from, size_t size,
                                               char* to) {
    if (size == 64) {
      std::memcpy(to, from, 64);
    } else if (size == 8) {
      std::memcpy(to, from, 8);
    } else if (size == 4) {
      std::memcpy(to, from, 4);
    } else if (size != 0) {
      std::memcpy(to, from, size);
    }
  }
  char* Mutable(uint32_t row) { return rows_.data() + row * stride_; }
  void SwapCell(char* at, Cell& cell);

  Layout layout_;
  bool marked_;
  size_t stamp_offset_;
  size_t key_offset_;
  size_t stride_;
  Mapping rows_;
  Mapping marks_;
  FreeRows free_;
  size_t capacity_ = 0;
  size_t touched_ = 0;
  size_t heap_bytes_ = 0;
};

}  // namespace stowtable
