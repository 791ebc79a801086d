#include "formats/matrix.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"
#include "formats/element.h"

namespace stowtable::formats {
namespace {

// Rows turned at a time from column-major order. Each column costs one read.
constexpr size_t kTransposeBytes = size_t{16} << 20;

Shape RowShape(const Matrix& matrix) {
  return {matrix.shape.begin() + 1, matrix.shape.end()};
}

absl::Status EndsEarly(uint64_t missing_bytes) {
  return Invalid("the file ends {} bytes short of its data", missing_bytes);
}

// Gives the rows of a column-major matrix, which takes reading out of order.
class Transposer {
 public:
  explicit Transposer(const Matrix& matrix)
      : rows_(matrix.shape[0]),
        row_shape_(RowShape(matrix)),
        width_(ElementCount(row_shape_)),
        size_(DTypeSize(matrix.dtype)) {}

  absl::Status Open(Input& input, uint64_t bytes) {
    ASSIGN_OR_RETURN(data_, input.TakeStretch(bytes));
    source_ = input.is_plain_file() ? input.source().get() : nullptr;
    return data_.size == bytes ? absl::OkStatus()
                               : EndsEarly(bytes - data_.size);
  }

  // Rows must be asked for in order.
  absl::StatusOr<std::string_view> Row(uint64_t row) {
    if (row == block_end_) RETURN_IF_ERROR(LoadBlock());
    const size_t row_bytes = width_ * size_;
    return std::string_view(block_).substr((row - block_begin_) * row_bytes,
                                           row_bytes);
  }

 private:
  // Where the file's nth column goes in a row: its indexes, reversed.
  size_t PlaceOfColumn(size_t column) const {
    size_t place = 0;
    for (const int64_t dimension : row_shape_) {
      place = place * dimension + column % dimension;
      column /= dimension;
    }
    return place;
  }

  absl::Status LoadBlock() {
    const size_t count = std::clamp<uint64_t>(
        kTransposeBytes / (width_ * size_), 1, rows_ - block_end_);
    block_begin_ = std::exchange(block_end_, block_end_ + count);
    block_.resize(count * width_ * size_);
    std::string part(count * size_, '\0');
    for (size_t column = 0; column < width_; ++column) {
      const uint64_t at = data_.start + (column * rows_ + block_begin_) * size_;
      RETURN_IF_ERROR(data_.file->ReadAt(at, part.data(), part.size()));
      const size_t place = PlaceOfColumn(column);
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(&block_[(i * width_ + place) * size_], &part[i * size_],
                    size_);
      }
    }
    return source_ != nullptr ? source_->Report(block_.size())
                              : absl::OkStatus();
  }

  const uint64_t rows_;
  const Shape row_shape_;
  const size_t width_;
  const size_t size_;
  Stretch data_;
  Source* source_ =
      nullptr;  // unless its bytes were counted as they were copied
  std::string block_;
  uint64_t block_begin_ = 0;
  uint64_t block_end_ = 0;
};

absl::Status StoreMatrixRow(const Matrix& matrix, std::string_view bytes,
                            MutableElements value) {
  std::string swapped;
  if (matrix.big_endian) {
    const size_t step =
        DTypeSize(matrix.dtype) / (IsComplex(matrix.dtype) ? 2 : 1);
    bytes = swapped.assign(bytes);
    SwapByteOrder(swapped, step);
  }
  return Convert({matrix.dtype, bytes.data(), value.size()}, value);
}

}  // namespace

