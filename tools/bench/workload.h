// The benchmark's data. Keys and values are functions of a row number, so any
// answer from any contender can be checked without a copy of the table.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stowtable/types.h"

namespace stowtable::bench {

inline constexpr int64_t kBatchRows = 4096;
inline constexpr int kStandardWidth = 16;

enum class Keys {
  kRandom,
  kSequential,   // the row number itself
  kStrided,      // the row number times 2^32
  kStrings,      // 8 to 24 bytes, so that about half fit inside a std::string
  kLongStrings,  // the same after a shared prefix of 4,000 bytes
  kRandomInt32,
  kRandomUint64,  // the bits of kRandom
};

// Rows 0 to rows - 1 are in the table. Higher numbers give absent keys.
struct Dataset {
  int64_t rows = 0;
  int width = kStandardWidth;  // floats in a value
  Keys keys = Keys::kRandom;

  int64_t value_bytes() const { return int64_t{width} * 4; }
  DType key_dtype() const;
  // These two are for int64 keys.
  int64_t row_bytes() const { return 8 + value_bytes(); }
  int64_t live_bytes() const { return rows * row_bytes(); }
};

int64_t IntegerKey(Keys keys, int64_t row);
std::string StringKey(int64_t row);
// Floats that do not compress. Tables start at version 0.
void FillValue(int64_t row, uint32_t version, std::span<float> value);
// The rows by their keys as unsigned numbers, for the peers' bulk paths.
std::vector<int64_t> RowsInKeyOrder(const Dataset& data);

enum class Draw { kUniform, kZipf, kHalfAbsent };
std::string_view DrawName(Draw draw);

// Row numbers at random. Each sampler of a process has a stream of its own, so
// that no contender finds the caches warmed by another.
class Sampler {
 public:
  Sampler(int64_t rows, Draw draw);
  std::vector<int64_t> Take(int64_t count);

 private:
  uint64_t NextBits();
  int64_t NextZipf();

  int64_t rows_;
  Draw draw_;
  uint64_t state_;
  double zipf_first_;
  double zipf_last_;
};

// Rows first to first + count - 1.
std::vector<int64_t> Consecutive(int64_t first, int64_t count);

// The arguments of one call, in buffers that are reused.
class Batch {
 public:
  explicit Batch(const Dataset& data);

  // Sets the keys, and sizes the values for Find to fill.
  void SetRows(std::span<const int64_t> rows);
  // Sets the keys and the values.
  void SetRows(std::span<const int64_t> rows, uint32_t version);
  // Throws unless the values are those of the rows, or zeros for absent ones.
  // `versions` has one entry for each row of the table; empty means all 0.
  void CheckAnswers(std::string_view who,
                    std::span<const uint32_t> versions = {}) const;

  const Array& keys() const { return keys_; }
  std::span<float> values() { return values_; }

 private:
  Dataset data_;
  std::vector<int64_t> rows_;
  Array keys_;
  std::vector<float> values_;
};

// A digest of values that adds up the same in any order, for checking scans.
uint64_t SumWords(const void* values, size_t bytes);
uint64_t SumOfTable(const Dataset& data);

}  // namespace stowtable::bench
