// The hash index: 64-bit tags to row numbers, by open addressing.
//
// A bucket is one cache line, so most lookups cost one miss:
//
//   5 tags: 40 bytes | 5 rows: 20 bytes | used | removed | recent | overflow
//
// `used`, `removed` and `recent` hold a bit for each slot.
//
// 1. A tag's home is the bucket at the same fraction of the index as the tag is
//    of 2^64. So any number of buckets will do, growth can be gentler than
//    doubling, and a move to another size goes over both front to back.
// 2. A tag lies in the first bucket from its home on that had a free slot.
// 3. `overflow` counts the tags that passed a bucket because it was full, so a
//    search stops at the first bucket whose count is 0, and erasing leaves no
//    tombstones. A count that reaches 255 stays there until the next move.
// 4. All zeros is an empty bucket, so an untouched index takes no memory.

#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/mapping.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace stowtable {

struct alignas(64) Bucket {
  static constexpr unsigned kSlots = 5;
  static constexpr unsigned kAllSlots = (1U << kSlots) - 1;

  // The used slots that hold `tag`, a bit for each, without branches.
  unsigned PortableMatch(uint64_t tag) const {
    unsigned mask = 0;
#pragma GCC unroll 5
    for (unsigned i = 0; i < kSlots; ++i) mask |= unsigned{tags[i] == tag} << i;
    return mask & used;
  }
#ifdef __SSE2__
  // Every x86-64 has SSE2. It compares only 32 bits at a time, so the low
  // halves of four tags are compared in one register and the high halves in
  // another.
  unsigned Match(uint64_t tag) const {
    const __m128i wanted = _mm_set1_epi64x(static_cast<int64_t>(tag));
    const auto* pairs = reinterpret_cast<const __m128i*>(tags);
    const __m128 a = _mm_castsi128_ps(_mm_cmpeq_epi32(pairs[0], wanted));
    const __m128 b = _mm_castsi128_ps(_mm_cmpeq_epi32(pairs[1], wanted));
    const auto four = static_cast<unsigned>(_mm_movemask_ps(
        _mm_and_ps(_mm_shuffle_ps(a, b, 0x88), _mm_shuffle_ps(a, b, 0xdd))));
    return (four | unsigned{tags[4] == tag} << 4) & used;
  }
#else
  unsigned Match(uint64_t tag) const { return PortableMatch(tag); }
#endif

  // `recent` is the one thing that readers write. Two may lose each other's
  // bit, which only makes a row look colder than it is.
  unsigned Recent() const {
    return std::atomic_ref(recent).load(std::memory_order_relaxed);
  }
  void MarkRecent(unsigned slots) const {
    const unsigned old = Recent();
    if ((old | slots) == old) return;
    std::atomic_ref(recent).store(old | slots, std::memory_order_relaxed);
  }

  uint64_t tags[kSlots];
  uint32_t rows[kSlots];
  uint8_t used;
  uint8_t removed;
  mutable uint8_t recent;
  uint8_t overflow;
};
static_assert(sizeof(Bucket) == 64);

struct Slot {
  Bucket* bucket = nullptr;
  unsigned index = 0;

  explicit operator bool() const { return bucket != nullptr; }
  unsigned bit() const { return 1U << index; }
  uint64_t tag() const { return bucket->tags[index]; }
  uint32_t& row() const { return bucket->rows[index]; }
  bool removed() const { return (bucket->removed & bit()) != 0; }
};

class Index {
 public:
  Index() = default;
  explicit Index(size_t buckets) : size_(buckets) {
    mapping_.Grow(buckets * sizeof(Bucket));
  }

  size_t buckets() const { return size_; }
  size_t bytes() const { return size_ * sizeof(Bucket); }

  static size_t HomeOf(uint64_t tag, size_t buckets) {
    return static_cast<size_t>(__uint128_t{tag} * buckets >> 64);
  }
  Bucket* At(size_t i) const { return begin() + i; }
  const Bucket* end() const { return At(size_); }
  Bucket* Home(uint64_t tag) const { return At(HomeOf(tag, size_)); }
  Bucket* After(const Bucket* bucket) const {
    const size_t next = bucket - begin() + 1;
    return begin() + (next == size_ ? 0 : next);
  }

