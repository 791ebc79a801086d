#include "dense/row_array.h"

#include <algorithm>
#include <new>
#include <utility>

namespace stowtable {
namespace {

// Leaves the highest numbers for lookups to use as marks.
constexpr size_t kMaxResidentRows = UINT32_MAX - 8;

size_t FieldBytes(size_t width) {
  return width == kVariableWidth ? sizeof(Cell) : width;
}

}  // namespace

RowArray::RowArray(const Layout& layout)
    : layout_(layout),
      stamp_offset_(FieldBytes(layout.value_width)),
      key_offset_(stamp_offset_ + (layout.stamped ? sizeof(int64_t) : 0)),
      stride_(key_offset_ + (holds_keys() ? FieldBytes(layout.key_width) : 0)) {
}

void RowArray::Reserve(size_t count) {
  if (HasRoom(count)) return;
  const size_t needed = touched_ - free_ + count;
  if (needed > kMaxResidentRows) throw std::bad_alloc();
  const size_t capacity =
      std::clamp(capacity_ + capacity_ / 2, needed, kMaxResidentRows);
  rows_.Grow(std::max<size_t>(capacity * stride_, 1));
  epochs_.Grow(capacity * sizeof(uint32_t));
  capacity_ = capacity;
}

void RowArray::SwapCell(char* at, Cell& cell) {
  Cell& stored = *reinterpret_cast<Cell*>(at);
  heap_bytes_ += cell.heap_bytes() - stored.heap_bytes();
  std::swap(stored, cell);
}

uint32_t RowArray::Add(std::string_view key, Cell* key_cell) {
  uint32_t row = first_free_;
  if (free_ > 0) {
    first_free_ = std::exchange(Epoch(row), 0);
    --free_;
  } else {
    row = static_cast<uint32_t>(touched_++);
  }
  if (key_cells()) {
    SwapCell(Mutable(row) + key_offset_, *key_cell);
  } else if (holds_keys()) {
    key.copy(Mutable(row) + key_offset_, key.size());
  }
  return row;
}

void RowArray::SetValue(uint32_t row, const Row& from, Cell* value_cell) {
  if (value_cells()) {
    SwapCell(Mutable(row), *value_cell);
  } else {
    from.value.copy(Mutable(row), from.value.size());
  }
  if (layout_.stamped) {
    std::memcpy(Mutable(row) + stamp_offset_, &from.stamp, sizeof from.stamp);
  }
}

void RowArray::Remove(uint32_t row) {
  const auto clear = [this](char* at) {
    Cell old;
    SwapCell(at, old);
    old.Free();
  };
  if (key_cells()) clear(Mutable(row) + key_offset_);
  if (value_cells()) clear(Mutable(row));
  Epoch(row) = std::exchange(first_free_, row);
  ++free_;
}

// Leaves on the free list only the rows that packing will fill.
void RowArray::BeginPacking() {
  const size_t in_use = touched_ - free_;
  uint32_t row = first_free_;
  for (size_t left = free_; left > 0; --left) {
    const uint32_t next = Epoch(row);
    if (row < in_use) Epoch(row) = std::exchange(first_free_, row);
    row = next;
  }
}

uint32_t RowArray::Pack(uint32_t row) {
  const size_t in_use = touched_ - free_;
  if (row < in_use) return row;
  // There are as many free rows below `in_use` as used ones above it.
  const uint32_t lower = first_free_;
  first_free_ = std::exchange(Epoch(lower), Epoch(row));
  // A swap, so that every row not in use has empty cells.
  std::swap_ranges(Mutable(row), Mutable(row) + stride_, Mutable(lower));
  return lower;
}

void RowArray::EndPacking() {
  touched_ -= std::exchange(free_, 0);
  rows_.Release(touched_ * stride_);
  epochs_.Release(touched_ * sizeof(uint32_t));
}

}  // namespace stowtable
