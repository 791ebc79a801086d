#include "formats/element.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace stowtable::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

// Holds every real element exactly, so that conversions round once.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

template <typename T>
constexpr bool kIsHalf =
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Calls `body` with a zero of the C++ type of a real dtype. Bools are bytes.
template <typename Body>
auto WithType(DType dtype, Body&& body) {
  // clang-format off
  switch (dtype) {
    case DType::kInt8: return body(int8_t{});
    case DType::kInt16: return body(int16_t{});
    case DType::kInt32: return body(int32_t{});
    case DType::kInt64: return body(int64_t{});
    case DType::kUint16: return body(uint16_t{});
    case DType::kUint32: return body(uint32_t{});
    case DType::kUint64: return body(uint64_t{});
    case DType::kFloat16: return body(Float16{});
    case DType::kBFloat16: return body(BFloat16{});
    case DType::kFloat32: return body(float{});
    case DType::kFloat64: return body(double{});
    default: return body(uint8_t{});
  }
  // clang-format on
}

DType PartOf(DType complex) {
  return complex == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// elements[i] as a built-in number.
template <typename T>
auto NumberAt(Elements elements, size_t i) {
  T value;
  std::memcpy(&value, static_cast<const char*>(elements.data()) + i * sizeof(T),
              sizeof(T));
  if constexpr (kIsHalf<T>) {
    return value.ToFloat();
  } else {
    return value;
  }
}

// A float rounded towards whichever neighbour is odd. Rounding that again, to
// 16 bits, gives what rounding once would have.
float RoundToOdd(Wide value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || nearest == value ||
      std::bit_cast<uint32_t>(nearest) % 2 == 1) {
    return nearest;
  }
  return std::nextafter(nearest, value > nearest ? HUGE_VALF : -HUGE_VALF);
}

// False if the dtype cannot hold the value.
bool StoreNumber(Wide value, MutableElements out, size_t i) {
  if (out.dtype() == DType::kBool && value > 1) return false;
  return WithType(out.dtype(), [&]<typename T>(T) {
    T& slot = static_cast<T*>(out.data())[i];
    if constexpr (kIsHalf<T>) {
      slot = T::FromFloat(RoundToOdd(value));
      return std::isinf(slot.ToFloat()) == std::isinf(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      slot = static_cast<T>(value);
      return std::isinf(slot) == std::isinf(value);
    } else {
      if (!(value >= std::numeric_limits<T>::min() &&
            value <= std::numeric_limits<T>::max())) {
        return false;
      }
      slot = static_cast<T>(value);
      return slot == value;
    }
  });
}

// from_chars takes no plus sign.
std::string_view WithoutPlus(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

// An overflow gives an infinity and an underflow zero, as with strtod.
template <typename T>
std::optional<T> ReadFloat(std::string_view text) {
  text = WithoutPlus(text);
  T value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return value;
}

template <typename T>
std::optional<T> ReadInteger(std::string_view text) {
  T value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

absl::Status DoesNotFit(std::string_view text, DType dtype) {
  return Invalid("{} does not fit in {}", Quoted(text), DTypeName(dtype));
}

absl::Status ParseFloat(std::string_view text, bool allow_nan,
                        MutableElements out, size_t i) {
  std::optional<double> value;
  if (out.dtype() == DType::kFloat32) {
    value = ReadFloat<float>(text);
  } else {
    value = ReadFloat<double>(text);
  }
  if (!value) return Invalid("{} is not a number", Quoted(text));
  if (std::isnan(*value) && !allow_nan) {
    return Invalid("{} is NaN; pass --allow-nan to keep it", Quoted(text));
  }
  const bool overflow =
      std::isinf(*value) && text.find_first_of("iI") == std::string_view::npos;
  if (overflow || !StoreNumber(*value, out, i)) {
    return DoesNotFit(text, out.dtype());
  }
  return absl::OkStatus();
}

absl::Status ParseInteger(std::string_view text, MutableElements out,
                          size_t i) {
  // "5.0" is whole. An exponent is not taken: it is how spreadsheets cut ids.
  std::string_view digits = text;
  if (const size_t last = text.find_last_not_of('0');
      last != std::string_view::npos && text[last] == '.') {
    digits = text.substr(0, last);
  }
  if (!IsIntegerText(digits)) {
    return Invalid("{} is not an integer", Quoted(text));
  }
  std::optional<Wide> value;
  if (digits.starts_with('-')) {
    value = ReadInteger<int64_t>(digits);
  } else {
    value = ReadInteger<uint64_t>(WithoutPlus(digits));
  }
  if (value && StoreNumber(*value, out, i)) return absl::OkStatus();
  return DoesNotFit(text, out.dtype());
}

absl::Status ParseBool(std::string_view text, MutableElements out, size_t i) {
  const std::string word = absl::AsciiStrToLower(std::string(text));
  const bool value = word == "true" || word == "1";
  if (!value && word != "false" && word != "0") {
    return Invalid("{} is not true or false", Quoted(text));
  }
  static_cast<uint8_t*>(out.data())[i] = value ? 1 : 0;
  return absl::OkStatus();
}

template <typename T>
void AppendNumber(T value, std::string& out) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) {
      out += "nan";
      return;
    }
  }
  if constexpr (std::is_same_v<T, float>) {
    // Most readers go by way of a double. This is the one float whose shortest
    // digits then round to its neighbour.
    if (std::abs(value) == 7.038531e-26F) {
      out += value < 0 ? "-7.0385307e-26" : "7.0385307e-26";
      return;
    }
  }
  std::array<char, 32> room;
  const std::string_view text(
      room.data(),
      std::to_chars(room.data(), room.data() + room.size(), value).ptr);
  out += text;
  if (std::is_floating_point_v<T> && IsIntegerText(text)) out += ".0";
}

}  // namespace

