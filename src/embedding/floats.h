// Loops over floats, in forms that compilers vectorize.

#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>

namespace stowtable::embedding {

// Room for floats, which unlike a vector's is not zeroed.
class Floats {
 public:
  explicit Floats(size_t size)
      : data_(std::make_unique_for_overwrite<float[]>(size)), size_(size) {}
  std::span<float> span() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<float[]> data_;
  size_t size_;
};

inline bool AllFinite(std::span<const float> values) {
  // Only an exponent of all ones carries into the sign.
  uint32_t carries = 0;
  for (const float value : values)
    carries |= (std::bit_cast<uint32_t>(value) & 0x7f800000) + 0x00800000;
  return carries >> 31 == 0;
}

// The index of the first value that is not finite, or else their number.
inline size_t FirstNotFinite(std::span<const float> values) {
  if (AllFinite(values)) return values.size();
  size_t i = 0;
  while (i < values.size() && AllFinite(values.subspan(i, 1))) ++i;
  return i;
}

inline void SetScaled(float factor, const float* from, std::span<float> to) {
  for (size_t i = 0; i < to.size(); ++i) to[i] = factor * from[i];
}

inline void AddScaled(float factor, const float* from, std::span<float> to) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

}  // namespace stowtable::embedding