  // The slot with this tag whose row `is_key` accepts, if any.
  template <typename IsKey>
  [[gnu::always_inline]] Slot Find(uint64_t tag, IsKey is_key) const {
    Bucket* bucket = Home(tag);
    for (size_t tried = 0; tried < size_; ++tried, bucket = After(bucket)) {
      for (unsigned mask = bucket->Match(tag); mask != 0; mask &= mask - 1) {
        const Slot slot{bucket, static_cast<unsigned>(std::countr_zero(mask))};
        if (is_key(slot.row())) return slot;
      }
      if (bucket->overflow == 0) break;
    }
    return {};
  }

  // There must be a free slot somewhere.
  Slot Insert(uint64_t tag, uint32_t row) {
    Bucket* bucket = Home(tag);
    for (; bucket->used == Bucket::kAllSlots; bucket = After(bucket)) {
      if (bucket->overflow != UINT8_MAX) ++bucket->overflow;
    }
    const Slot slot{bucket,
                    static_cast<unsigned>(std::countr_one(bucket->used))};
    bucket->tags[slot.index] = tag;
    bucket->rows[slot.index] = row;
    bucket->used |= slot.bit();
    return slot;
  }

  // Tags that had overflowed move back into the gap. Otherwise those of a table
  // whose keys come and go would drift ever further from home.
  void Erase(Slot slot) {
    Vacate(slot);
    for (Bucket* gap = slot.bucket; gap->overflow != 0;) {
      const Slot passer = PasserOf(gap);
      if (!passer) return;
      Copy(passer);
      Vacate(passer);
      gap = passer.bucket;
    }
  }
  // Erases, and leaves every other tag where it is.
  void Vacate(Slot slot) {
    for (Bucket* passed = Home(slot.tag()); passed != slot.bucket;
         passed = After(passed)) {
      if (passed->overflow != UINT8_MAX) --passed->overflow;
    }
    slot.bucket->used &= ~slot.bit();
    slot.bucket->removed &= ~slot.bit();
    slot.bucket->recent &= ~slot.bit();
  }

  // `visit` may erase the slot that it is given. A tag that moves back on that
  // account may be left out.
  template <typename Visit>
  static void ForEachIn(Bucket* bucket, Visit visit) {
    for (unsigned mask = bucket->used; mask != 0;
         mask &= (mask - 1) & bucket->used) {
      visit(Slot{bucket, static_cast<unsigned>(std::countr_zero(mask))});
    }
  }
  // The slots of the buckets from `first` up to `end`.
  template <typename Visit>
  void ForEach(size_t first, size_t end, Visit visit) const {
    for (; first < end; ++first) ForEachIn(begin() + first, visit);
  }

  // Copies a slot, of this index or another. There must be a free one
  // somewhere.
  void Copy(Slot from) {
    const Slot to = Insert(from.tag(), from.row());
    to.bucket->removed |= (from.bucket->removed >> from.index & 1) << to.index;
    to.bucket->recent |= (from.bucket->Recent() >> from.index & 1) << to.index;
  }
  void Populate(size_t first, size_t end) {
    mapping_.Populate(first * sizeof(Bucket), end * sizeof(Bucket));
  }
  // Gives back the memory of these buckets, which must be empty.
  void Release(size_t first, size_t end) {
    mapping_.Release(first * sizeof(Bucket), end * sizeof(Bucket));
  }

 private:
  Bucket* begin() const { return reinterpret_cast<Bucket*>(mapping_.data()); }

  // The nearest tag that overflowed past this bucket.
  Slot PasserOf(Bucket* bucket) const {
    for (size_t away = 1; away < size_ && bucket->overflow != 0; ++away) {
      bucket = After(bucket);
      const size_t here = bucket - begin();
      for (unsigned mask = bucket->used; mask != 0; mask &= mask - 1) {
        const Slot slot{bucket, static_cast<unsigned>(std::countr_zero(mask))};
        const size_t home = HomeOf(slot.tag(), size_);
        if (here - home + (here < home ? size_ : 0) >= away) return slot;
      }
    }
    return {};
  }

  Mapping mapping_;
  size_t size_ = 0;
};

}  // namespace stowtable
