#include "dense/elastic_index.h"

#include <algorithm>
#include <utility>

namespace stowtable {

size_t ElasticIndex::bytes() const {
  if (!moving() || new_.bytes() > old_.bytes())
    return buckets() * sizeof(Bucket);
  return (buckets_to_move() + Index::HomeOf(frontier_, new_.buckets())) *
         sizeof(Bucket);
}

void ElasticIndex::BeginMove(Index to) noexcept { new_ = std::move(to); }

Index ElasticIndex::Move(size_t buckets) noexcept {
  const size_t all = old_.buckets();
  const size_t end = moved_ + std::min(buckets, all - moved_);
  // Past `end` lie the tags that overflowed, perhaps round to the front.
  Bucket* bucket = old_.At(moved_);
  for (size_t i = moved_; i < moved_ + all; ++i, bucket = old_.After(bucket)) {
    Index::ForEachIn(bucket, [&](Slot slot) {
      if (Index::HomeOf(slot.tag(), all) >= end) return;
      new_.Copy(slot);
      old_.Vacate(slot);
    });
    if (i + 1 >= end && bucket->overflow == 0) break;
  }
  if (end == all) {
    frontier_ = moved_ = released_ = 0;
    return std::exchange(old_, std::exchange(new_, {}));
  }
  moved_ = end;
  // The lowest tag whose home is `end`.
  frontier_ = static_cast<uint64_t>(((__uint128_t{end} << 64) + all - 1) / all);
  return {};
}

void ElasticIndex::PrepareToMove(size_t buckets) noexcept {
  const size_t end = std::min(moved_ + buckets, old_.buckets());
  new_.Populate(
      Index::HomeOf(frontier_, new_.buckets()),
      static_cast<size_t>(__uint128_t{end} * new_.buckets() / old_.buckets()));
}

void ElasticIndex::ReleaseMoved() noexcept {
  constexpr size_t kUnit = Mapping::kHugePageBytes / sizeof(Bucket);
  const size_t end = moved_ / kUnit * kUnit;
  if (end <= released_) return;
  // The highest tags may have overflowed round to the front, which then stays.
  size_t in_use = 0;
  for (const Bucket* bucket = old_.At(old_.buckets() - 1);
       bucket->overflow != 0 && in_use < end; bucket = old_.After(bucket)) {
    ++in_use;
  }
  old_.Release(std::max(released_, in_use), end);
  released_ = end;
}

}  // namespace stowtable
