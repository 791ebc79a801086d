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

RowArray::RowArray(const Layout& layout, bool marked)
    : layout_(layout),
      marked_(marked),
      stamp_offset_(FieldBytes(layout.value_width)),
      key_offset_(stamp_offset_ + (layout.stamped ? sizeof(int64_t) : 0)),
      stride_(key_offset_ + (holds_keys() ? FieldBytes(layout.key_width) : 0)) {
}

void RowArray::Reserve(size_t count) {
  if (HasRoom(count)) return;
  const size_t needed = in_use() + count;
  if (needed > kMaxResidentRows) throw std::bad_alloc();
  const size_t capacity =
      std::clamp(capacity_ + capacity_ / 2, needed, kMaxResidentRows);
  rows_.Grow(std::max<size_t>(capacity * stride_, 1));
  if (marked_) marks_.Grow(capacity * sizeof(uint32_t));
  free_.Reserve(capacity);
  capacity_ = capacity;
}

void RowArray::SwapCell(char* at, Cell& cell) {
  Cell& stored = *reinterpret_cast<Cell*>(at);
  heap_bytes_ += cell.heap_bytes() - stored.heap_bytes();
  std::swap(stored, cell);
}

void RowArray::Remove(uint32_t row) {
  const auto clear = [this](char* at) {
    Cell old;
    SwapCell(at, old);
    old.Free();
  };
  if (key_cells()) clear(Mutable(row) + key_offset_);
  if (value_cells()) clear(Mutable(row));
  free_.Add(row);
}

uint32_t RowArray::Pack(uint32_t row) {
  if (row < in_use()) return row;
  // There are as many free rows below in_use() as used ones above it.
  const uint32_t lower = free_.TakeLowest();
  free_.Add(row);
  if (marked_) Mark(lower) = Mark(row);
  // A swap, so that every row not in use has empty cells.
  std::swap_ranges(Mutable(row), Mutable(row) + stride_, Mutable(lower));
  return lower;
}

bool RowArray::TrimSome() {
  constexpr size_t kBytesAtOnce = size_t{8} << 20;
  size_t left = kBytesAtOnce / std::max<size_t>(stride_, 64) + 1;
  for (; left > 0 && touched_ > 0 && free_.Has(touched_ - 1); --left)
    free_.Remove(--touched_);
  rows_.Release(touched_ * stride_, rows_.size());
  marks_.Release(touched_ * sizeof(uint32_t), marks_.size());
  return left == 0;
}

}  // namespace stowtable
