// Element types, and the flat arrays in which keys and values travel.
//
// Every fallible call in the library returns absl::Status or absl::StatusOr.
// Each code has one meaning throughout:
//
//   INVALID_ARGUMENT     bad input, or input past a limit; nothing changed
//   NOT_FOUND            no such store, file or table, or the table was dropped
//   ALREADY_EXISTS       the store, file or table had to be new
//   FAILED_PRECONDITION  closed, read-only, used after fork(), not permitted,
//                        or writes have stopped, as after an UNKNOWN
//   UNAVAILABLE          the store is open elsewhere, or I/O failed in a way
//                        that changed no table
//   RESOURCE_EXHAUSTED   out of memory or disk; no table changed
//   DEADLINE_EXCEEDED    a write was held back that long; nothing changed
//   CANCELLED            a Progress callback said stop; nothing changed
//   DATA_LOSS            stored bytes are damaged or missing
//   UNIMPLEMENTED        the file comes from a newer release, or is of a format
//                        that this build lacks
//   UNKNOWN              the disk failed, or memory ran out, during a change,
//                        which may or may not be there, whole in either case

#ifndef STOWTABLE_TYPES_H_
#define STOWTABLE_TYPES_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"

namespace stowtable {

inline constexpr size_t kMaxKeyBytes = size_t{1} << 20;
inline constexpr size_t kMaxValueBytes = size_t{256} << 20;
// Keys and values of one write. Replace and Loader have no such limit.
inline constexpr size_t kMaxBatchBytes = size_t{1} << 30;
inline constexpr size_t kMaxRank = 32;
inline constexpr size_t kMaxNameBytes = size_t{64} << 10;
inline constexpr size_t kMaxAttributeBytes = size_t{4} << 20;

// The numbers are stored in files. Keys are kInt32, kInt64, kUint64 or kString.
enum class DType : uint8_t {
  kBool = 1,
  kInt8 = 2,
  kInt16 = 3,
  kInt32 = 4,
  kInt64 = 5,
  kUint8 = 6,
  kUint16 = 7,
  kUint32 = 8,
  kUint64 = 9,
  kFloat16 = 10,
  kBFloat16 = 11,
  kFloat32 = 12,
  kFloat64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kString = 16,
};

// "int64", "bfloat16", "string" and so on; empty for a number that is no DType.
std::string_view DTypeName(DType dtype);
std::optional<DType> ParseDType(std::string_view name);
// Bytes in one element; 0 for kString.
size_t DTypeSize(DType dtype);

// The dimensions of one key or one value. Empty means a scalar.
using Shape = std::vector<int64_t>;

// 16-bit floats. FromFloat rounds to nearest, ties to even.
struct Float16 {
  uint16_t bits = 0;
  static Float16 FromFloat(float value);
  float ToFloat() const;
};
struct BFloat16 {
  uint16_t bits = 0;
  static BFloat16 FromFloat(float value);
  float ToFloat() const;
};

// The DType of a C++ type; DType{} if it has none.
template <typename T>
inline constexpr DType kDTypeOf{};
// clang-format off
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUint8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUint16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUint32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUint64;
template <> inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <> inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;
template <> inline constexpr DType kDTypeOf<std::string> = DType::kString;
template <> inline constexpr DType kDTypeOf<std::string_view> = DType::kString;
// clang-format on

namespace internal {
template <typename R>
concept ElementRange =
    std::ranges::contiguous_range<R> && kDTypeOf<std::ranges::range_value_t<R>>
!= DType{};

template <typename T>
bool ReadsAs(DType dtype) {
  if (kDTypeOf<T> == dtype) return !std::is_same_v<T, std::string_view>;
  if (sizeof(T) != DTypeSize(dtype)) return false;
  const bool has_bits = dtype <= DType::kBFloat16;
  return kDTypeOf<T> == DType{} ||
         (std::is_integral_v<T> && !std::is_same_v<T, bool> && has_bits);
}
absl::Status CannotReadAs(DType dtype, DType wanted);

// What a cache can say of a key.
enum class Presence : uint8_t { kAbsent, kPresent, kUnknown };
// The thread's slot among the readers of a cache. Table::Get reads it, since in
// the library's position-independent code that would cost a call.
extern constinit thread_local uint32_t reader_number;
}  // namespace internal

// Elements to read: the keys or values of a batch, flat and row-major. Like
// std::span it owns nothing. Bools are bytes of 0 or 1, so a table of bools
// also takes and fills uint8_t.
class Elements {
 public:
  Elements() = default;
  // For kString, `data` points at std::string_view objects.
  Elements(DType dtype, const void* data, size_t size)
      : data_(data), size_(size), dtype_(dtype) {}
  // From a vector, array or span of numbers, strings or string views.
  template <internal::ElementRange R>
  Elements(const R& range)  // NOLINT(google-explicit-constructor)
      : data_(std::ranges::data(range)),
        size_(std::ranges::size(range)),
        dtype_(kDTypeOf<std::ranges::range_value_t<R>>),
        std_strings_(
            std::is_same_v<std::ranges::range_value_t<R>, std::string>) {}

