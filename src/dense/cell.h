#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"

namespace stowtable {

// A string inside a row: in place if it is short, else on the heap. Plain bytes
// with no alignment, so that rows can be copied; whoever holds it calls Free.
class Cell {
 public:
  // What a string of this size takes outside its cell, malloc's share included.
  static size_t HeapBytes(size_t size) {
    return size <= kInlineBytes ? 0 : size + 16;
  }

  static Cell Of(std::string_view text) {
    Cell cell;
    char* to = cell.bytes_;
    if (text.size() > kInlineBytes) {
      to = new char[text.size()];
      const Outside outside{to, text.size()};
      std::memcpy(cell.bytes_, &outside, sizeof outside);
    }
    cell.size_ = text.size() > kInlineBytes ? kOutside : text.size();
    text.copy(to, text.size());
    return cell;
  }

  std::string_view view() const {
    if (size_ != kOutside) return {bytes_, size_};
    const auto outside = Load<Outside>(bytes_);
    return {outside.data, outside.size};
  }
  size_t heap_bytes() const { return HeapBytes(view().size()); }

  void Free() {
    if (size_ == kOutside) delete[] view().data();
    size_ = 0;
  }

 private:
  static constexpr size_t kInlineBytes = 23;
  static constexpr uint8_t kOutside = 255;
  struct Outside {
    const char* data;
    size_t size;
  };

  char bytes_[kInlineBytes] = {};
  uint8_t size_ = 0;
};
static_assert(sizeof(Cell) == 24 && alignof(Cell) == 1);

}  // namespace stowtable
