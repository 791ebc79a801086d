// The start of NumPy's .npy: a magic string, a version, the header's length,
// and a Python dictionary that describes the array.

#pragma once

#include <optional>
#include <string>

#include "formats/bytes/input.h"

namespace stowtable::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  // Leaves the input at the array.
  static absl::StatusOr<NpyHeader> Read(Input& input);
  // Nothing if NumPy lacks the dtype.
  static std::optional<std::string> For(DType dtype, const Shape& shape);

  // Of an array of numbers. `given` is what the user asks for.
  absl::StatusOr<DType> NumberDType(std::optional<DType> given) const;
  bool big_endian() const { return descr.starts_with('>'); }

  std::string descr;
  Shape shape;
  bool fortran_order = false;
};

}  // namespace stowtable::formats