bool IsInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kUint64;
}

bool IsFloat(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat64;
}

bool IsComplex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

Elements AsReal(Elements elements) {
  if (!IsComplex(elements.dtype())) return elements;
  return {PartOf(elements.dtype()), elements.data(), 2 * elements.size()};
}

MutableElements AsReal(MutableElements elements) {
  if (!IsComplex(elements.dtype())) return elements;
  return {PartOf(elements.dtype()), elements.data(), 2 * elements.size()};
}

std::string_view BytesOf(Elements elements) {
  return {static_cast<const char*>(elements.data()),
          elements.size() * DTypeSize(elements.dtype())};
}

size_t SizeInBytes(Elements elements) {
  if (elements.dtype() != DType::kString) return BytesOf(elements).size();
  size_t bytes = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    bytes += elements.string(i).size();
  }
  return bytes;
}

void SwapByteOrder(std::string& bytes, size_t width) {
  for (size_t at = 0; at < bytes.size(); at += width) {
    std::reverse(&bytes[at], &bytes[at] + width);
  }
}

bool IsNumber(std::string_view text) {
  return ReadFloat<double>(text).has_value();
}

bool IsIntegerText(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
}

std::optional<int64_t> PlainInteger(std::string_view text) {
  if (text.starts_with("-0") || (text.starts_with('0') && text.size() > 1)) {
    return std::nullopt;
  }
  return ReadInteger<int64_t>(text);
}

std::string_view TrimSpaces(std::string_view text) {
  const auto rest = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {rest.data(), rest.size()};
}

bool IsEllipsis(std::string_view text) {
  return text.ends_with("...") || text.ends_with("\xe2\x80\xa6");
}

absl::Status Abbreviated() {
  return Invalid(
      "the array was abbreviated when it was printed: \"...\" stands for "
      "numbers that are missing; save it again in full");
}

absl::Status ParseElement(std::string_view text, bool allow_nan,
                          MutableElements out, size_t i) {
  if (out.dtype() == DType::kString) {
    static_cast<std::string*>(out.data())[i] = text;
    return absl::OkStatus();
  }
  if (text.empty()) return Invalid("a value is missing");
  if (IsEllipsis(text)) return Abbreviated();
  if (out.dtype() == DType::kBool) return ParseBool(text, out, i);
  if (IsInteger(out.dtype())) return ParseInteger(text, out, i);
  return ParseFloat(text, allow_nan, out, i);
}

bool ParseSpacedFloats(std::string_view text, std::span<float> out) {
  const char* at = text.data();
  const char* const end = at + text.size();
  for (float& value : out) {
    if (at == end || *at != ' ') return false;
    const auto [stop, error] = fast_float::from_chars(at + 1, end, value);
    if (error != std::errc() || !std::isfinite(value)) return false;
    at = stop;
  }
  return at == end;
}

void AppendElement(Elements elements, size_t i, std::string& out) {
  if (elements.dtype() == DType::kString) {
    out += elements.string(i);
  } else if (elements.dtype() == DType::kBool) {
    out += NumberAt<uint8_t>(elements, i) != 0 ? "true" : "false";
  } else {
    WithType(elements.dtype(), [&]<typename T>(T) {
      AppendNumber(NumberAt<T>(elements, i), out);
    });
  }
}

absl::Status Convert(Elements from, MutableElements to) {
  if (to.dtype() == DType::kString || from.dtype() == DType::kString ||
      IsComplex(from.dtype()) != IsComplex(to.dtype())) {
    return Invalid("{} values cannot become {}", DTypeName(from.dtype()),
                   DTypeName(to.dtype()));
  }
  // Bools go the long way, which checks that they are 0 or 1.
  if (from.dtype() == to.dtype() && to.dtype() != DType::kBool) {
    const std::string_view bytes = BytesOf(from);
    std::copy(bytes.begin(), bytes.end(), static_cast<char*>(to.data()));
    return absl::OkStatus();
  }
  from = AsReal(from);
  to = AsReal(to);
  return WithType(from.dtype(), [&]<typename T>(T) {
    for (size_t i = 0; i < from.size(); ++i) {
      const auto value = NumberAt<T>(from, i);
      if (StoreNumber(value, to, i)) continue;
      std::string text;
      AppendNumber(value, text);
      return DoesNotFit(text, to.dtype());
    }
    return absl::OkStatus();
  });
}

}  // namespace stowtable::formats
