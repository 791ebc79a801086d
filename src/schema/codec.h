// Between users' elements and the byte strings that rows are made of.
//
//   integer key      big-endian with any sign bit flipped, to sort as bytes
//   numeric value    as in memory
//   one string       its own bytes
//   several strings  each with 00 written as 00 FF, then ended by 00 01, which
//                    sorts element by element

#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/status.h"
#include "schema/column.h"
#include "schema/key_dtype.h"
#include "stowtable/options.h"
#include "stowtable/types.h"

namespace stowtable {

// Encoded keys or values, which may point into the elements they came from. One
// key needs no allocation.
class Encoded {
 public:
  Encoded() = default;
  Encoded(const Encoded&) = delete;
  Encoded& operator=(const Encoded&) = delete;

  const Column& column() const { return column_; }

 private:
  friend class Codec;
  Column column_;
  std::string heap_;
  char small_[64];  // NOLINT(*-member-init): written before it is read
  absl::InlinedVector<uint32_t, 2> offsets_;
};

// The conversions for one table's type. Immutable.
class Codec {
 public:
  // `options` must have passed CheckDefinition.
  explicit Codec(const TableOptions& options);

  const Layout& layout() const { return layout_; }
  size_t value_elements() const { return value_.elements; }

  // These give INVALID_ARGUMENT for a wrong dtype or size, or past a limit.

  // How many keys `keys` holds, and with `values`, that there are as many.
  StatusOr<size_t> CountRows(Elements keys) const;
  StatusOr<size_t> CountRows(Elements keys, Elements values) const;
  Status EncodeKeys(Elements keys, Encoded& out) const;
  Status EncodeValues(Elements values, size_t rows, Encoded& out) const;

  // All of the public Find but the lookup itself.
  using Lookup = absl::FunctionRef<Status(const Column&, const Answers&)>;
  Status Find(Elements keys, Elements default_value, MutableElements out,
              std::span<uint8_t> found, Lookup lookup) const;
  Status Contains(Elements keys, std::span<uint8_t> found, Lookup lookup) const;

  // Whether these are one scalar key, and room for one value of numbers. Such a
  // call needs no other check.
  bool IsOneKey(Elements keys) const {
    return keys.size() == 1 && keys.dtype() == key_.dtype && key_.elements == 1;
  }
  bool IsOneValue(DType dtype, size_t size) const {
    return dtype == value_.dtype && dtype != DType::kString &&
           size == value_.elements;
  }
  // Encodes the key that IsOneKey has passed, perhaps into `word`. A string
  // that is too long comes back as it is.
  static std::string_view EncodeOneKey(Elements key, uint64_t& word) {
    if (key.dtype() == DType::kString) return key.string(0);
    return WithIntegerKey(key.dtype(), [&]<typename Key>(Key) {
      word = EncodeWord(Load<Key>(key.data()));
      return std::string_view(reinterpret_cast<const char*>(&word),
                              sizeof(Key));
    });
  }
  // The word whose first bytes are the encoded key, and the rest zeros.
  template <std::integral Key>
  static uint64_t EncodeWord(Key key) {
    return SwapBytes(static_cast<std::make_unsigned_t<Key>>(key)) ^
           (std::is_signed_v<Key> ? 0x80 : 0);
  }
  template <std::integral Key>
  static Key DecodeWord(uint64_t word) {
    word ^= std::is_signed_v<Key> ? 0x80 : 0;
    return static_cast<Key>(
        SwapBytes(static_cast<std::make_unsigned_t<Key>>(word)));
  }
  // Gives the default to each key that was not found.
  void FillDefaults(std::span<const uint8_t> found, Elements default_value,
                    MutableElements out) const;

  // These replace `out`, and give DATA_LOSS for bytes that no encoding makes.
  Status DecodeKeys(const Column& keys, Array& out) const;
  Status DecodeValues(const Column& values, Array& out) const;

  // An encoded key, for a message.
  std::string DescribeKey(std::string_view key) const;

 private:
  // One key or one value.
  struct Item {
    const char* what;
    DType dtype;
    size_t elements;
    size_t max_bytes;
  };

  static uint32_t SwapBytes(uint32_t word) { return __builtin_bswap32(word); }
  static uint64_t SwapBytes(uint64_t word) { return __builtin_bswap64(word); }
  static Status CheckDType(const Item& item, DType given, size_t size);
  static Status EncodeStrings(const Item& item, Elements strings, size_t rows,
                              Encoded& out);
  static Status DecodeStrings(const Item& item, const Column& column,
                              Array& out);
  Status CheckFind(size_t rows, Elements default_value,
                   MutableElements out) const;
  Status FindStrings(const Column& keys, uint8_t* found, std::string* out,
                     Lookup lookup) const;

  Layout layout_;
  Item key_;
  Item value_;
};

}  // namespace stowtable
