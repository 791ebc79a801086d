#include "snapshot/hash_index.h"

#include "base/status.h"

namespace stowtable::snapshot {

absl::StatusOr<std::vector<Bucket>> BuildIndex(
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

}  // namespace stowtable::snapshot
