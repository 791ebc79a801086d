// A Bloom filter in which all five bits of a key lie in one word, so that a
// question costs one cache miss. Runs and snapshots store these, so the choice
// of bits may not change.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stowtable {

// What a filter needs of a key's Hash. One serves for any number of filters.
struct BloomKey {
  static BloomKey Of(uint64_t hash) {
    const auto bit = [hash](int shift) {
      return uint64_t{1} << (hash >> shift & 63);
    };
    return {bit(0) | bit(6) | bit(12) | bit(18) | bit(24), hash >> 32};
  }
  size_t WordAmong(size_t words) const { return high * words >> 32; }
  // `filter` is not empty.
  bool MayBeIn(std::span<const uint64_t> filter) const {
    return (filter[WordAmong(filter.size())] & bits) == bits;
  }

  uint64_t bits;
  uint64_t high;
};

inline std::vector<uint64_t> BuildBloom(std::span<const uint64_t> hashes,
                                        size_t bits_per_key) {
  std::vector<uint64_t> filter(hashes.size() * bits_per_key / 64 + 1);
  for (const uint64_t hash : hashes) {
    const BloomKey key = BloomKey::Of(hash);
    filter[key.WordAmong(filter.size())] |= key.bits;
  }
  return filter;
}

}  // namespace stowtable
