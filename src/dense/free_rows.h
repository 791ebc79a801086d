#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/mapping.h"

namespace stowtable {

// A set of row numbers that gives out its lowest first, so that the rows in use
// drift to the front and the end can be given back. It has a bit for each row,
// and above those a bit for each word that is not 0.
class FreeRows {
 public:
  size_t size() const { return size_; }

  // Allows the numbers below `end`. Nothing else allocates.
  void Reserve(size_t end) {
    words_.Grow((end / 64 + 1) * sizeof(uint64_t));
    summary_.resize(end / 64 / 64 + 1);
  }

  bool Has(size_t row) const { return (Word(row / 64) & Bit(row)) != 0; }
  void Add(size_t row) {
    Word(row / 64) |= Bit(row);
    summary_[row / 64 / 64] |= Bit(row / 64);
    first_ = std::min(first_, row / 64 / 64);
    ++size_;
  }
  void Remove(size_t row) {
    Word(row / 64) &= ~Bit(row);
    if (Word(row / 64) == 0) summary_[row / 64 / 64] &= ~Bit(row / 64);
    --size_;
  }
  // The set must not be empty.
  uint32_t TakeLowest() {
    while (summary_[first_] == 0) ++first_;
    const size_t word = first_ * 64 + std::countr_zero(summary_[first_]);
    const size_t row = word * 64 + std::countr_zero(Word(word));
    Remove(row);
    return static_cast<uint32_t>(row);
  }

 private:
  static uint64_t Bit(size_t number) { return uint64_t{1} << number % 64; }
  uint64_t& Word(size_t i) const {
    return reinterpret_cast<uint64_t*>(words_.data())[i];
  }

  Mapping words_;
  std::vector<uint64_t> summary_;
  size_t first_ = 0;  // the summary is 0 before this
  size_t size_ = 0;
};

}  // namespace stowtable
