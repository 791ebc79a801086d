#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "dense/cell.h"
#include "dense/mapping.h"
#include "rows/batch.h"

namespace stowtable {

// The rows of a dense table, by number, in one run of memory:
//
//   | value, or its cell | stamp, if stamped | key, or its cell, if long |
//
// A key of up to 8 bytes is not here at all: its tag in the index stands for
// it. So a row of 16 floats is exactly one cache line. Beside each row is a
// 32-bit epoch. In a free row, that links to the next free one.
class RowArray {
 public:
  explicit RowArray(const Layout& layout);

  bool holds_keys() const { return layout_.key_width > sizeof(uint64_t); }
  bool key_cells() const { return layout_.key_width == kVariableWidth; }
  bool value_cells() const { return layout_.value_width == kVariableWidth; }
  size_t stride() const { return stride_; }
  size_t bytes_per_row() const { return stride_ + sizeof(uint32_t); }

  // Rows that were ever in use, and so take memory, and the free ones of those.
  size_t touched() const { return touched_; }
  size_t free() const { return free_; }
  size_t heap_bytes() const { return heap_bytes_; }

  const char* At(uint32_t row) const { return rows_.data() + row * stride_; }
  std::string_view Key(uint32_t row) const {
    return Field(At(row) + key_offset_, layout_.key_width);
  }
  std::string_view Value(uint32_t row) const {
    return Field(At(row), layout_.value_width);
  }
  int64_t Stamp(uint32_t row) const {
    return layout_.stamped ? Load<int64_t>(At(row) + stamp_offset_) : 0;
  }
  uint32_t& Epoch(uint32_t row) const {
    return reinterpret_cast<uint32_t*>(epochs_.data())[row];
  }

  // Whether `count` more rows can be added; Reserve makes it so.
  bool HasRoom(size_t count) const {
    return touched_ - free_ + count <= capacity_;
  }
  void Reserve(size_t count);

  // These take over the cell, if the layout uses one, and cannot fail. SetValue
  // hands back the old cell, so that it can be freed outside any lock.
  uint32_t Add(std::string_view key, Cell* key_cell);
  void SetValue(uint32_t row, const Row& from, Cell* value_cell);
  void Remove(uint32_t row);

  // Packing: between the other two, call Pack on every row in use. Afterwards
  // the rows in use are the first ones and the rest of the memory is given
  // back. Only Pack touches what a reader can see.
  void BeginPacking();
  uint32_t Pack(uint32_t row);
  void EndPacking();

 private:
  static std::string_view Field(const char* at, size_t width) {
    if (width != kVariableWidth) return {at, width};
    return reinterpret_cast<const Cell*>(at)->view();
  }
  char* Mutable(uint32_t row) { return rows_.data() + row * stride_; }
  void SwapCell(char* at, Cell& cell);

  Layout layout_;
  size_t stamp_offset_;
  size_t key_offset_;
  size_t stride_;
  Mapping rows_;
  Mapping epochs_;
  size_t capacity_ = 0;
  size_t touched_ = 0;
  size_t free_ = 0;
  uint32_t first_free_ = 0;
  size_t heap_bytes_ = 0;
};

}  // namespace stowtable
