#include "stowtable/types.h"

#include <fp16.h>

#include <array>
#include <bit>
#include <cmath>

#include "base/status.h"

namespace stowtable {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
};

// Indexed by the enum's number.
constexpr std::array<DTypeFacts, 17> kDTypeFacts = {{
    {"", 0},
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"string", 0},
}};

const DTypeFacts& FactsOf(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return kDTypeFacts[number < kDTypeFacts.size() ? number : 0];
}

}  // namespace

std::string_view DTypeName(DType dtype) { return FactsOf(dtype).name; }

size_t DTypeSize(DType dtype) { return FactsOf(dtype).size; }

std::optional<DType> ParseDType(std::string_view name) {
  for (size_t number = 1; number < kDTypeFacts.size(); ++number) {
    if (kDTypeFacts[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

Float16 Float16::FromFloat(float value) {
  return {fp16_ieee_from_fp32_value(value)};
}

float Float16::ToFloat() const { return fp16_ieee_to_fp32_value(bits); }

BFloat16 BFloat16::FromFloat(float value) {
  const auto word = std::bit_cast<uint32_t>(value);
  // Rounding could carry a NaN's payload away and leave an infinity.
  if (std::isnan(value)) return {static_cast<uint16_t>(word >> 16 | 0x40)};
  return {static_cast<uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16)};
}

float BFloat16::ToFloat() const {
  return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
}

Elements Elements::Slice(size_t first, size_t count) const {
  size_t step = DTypeSize(dtype_);
  if (dtype_ == DType::kString) {
    step = std_strings_ ? sizeof(std::string) : sizeof(std::string_view);
  }
  Elements slice = *this;
  slice.data_ = static_cast<const char*>(data_) + first * step;
  slice.size_ = count;
  return slice;
}

Status internal::CannotReadAs(DType dtype, DType wanted) {
  return Invalid("an array of {} cannot be read as {}", DTypeName(dtype),
                 wanted == DType{} ? "that type" : DTypeName(wanted));
}

Array::Array(DType dtype, size_t size) : dtype_(dtype) { Resize(size); }

Array::Array(Elements elements) : dtype_(elements.dtype()) { Append(elements); }

size_t Array::size() const {
  return bytes_.empty() ? strings_.size() : bytes_.size() / DTypeSize(dtype_);
}

void Array::Resize(size_t size) {
  if (dtype_ == DType::kString) {
    strings_.resize(size);
  } else {
    bytes_.resize(size * DTypeSize(dtype_));
  }
}

void Array::Append(Elements elements) {
  if (dtype_ == DType::kString) {
    for (size_t i = 0; i < elements.size(); ++i) {
      strings_.emplace_back(elements.string(i));
    }
  } else {
    const auto* first = static_cast<const char*>(elements.data());
    bytes_.insert(bytes_.end(), first,
                  first + elements.size() * DTypeSize(dtype_));
  }
}

const void* Array::data() const {
  if (dtype_ == DType::kString) return strings_.data();
  return bytes_.data();
}

void* Array::data() {
  if (dtype_ == DType::kString) return strings_.data();
  return bytes_.data();
}

Array::operator Elements() const {
  if (dtype_ == DType::kString) return strings_;
  return {dtype_, bytes_.data(), size()};
}

}  // namespace stowtable
