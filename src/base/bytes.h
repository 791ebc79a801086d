// Plain objects as the bytes that are stored, and back.

#pragma once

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

// The first eight bytes, with zeros for any that are missing. Byte-swapped,
// they are a number that sorts as the bytes do.
inline uint64_t LoadHead(std::string_view bytes) {
  if (bytes.size() >= sizeof(uint64_t)) return Load<uint64_t>(bytes.data());
  uint64_t head = 0;
  bytes.copy(reinterpret_cast<char*>(&head), bytes.size());
  return head;
}

inline std::string ToHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

}  // namespace stowtable