  DType dtype() const { return dtype_; }
  size_t size() const { return size_; }
  // The numbers. Strings are read through string().
  const void* data() const { return data_; }
  std::string_view string(size_t i) const {
    if (std_strings_) return static_cast<const std::string*>(data_)[i];
    return static_cast<const std::string_view*>(data_)[i];
  }
  // `count` elements from `first` on, which must all exist.
  Elements Slice(size_t first, size_t count) const;

 private:
  const void* data_ = nullptr;
  size_t size_ = 0;
  DType dtype_{};
  bool std_strings_ = false;
};

// Room for results. Owns nothing; strings written to it own their bytes.
class MutableElements {
 public:
  // For kString, `data` points at std::string objects.
  MutableElements(DType dtype, void* data, size_t size)
      : data_(data), size_(size), dtype_(dtype) {}
  template <internal::ElementRange R>
  requires(!std::is_same_v<std::ranges::range_value_t<R>, std::string_view>)
      MutableElements(R&& range)  // NOLINT(*-explicit-*,*-forwarding-*)
      : MutableElements(kDTypeOf<std::ranges::range_value_t<R>>,
                        std::ranges::data(range), std::ranges::size(range)) {}

  DType dtype() const { return dtype_; }
  size_t size() const { return size_; }
  void* data() const { return data_; }

 private:
  void* data_;
  size_t size_;
  DType dtype_;
};

// Elements that own their memory. As thread-safe as a std::vector.
class Array {
 public:
  Array() = default;
  // `size` zeros or empty strings.
  explicit Array(DType dtype, size_t size = 0);
  explicit Array(Elements elements);

  DType dtype() const { return dtype_; }
  size_t size() const;
  void Resize(size_t size);
  // `elements` must have this array's dtype and lie outside it.
  void Append(Elements elements);

  // T is the dtype's C++ type: std::string for kString, uint8_t for kBool.
  // Given the same size, an integer type also reads the bits of bools, integers
  // and 16-bit floats, and a type with no DType reads anything. For any other T
  // the span is empty.
  template <typename T>
  std::span<const T> as() const {
    if (!internal::ReadsAs<std::remove_cv_t<T>>(dtype_)) return {};
    return {static_cast<const T*>(data()), size()};
  }
  template <typename T>
  std::span<T> as() {
    if (!internal::ReadsAs<std::remove_cv_t<T>>(dtype_)) return {};
    return {static_cast<T*>(data()), size()};
  }
  // The same, but another T is INVALID_ARGUMENT.
  template <typename T>
  absl::StatusOr<std::span<const T>> checked_as() const {
    if (internal::ReadsAs<T>(dtype_)) return as<T>();
    return internal::CannotReadAs(dtype_, kDTypeOf<T>);
  }
  const void* data() const;
  void* data();

  // NOLINTBEGIN(google-explicit-constructor)
  operator Elements() const;
  operator MutableElements() { return {dtype_, data(), size()}; }
  // NOLINTEND(google-explicit-constructor)

  // Compares bits, so a NaN equals itself and -0.0 differs from 0.0.
  bool operator==(const Array&) const = default;

 private:
  DType dtype_{};
  std::vector<char> bytes_;
  std::vector<std::string> strings_;
};

// Called now and then during long work, on the caller's thread, with rows or
// bytes done and expected (0 if unknown). Returning false cancels the work. It
// must not write to the store that calls it, or close it.
using Progress = std::function<bool(int64_t done, int64_t total)>;

}  // namespace stowtable

#endif  // STOWTABLE_TYPES_H_
