// Single elements: read from text, written as text, and changed in dtype.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "schema/definition.h"
#include "stowtable/types.h"

namespace stowtable::formats {

bool IsInteger(DType dtype);
// The four real floating-point types.
bool IsFloat(DType dtype);
bool IsComplex(DType dtype);

// The released tests of import and export know these two by these names.
using stowtable::ShapeText;
inline constexpr auto& CountOf = ElementCount;

// Complex numbers as twice as many real ones; anything else as it is.
Elements AsReal(Elements elements);
MutableElements AsReal(MutableElements elements);
// The memory of numbers.
std::string_view BytesOf(Elements elements);
// Of numbers, or of the text of strings.
size_t SizeInBytes(Elements elements);
// Changes the byte order of a run of numbers of `width` bytes each.
void SwapByteOrder(std::string& bytes, size_t width);

// Whether all of `text` is a decimal number, an infinity or a NaN.
bool IsNumber(std::string_view text);
// Whether it is digits, with or without a sign.
bool IsIntegerText(std::string_view text);
// The int64 that prints as exactly `text`: so not for "007", "+7" or "-0".
std::optional<int64_t> PlainInteger(std::string_view text);
std::string_view TrimSpaces(std::string_view text);
// Whether it is, or ends in, the dots that stand for what a printer left out.
bool IsEllipsis(std::string_view text);
absl::Status Abbreviated();

// Sets out[i], which is not complex. Floats round to nearest; a number that the
// dtype cannot hold is INVALID_ARGUMENT.
absl::Status ParseElement(std::string_view text, bool allow_nan,
                          MutableElements out, size_t i);
// The fast way through the usual row: true if `text` is exactly `out.size()`
// finite numbers with a space before each. If false, go element by element.
bool ParseSpacedFloats(std::string_view text, std::span<float> out);

// Text that ParseElement turns back into elements[i], which is not complex.
// Floats get the fewest digits that do so, and never look like integers.
void AppendElement(Elements elements, size_t i, std::string& out);

// Copies numbers into as many of another dtype, by ParseElement's rules. `from`
// need not be aligned.
absl::Status Convert(Elements from, MutableElements to);

}  // namespace stowtable::formats
