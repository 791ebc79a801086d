#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/hash.h"
#include "stowtable/types.h"

namespace stowtable {

// The hash of element i of some keys. An int32 counts as the int64 of its
// value, and a uint64 as the int64 with its bits. Shards and initial values
// depend on it, so no release may change it.
inline uint64_t HashKeyElement(Elements keys, size_t i, uint64_t seed) {
  if (keys.dtype() == DType::kString) return Hash(keys.string(i), seed);
  const auto* bytes = static_cast<const char*>(keys.data());
  const int64_t wide = keys.dtype() == DType::kInt32
                           ? Load<int32_t>(bytes + i * sizeof(int32_t))
                           : Load<int64_t>(bytes + i * sizeof(int64_t));
  return Hash(BytesOf(wide), seed);
}

}  // namespace stowtable
