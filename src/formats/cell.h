// One cell or field read as a key or as a vector, in any format.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stowtable/types.h"

namespace stowtable::formats {

// The id that a float such as "17.0" stands for, if it has lost no digits.
std::optional<int64_t> IdOfFloat(std::string_view text);
// Whether it is a long id as a spreadsheet shows and saves one: 7.31209E+17.
bool IsRoundedId(std::string_view text);
absl::Status RoundedId(std::string_view text);

// Sets out[i], where an integer must be plain, or one that IdOfFloat knows.
absl::Status ParseKeyElement(std::string_view text, MutableElements out,
                             size_t i);
// The same rules for keys that a binary file holds as numbers or strings.
absl::Status ConvertKey(Elements from, MutableElements to);
// The dtype for keys that a file holds as `dtype`. Floats need it `given`.
absl::StatusOr<DType> KeyDTypeFor(DType dtype, std::optional<DType> given);

// Numbers in one cell, as Python, NumPy, PyTorch, R or PostgreSQL prints them:
// [1, 2], [[1. 2.] [3. 4.]], {1,2}, c(1, 2) or [np.float32(1.0)].
struct PrintedVector {
  // Whether `text` opens as one does, with a number for its first element.
  static bool Opens(std::string_view text);
  // The numbers are views of `text`, and not yet checked.
  absl::Status Parse(std::string_view text);

  std::vector<std::string_view> numbers;
  Shape shape;
};

}  // namespace stowtable::formats
