// A block of binary numbers whose first dimension counts rows: the part that
// npy, safetensors and raw arrays share.

#pragma once

#include <cstdint>
#include <functional>

#include "formats/readers.h"
#include "formats/writers.h"

namespace stowtable::formats {

struct Matrix {
  DType dtype{};
  Shape shape = {};
  bool big_endian = false;
  // The first index varies fastest, as in Fortran.
  bool column_major = false;
};

// INVALID_ARGUMENT if it has no rows to speak of, or is past the limits.
absl::StatusOr<uint64_t> MatrixBytes(const Matrix& matrix);

struct MatrixKeys {
  DType dtype;
  // As KeyList's Next and Add.
  std::function<absl::StatusOr<bool>()> next;
  std::function<absl::Status(int64_t row)> add;
};

// Reads the matrix that comes next in the input, leaving the input after it.
absl::Status ReadMatrix(Reading& job, const Matrix& matrix,
                        const MatrixKeys& keys);
// With the job's list of keys.
absl::Status ReadMatrix(Reading& job, const Matrix& matrix);
// INVALID_ARGUMENT if the input ends first.
absl::Status SkipData(Input& input, uint64_t bytes);
// INVALID_ARGUMENT unless the input has ended.
absl::Status ExpectEnd(Input& input);

// The table's shape, rows first.
Shape MatrixShape(const Writing& job);
// Writes `header`, the values as `dtype`, and the keys to their own file. With
// no such file, they must be the row numbers.
absl::Status WriteMatrix(Writing& job, std::string_view header, DType dtype);

}  // namespace stowtable::formats