absl::StatusOr<uint64_t> MatrixBytes(const Matrix& matrix) {
  if (matrix.shape.empty()) {
    return Invalid("it is a single number, and not rows");
  }
  const size_t width = ElementCount(RowShape(matrix));
  const size_t size = DTypeSize(matrix.dtype);
  if (matrix.shape.size() > kMaxRank + 1 || width > kMaxValueBytes / size) {
    return Invalid("its rows are past the limit of {} bytes or {} dimensions",
                   kMaxValueBytes, kMaxRank);
  }
  // Otherwise a header of a few bytes could ask for any number of rows.
  if (width == 0) return Invalid("its rows have no elements");
  if (matrix.shape[0] >= kPlacesPerFile ||
      std::cmp_greater(matrix.shape[0], INT64_MAX / (width * size))) {
    return Invalid("its {} rows are more than a file can hold",
                   matrix.shape[0]);
  }
  return matrix.shape[0] * width * size;
}

absl::Status ReadMatrix(Reading& job, const Matrix& matrix,
                        const MatrixKeys& keys) {
  ASSIGN_OR_RETURN(const uint64_t bytes, MatrixBytes(matrix));
  RETURN_IF_ERROR(job.sink.DeclareExactly({.key_dtype = keys.dtype,
                                           .value_dtype = matrix.dtype,
                                           .value_shape = RowShape(matrix)}));
  std::optional<Transposer> columns;
  if (matrix.column_major) {
    RETURN_IF_ERROR(columns.emplace(matrix).Open(job.input, bytes));
  }
  const int64_t rows = matrix.shape[0];
  const auto add_row = [&](int64_t row) {
    const size_t size = bytes / rows;
    const auto data = columns ? columns->Row(row) : job.input.Take(size);
    RETURN_IF_ERROR(data.status());
    if (data->size() < size) {
      return EndsEarly(bytes - row * size - data->size());
    }
    const absl::StatusOr<bool> keyed = keys.next();
    if (!keyed.ok() || !*keyed) return keyed.status();
    RETURN_IF_ERROR(StoreMatrixRow(matrix, *data, job.sink.value()));
    return keys.add(row + 1);
  };
  for (int64_t row = 0; row < rows; ++row) {
    if (const absl::Status status = add_row(row); !status.ok()) {
      return Blame(fmt::format("row {} of {}", row + 1, rows), status);
    }
  }
  return absl::OkStatus();
}

absl::Status ReadMatrix(Reading& job, const Matrix& matrix) {
  return ReadMatrix(
      job, matrix,
      {job.keys.dtype(), [&job] { return job.keys.Next(job.sink); },
       [&job](int64_t row) { return job.keys.Add(job.sink, row); }});
}

absl::Status SkipData(Input& input, uint64_t bytes) {
  ASSIGN_OR_RETURN(const uint64_t found, input.Skip(bytes));
  return found == bytes ? absl::OkStatus() : EndsEarly(bytes - found);
}

absl::Status ExpectEnd(Input& input) {
  ASSIGN_OR_RETURN(const std::string_view more, input.Peek(1));
  if (more.empty()) return absl::OkStatus();
  return Invalid("byte {}: more follows the data that the header describes",
                 input.offset());
}

Shape MatrixShape(const Writing& job) {
  Shape shape = job.table.value_shape;
  shape.insert(shape.begin(), job.cursor.rows());
  return shape;
}

absl::Status WriteMatrix(Writing& job, std::string_view header, DType dtype) {
  const size_t width = ElementCount(job.table.value_shape);
  if (width == 0) return job.Refuse("at least one number a row");
  RETURN_IF_ERROR(job.output.Write(header));
  Array numbers(dtype, width);
  int64_t row = 0;
  return job.ForEachRow([&](Elements key, Elements value) {
    if (job.keys != nullptr) {
      RETURN_IF_ERROR(WriteKeyLine(key, *job.keys));
    } else if (int64_t number = -1;
               key.dtype() == DType::kString ||
               !Convert(key, {DType::kInt64, &number, 1}).ok() ||
               number != row++) {
      return Invalid("it is not its row's number; pass --keys FILE");
    }
    RETURN_IF_ERROR(Convert(value, numbers));
    return job.output.Write(BytesOf(numbers));
  });
}

}  // namespace stowtable::formats
