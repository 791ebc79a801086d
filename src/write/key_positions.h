#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/hash.h"

namespace stowtable::internal {

// Finds keys in a list that is kept elsewhere, which `key_at` reads. It holds
// only their positions, and is at most a quarter full, so a batch's fits the
// processor's cache and most searches compare no key.
class KeyPositions {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  KeyPositions() = default;
  // For up to `keys` of them.
  explicit KeyPositions(size_t keys)
      : slots_(std::bit_ceil(4 * keys + 1), kNone) {}

  // The key's position, or kNone.
  template <typename KeyAt>
  uint32_t Find(std::string_view key, KeyAt key_at) const {
    return slots_.empty() ? kNone : slots_[SlotOf(key, key_at)];
  }
  // The key's position, which is `position` if it had none.
  template <typename KeyAt>
  uint32_t Add(std::string_view key, size_t position, KeyAt key_at) {
    uint32_t& slot = slots_[SlotOf(key, key_at)];
    if (slot == kNone) slot = static_cast<uint32_t>(position);
    return slot;
  }

 private:
  uint64_t HashOf(std::string_view key) const {
    if (key.size() != 8 && key.size() != 4) return Hash(key, seed_);
    return Scramble(seed_ ^ (key.size() == 8 ? Load<uint64_t>(key.data())
                                             : Load<uint32_t>(key.data())));
  }
  template <typename KeyAt>
  size_t SlotOf(std::string_view key, KeyAt key_at) const {
    auto i =
        static_cast<size_t>(__uint128_t{HashOf(key)} * slots_.size() >> 64);
    while (slots_[i] != kNone && key_at(slots_[i]) != key)
      i = (i + 1) & (slots_.size() - 1);
    return i;
  }
  static uint64_t Seed() {
    static const uint64_t seed = RandomId();
    return seed;
  }

  std::vector<uint32_t> slots_;
  uint64_t seed_ = Seed();
};

}  // namespace stowtable::internal
