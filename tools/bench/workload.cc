#include "bench/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace stowtable::bench {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
constexpr double kZipfExponent = 0.99;
// Above any row count, so that multiplying by it permutes the rows.
constexpr uint64_t kLargePrime = 2654435761;

// SplitMix64's finalizer: a bijection, so distinct rows get distinct keys.
uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// MurmurHash3's finalizer, which is a bijection of 32 bits.
int32_t Int32Key(int64_t row) {
  auto x = static_cast<uint32_t>(row);
  x = (x ^ (x >> 16)) * 0x85ebca6b;
  x = (x ^ (x >> 13)) * 0xc2b2ae35;
  return static_cast<int32_t>(x ^ (x >> 16));
}

std::string LongStringKey(int64_t row) {
  constexpr size_t kSharedBytes = 4000;
  return std::string(kSharedBytes, 'p') + StringKey(row);
}

// The area under rank^-exponent, up to a constant factor and term.
double ZipfArea(double rank) { return std::pow(rank, 1 - kZipfExponent); }

uint64_t NextStream() {
  static std::atomic<uint64_t> streams = 0;
  return Scramble(++streams);
}

}  // namespace

DType Dataset::key_dtype() const {
  if (keys == Keys::kStrings || keys == Keys::kLongStrings)
    return DType::kString;
  if (keys == Keys::kRandomUint64) return DType::kUint64;
  return keys == Keys::kRandomInt32 ? DType::kInt32 : DType::kInt64;
}

int64_t IntegerKey(Keys keys, int64_t row) {
  if (keys == Keys::kSequential) return row;
  if (keys == Keys::kStrided) return row << 32;
  return static_cast<int64_t>(Scramble(row));
}

std::string StringKey(int64_t row) {
  const uint64_t bits = Scramble(row);
  // The first eight digits alone are distinct.
  std::string key = fmt::format("{:08x}{:016x}",
                                static_cast<uint32_t>(row * kLargePrime), bits);
  return key.substr(0, 8 + bits % 17);
}

void FillValue(int64_t row, uint32_t version, std::span<float> value) {
  uint64_t bits = Scramble(row + (uint64_t{version} << 32)) | 1;
  for (float& element : value) {
    bits *= kGoldenRatio;
    element = static_cast<float>(static_cast<int32_t>(bits >> 32)) * 0x1p-31F;
  }
}

std::vector<int64_t> RowsInKeyOrder(const Dataset& data) {
  std::vector<std::pair<uint64_t, int64_t>> pairs(data.rows);
  for (int64_t row = 0; row < data.rows; ++row) {
    pairs[row] = {IntegerKey(data.keys, row), row};
  }
  std::sort(pairs.begin(), pairs.end());
  std::vector<int64_t> rows(data.rows);
  for (int64_t i = 0; i < data.rows; ++i) rows[i] = pairs[i].second;
  return rows;
}

std::string_view DrawName(Draw draw) {
  if (draw == Draw::kUniform) return "uniform";
  return draw == Draw::kZipf ? "Zipf" : "half absent";
}

Sampler::Sampler(int64_t rows, Draw draw)
    : rows_(rows),
      draw_(draw),
      state_(NextStream()),
      zipf_first_(ZipfArea(0.5)),
      zipf_last_(ZipfArea(static_cast<double>(rows) + 0.5)) {}

std::vector<int64_t> Sampler::Take(int64_t count) {
  const uint64_t range = draw_ == Draw::kHalfAbsent ? 2 * rows_ : rows_;
  std::vector<int64_t> rows(count);
  for (int64_t& row : rows) {
    row = draw_ == Draw::kZipf ? NextZipf()
                               : static_cast<int64_t>(NextBits() % range);
  }
  return rows;
}

uint64_t Sampler::NextBits() { return Scramble(state_ += kGoldenRatio); }

// Rejection-inversion, as abseil's Zipf needs an exponent above 1: invert the
// continuous curve, and keep as much of a rank's strip as that rank weighs.
int64_t Sampler::NextZipf() {
  // Past this rank a strip exceeds its weight by less than one part in 10^7.
  constexpr double kAlwaysAccepted = 1000;
  while (true) {
    const double area =
        std::lerp(zipf_first_, zipf_last_,
                  static_cast<double>(NextBits() >> 11) * 0x1p-53);
    const double rank = std::round(std::pow(area, 1 / (1 - kZipfExponent)));
    if (rank > kAlwaysAccepted ||
        ZipfArea(rank + 0.5) - area <=
            (1 - kZipfExponent) * std::pow(rank, -kZipfExponent)) {
      // Hot rows are scattered, so that they share no pages.
      return static_cast<int64_t>(static_cast<uint64_t>(rank) * kLargePrime %
                                  rows_);
    }
  }
}

std::vector<int64_t> Consecutive(int64_t first, int64_t count) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

Batch::Batch(const Dataset& data) : data_(data), keys_(data.key_dtype()) {}

void Batch::SetRows(std::span<const int64_t> rows) {
  rows_.assign(rows.begin(), rows.end());
  keys_.Resize(rows.size());
  values_.resize(rows.size() * data_.width);
  if (keys_.dtype() == DType::kString) {
    std::transform(rows.begin(), rows.end(), keys_.as<std::string>().begin(),
                   data_.keys == Keys::kStrings ? StringKey : LongStringKey);
  } else if (keys_.dtype() == DType::kInt32) {
    std::transform(rows.begin(), rows.end(), keys_.as<int32_t>().begin(),
                   Int32Key);
  } else {
    std::transform(rows.begin(), rows.end(), keys_.as<int64_t>().begin(),
                   [&](int64_t row) { return IntegerKey(data_.keys, row); });
  }
}

void Batch::SetRows(std::span<const int64_t> rows, uint32_t version) {
  SetRows(rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    FillValue(rows[i], version, values().subspan(i * data_.width, data_.width));
  }
}

void Batch::CheckAnswers(std::string_view who,
                         std::span<const uint32_t> versions) const {
  std::vector<float> expected(data_.width);
  for (size_t i = 0; i < rows_.size(); ++i) {
    const int64_t row = rows_[i];
    if (row < data_.rows) {
      FillValue(row, versions.empty() ? 0 : versions[row], expected);
    } else {
      std::fill(expected.begin(), expected.end(), 0.0F);
    }
    if (std::memcmp(expected.data(), &values_[i * data_.width],
                    data_.value_bytes()) != 0) {
      throw std::runtime_error(
          fmt::format("{} gave a wrong answer for row {}", who, row));
    }
  }
}

uint64_t SumWords(const void* values, size_t bytes) {
  uint64_t sum = 0;
  for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
    uint32_t word = 0;
    std::memcpy(&word, static_cast<const char*>(values) + at, sizeof(word));
    sum += word;
  }
  return sum;
}

uint64_t SumOfTable(const Dataset& data) {
  std::vector<float> value(data.width);
  uint64_t sum = 0;
  for (int64_t row = 0; row < data.rows; ++row) {
    FillValue(row, 0, value);
    sum += SumWords(value.data(), data.value_bytes());
  }
  return sum;
}

}  // namespace stowtable::bench
