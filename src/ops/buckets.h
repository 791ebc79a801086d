// The sentinels and the memory layout of TensorFlow's dense table. Our tables
// need neither; they matter only for what TensorFlow gives and takes.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "stowtable/ops.h"

namespace stowtable::ops {

absl::Status CheckSentinels(const DenseAttrs& dense, DType key_dtype);
// The sentinels and the two settings.
absl::Status CheckDenseAttrs(const DenseAttrs& dense, DType key_dtype);

// The rest take sentinels that have been checked, and keys of their dtype.

absl::Status RefuseSentinels(Elements keys, const DenseAttrs& dense);

// TensorFlow's hash of one key.
uint64_t BucketHash(Elements key);

// FromBuckets on flat elements: `keys` holds whole keys, and `values` holds
// `value_width` elements for each. The results' shapes are [n] + K and [n, d].
absl::StatusOr<Entries> LiveBuckets(Elements keys, Elements values,
                                    size_t value_width,
                                    const DenseAttrs& dense);

}  // namespace stowtable::ops
