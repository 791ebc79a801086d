// Plain objects as the bytes that are stored, and back.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/escaping.h"

namespace stowtable {

static_assert(std::endian::native == std::endian::little,
              "stored numbers are little-endian and are read in place");

// Only for types whose bytes are their whole value, with no padding.
template <typename T>
requires std::has_unique_object_representations_v<T> std::string_view BytesOf(
    const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

// The bytes of the items of a vector or a span.
template <typename Items>
std::string_view BytesOfItems(const Items& items) {
  return {reinterpret_cast<const char*>(items.data()),
          items.size() * sizeof items[0]};
}

// Copies a T out of bytes that need not be aligned.
template <typename T>
T Load(const void* bytes) {
  T object;
  std::memcpy(static_cast<void*>(&object), bytes, sizeof object);
  return object;
}

// The first eight bytes, with zeros for any that are missing.
inline uint64_t LoadHead(std::string_view bytes) {
  const size_t size = bytes.size();
  if (size >= sizeof(uint64_t)) return Load<uint64_t>(bytes.data());
  if (size >= sizeof(uint32_t)) {
    // Two loads that may overlap.
    const size_t rest = size - sizeof(uint32_t);
    return Load<uint32_t>(bytes.data()) |
           uint64_t{Load<uint32_t>(bytes.data() + rest)} << (8 * rest);
  }
  uint64_t head = 0;
  for (size_t i = 0; i < size; ++i)
    head |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return head;
}

// The head as a number that sorts as the bytes do.
inline uint64_t SortPrefix(std::string_view bytes) {
  return __builtin_bswap64(LoadHead(bytes));
}

// As a.compare(b), for two whose prefixes are known to be equal.
inline int CompareAfterPrefix(std::string_view a, std::string_view b) {
  if (a.size() > sizeof(uint64_t) && b.size() > sizeof(uint64_t))
    return a.substr(sizeof(uint64_t)).compare(b.substr(sizeof(uint64_t)));
  return (a.size() > b.size() ? 1 : 0) - (a.size() < b.size() ? 1 : 0);
}

// As a < b, but most keys need no call to memcmp.
inline bool KeyLess(std::string_view a, std::string_view b) {
  const uint64_t first = SortPrefix(a);
  const uint64_t second = SortPrefix(b);
  return first != second ? first < second : CompareAfterPrefix(a, b) < 0;
}

inline size_t CommonPrefixSize(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

inline std::string ToHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

}  // namespace stowtable
