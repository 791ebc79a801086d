// The index of one segment: from a key's hash to the places where it may be.
//
// A bucket is one cache line. An entry goes into the first bucket with room,
// starting from its home and wrapping round, and leaves one bit of its hash in
// each full bucket that it passes. So nearly every lookup reads one line, for
// an absent key too.
//
//   hash   63........32 | 31..13 | 12.......8   | 7..0
//          home bucket  | unused | overflow bit | tag

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace stowtable::snapshot {

// A row of a segment. Within a chunk, upserts count first and then removals.
struct Place {
  uint16_t row;
  uint16_t chunk;

  bool operator==(const Place&) const = default;
};

struct Bucket {
  static constexpr size_t kSlots = 12;

  std::array<uint8_t, kSlots> tags;  // 0 in an empty slot
  uint32_t overflow;
  std::array<Place, kSlots> places;
};
static_assert(sizeof(Bucket) == 64);

inline std::span<const Bucket> BucketsIn(std::string_view payload) {
  return {reinterpret_cast<const Bucket*>(payload.data()),
          payload.size() / sizeof(Bucket)};
}

// No entry lies further from its home. Hashes are salted, so chance alone
// decides, and gives odds below 1e-40; the limit is there for hostile files.
inline constexpr uint32_t kMaxHops = 256;

inline uint8_t TagOf(uint64_t hash) {
  const auto tag = static_cast<uint8_t>(hash);
  return tag + (tag == 0 ? 1 : 0);
}
inline uint32_t OverflowBitOf(uint64_t hash) { return 1U << (hash >> 8 & 31); }
inline size_t HomeOf(uint64_t hash, size_t buckets) {
  return (hash >> 32) * buckets >> 32;
}

struct IndexEntry {
  uint64_t hash;
  Place place;
};

inline StatusOr<std::vector<Bucket>> BuildIndex(
    std::span<const IndexEntry> entries) {
  // Three quarters full: 7 bytes a row, and 96% of entries in their home.
  constexpr size_t kEntriesPerBucket = 9;
  std::vector<Bucket> index(entries.size() / kEntriesPerBucket + 1);
  std::vector<uint8_t> used(index.size());
  for (const auto& [hash, place] : entries) {
    size_t at = HomeOf(hash, index.size());
    for (uint32_t hops = 0; used[at] == Bucket::kSlots; ++hops) {
      if (hops == kMaxHops) {
        return Error(Code::kUnavailable, "the index overflowed; try again");
      }
      index[at].overflow |= OverflowBitOf(hash);
      at = (at + 1) % index.size();
    }
    const size_t slot = used[at]++;
    index[at].tags[slot] = TagOf(hash);
    index[at].places[slot] = place;
  }
  return index;
}

// Steps through the places filed under one hash. Start reads no bucket, so that
// a batch can start many probes while their cache lines arrive.
class Probe {
 public:
  // `index` is not empty.
  void Start(std::span<const Bucket> index, uint64_t hash) {
    bucket_ = &index[HomeOf(hash, index.size())];
    hash_ = hash;
    slots_left_ = kAllSlots;
    hops_ = 0;
    __builtin_prefetch(bucket_);
  }

  // Null once there are no more. `index` is the one given to Start.
  const Place* Next(std::span<const Bucket> index) {
    for (;;) {
      if (const uint32_t slots = MatchingSlots() & slots_left_; slots != 0) {
        slots_left_ = slots & (slots - 1);
        return &bucket_->places[std::countr_zero(slots)];
      }
      if ((bucket_->overflow & OverflowBitOf(hash_)) == 0) return nullptr;
      if (++hops_ > kMaxHops) return nullptr;
      bucket_ = bucket_ == &index.back() ? index.data() : bucket_ + 1;
      slots_left_ = kAllSlots;
    }
  }

  // Whether Next gave up, which a sound index never makes it do.
  bool ran_away() const { return hops_ > kMaxHops; }

 private:
  static constexpr uint32_t kAllSlots = (1U << Bucket::kSlots) - 1;

  // Bit i is set if byte i of `word` is zero.
  static uint32_t ZeroBytes(uint64_t word) {
    constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
    const uint64_t high_bits = ~(((word & kLow) + kLow) | word | kLow);
    return static_cast<uint32_t>(high_bits * 0x0002040810204081 >> 56);
  }
  // Also compares the four bytes after the tags, which kAllSlots masks off.
  uint32_t MatchingSlots() const {
    uint64_t words[2];
    std::memcpy(words, bucket_, sizeof words);
    const uint64_t tags = TagOf(hash_) * uint64_t{0x0101010101010101};
    return ZeroBytes(words[0] ^ tags) | ZeroBytes(words[1] ^ tags) << 8;
  }

  const Bucket* bucket_;
  uint64_t hash_;
  uint32_t slots_left_;
  uint32_t hops_;
};

}  // namespace stowtable::snapshot
