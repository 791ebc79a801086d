// The dtypes that a key may have.

#pragma once

#include <cstdint>

#include "base/status.h"
#include "stowtable/types.h"

namespace stowtable {

inline Status CheckKeyDType(DType dtype) {
  if (dtype == DType::kInt32 || dtype == DType::kInt64 ||
      dtype == DType::kUint64 || dtype == DType::kString) {
    return OkStatus();
  }
  return Invalid("keys must be int32, int64, uint64 or string, not {}",
                 Quoted(DTypeName(dtype)));
}

// Calls `use` with a zero of the C++ type of a key dtype other than kString.
template <typename Use>
auto WithIntegerKey(DType dtype, Use use) {
  if (dtype == DType::kInt64) return use(int64_t{});
  if (dtype == DType::kUint64) return use(uint64_t{});
  return use(int32_t{});
}

// Release 1 takes a definition with such keys for damage, and then passes over
// its snapshot or recovers its store without it. So a file that holds one must
// say first that it needs a newer release.
inline bool IsNewKeyDType(DType dtype) { return dtype == DType::kUint64; }

}  // namespace stowtable
