// Lookups in the mapping. A key costs three cache misses, each of which needs
// the one before: its bucket, its chunk's columns, and its row. So a group of
// keys goes through each step together, asking for the lines of the next.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/status.h"
#include "snapshot/part.h"

namespace stowtable::snapshot {
namespace {

// Enough keys to keep the memory system busy, and few enough that the lines
// fetched for them stay in the first-level cache.
constexpr size_t kGroupKeys = 128;

// Past this the processor's own prefetcher takes over.
constexpr size_t kPrefetchBytes = 256;

inline void PrefetchBytes(std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t size = std::min(bytes.size(), kPrefetchBytes);
  for (size_t i = 0; i < size; i += 64) __builtin_prefetch(bytes.data() + i);
  __builtin_prefetch(bytes.data() + size - 1);
}

inline bool SameKey(std::string_view a, std::string_view b) {
  // A constant size makes the usual case one comparison and no call.
  if (a.size() == 8 && b.size() == 8) {
    return std::memcmp(a.data(), b.data(), 8) == 0;
  }
  return a == b;
}

}  // namespace

// One call of Part::Find.
class Part::Search {
 public:
  // NOLINTNEXTLINE(*-member-init): Start fills as many lookups as are used.
  Search(const Part& part, const Column& keys, const Answers& answers)
      : part_(part), keys_(keys), answers_(answers) {}

  Status Run(std::span<uint32_t>& pending) {
    absent_ = pending.data();
    for (size_t done = 0; done < pending.size(); done += kGroupKeys) {
      RETURN_IF_ERROR(Start(
          pending.subspan(done, std::min(kGroupKeys, pending.size() - done))));
      // Further rounds serve the few keys whose tag matched another key's.
      while (active_ > 0) {
        RETURN_IF_ERROR(FindChunks());
        RETURN_IF_ERROR(FetchRows());
        Compare();
      }
    }
    pending = {pending.data(), absent_};
    return OkStatus();
  }

 private:
  struct Lookup {
    Probe probe;
    const MappedSegment* segment;
    const Batch* chunk;
    uint32_t row;
    uint32_t key;
  };

  Status Start(std::span<const uint32_t> pending) {
    const uint64_t salt = part_.blocks_->header().salt;
    Lookup* lookup = lookups_.data();
    for (const uint32_t i : pending) {
      const std::string_view key = keys_[i];
      const size_t number = part_.SegmentOf(key);
      const MappedSegment* segment = part_.mapped_[number].get();
      if (segment == nullptr) {
        ASSIGN_OR_RETURN(segment, part_.MapSegment(number));
      }
      lookup->probe.Start(segment->index, Hash(key, salt));
      lookup->segment = segment;
      lookup->key = i;
      ++lookup;
    }
    active_ = pending.size();
    return OkStatus();
  }

  Status FindChunks() {
    size_t kept = 0;
    for (Lookup& lookup : std::span(lookups_.data(), active_)) {
      const MappedSegment& segment = *lookup.segment;
      const Place* place = lookup.probe.Next(segment.index);
      if (place == nullptr) {
        if (lookup.probe.ran_away()) return BadIndex(segment);
        *absent_++ = lookup.key;
        continue;
      }
      const auto [row, number] = *place;
      if (number >= segment.chunks.size()) return BadIndex(segment);
      const Batch* chunk = segment.chunks[number].get();
      if (chunk == nullptr) {
        ASSIGN_OR_RETURN(chunk, part_.MapChunk(segment, number));
      }
      PrefetchBytes({reinterpret_cast<const char*>(chunk), 2 * sizeof(Column)});
      Lookup& next = lookups_[kept++];
      if (&next != &lookup) next = lookup;
      next.chunk = chunk;
      next.row = row;
    }
    active_ = kept;
    return OkStatus();
  }

  Status FetchRows() {
    const bool values_wanted =
        answers_.fixed != nullptr || answers_.strings != nullptr;
    for (const Lookup& lookup : std::span(lookups_.data(), active_)) {
      const Batch& chunk = *lookup.chunk;
      if (lookup.row < chunk.keys.size()) {
        __builtin_prefetch(chunk.keys[lookup.row].data());
        if (values_wanted) PrefetchBytes(chunk.values[lookup.row]);
      } else if (lookup.row >= chunk.size()) {
        return BadIndex(*lookup.segment);
      }
    }
    return OkStatus();
  }

  void Compare() {
    size_t kept = 0;
    for (const Lookup& lookup : std::span(lookups_.data(), active_)) {
      const Batch& chunk = *lookup.chunk;
      const size_t row = lookup.row;
      const bool removed = row >= chunk.keys.size();
      const std::string_view stored =
          removed ? chunk.removals[row - chunk.keys.size()] : chunk.keys[row];
      if (!SameKey(stored, keys_[lookup.key])) {
        lookups_[kept++] = lookup;
      } else if (!removed) {
        const bool stamped =
            answers_.stamps != nullptr && !chunk.stamps.empty();
        answers_.Set(lookup.key, chunk.values[row],
                     stamped ? chunk.stamps[row] : 0);
      }
    }
    active_ = kept;
  }

  Status BadIndex(const MappedSegment& segment) const {
    return part_.blocks_->Damage(segment.extents.front().offset,
                                 "a segment's index is malformed");
  }

  const Part& part_;
  // Copies, so that the compiler need not reload them after each answer.
  const Column keys_;
  const Answers answers_;
  uint32_t* absent_ = nullptr;
  size_t active_ = 0;
  std::array<Lookup, kGroupKeys> lookups_;
};

Part::Part(std::shared_ptr<const BlockReader> blocks, PartSummary summary)
    : blocks_(std::move(blocks)),
      summary_(std::move(summary)),
      layout_(LayoutOf(summary_.options)),
      mapped_(summary_.segments.size()) {
  if (summary_.segments.empty()) return;
  // A key of one word is quickest taken whole.
  if (layout_.key_width > sizeof(uint64_t)) {
    const std::string& first = summary_.segments.front().first_key;
    const std::string& last = summary_.last_key;
    shared_bytes_ =
        std::mismatch(first.begin(), first.end(), last.begin(), last.end())
            .first -
        first.begin();
  }
  for (const Segment& segment : summary_.segments) {
    prefixes_.push_back(PrefixOf(segment.first_key));
  }
}

Status Part::Find(const Column& keys, const Answers& answers,
                  std::span<uint32_t>& pending) const {
  if (summary_.segments.empty()) return OkStatus();
  return Search(*this, keys, answers).Run(pending);
}

StatusOr<size_t> Part::Filter(const Column& keys, const BloomKey* blooms,
                              size_t first, std::span<uint32_t> pending) const {
  // NOLINTBEGIN(*-member-init)
  std::array<const uint64_t*, kMostKeysToFilter> words;
  std::array<uint8_t, kMostKeysToFilter> passes;
  // NOLINTEND(*-member-init)
  for (size_t k = 0; k < pending.size(); ++k) {
    const size_t number = mapped_.size() == 1 ? 0 : SegmentOf(keys[pending[k]]);
    const MappedSegment* segment = mapped_[number].get();
    if (segment == nullptr) [[unlikely]] {
      ASSIGN_OR_RETURN(segment, MapSegment(number));
    }
    const std::span<const uint64_t> filter = segment->filter;
    words[k] = &filter[blooms[pending[k] - first].WordAmong(filter.size())];
  }
  // A loop this short keeps many cache misses under way at once.
  constexpr size_t kAhead = 32;
  for (size_t k = 0; k < pending.size(); ++k) {
    if (k + kAhead < pending.size()) __builtin_prefetch(words[k + kAhead]);
    const uint64_t bits = blooms[pending[k] - first].bits;
    passes[k] = (*words[k] & bits) == bits ? 1 : 0;
  }
  // From the end, so that each changes places with a key that did not pass.
  size_t count = 0;
  for (const void* hit = ::memrchr(passes.data(), 1, pending.size());
       hit != nullptr;) {
    const size_t k = static_cast<const uint8_t*>(hit) - passes.data();
    std::swap(pending[k], pending[pending.size() - ++count]);
    hit = ::memrchr(passes.data(), 1, k);
  }
  return count;
}

inline uint64_t Part::PrefixOf(std::string_view key) const {
  key.remove_prefix(std::min(shared_bytes_, key.size()));
  return __builtin_bswap64(LoadHead(key));
}

// A key that lacks the shared bytes is in no segment, so any answer will do.
inline size_t Part::SegmentOf(std::string_view key) const {
  if (prefixes_.size() == 1) return 0;
  const uint64_t prefix = PrefixOf(key);
  // Without branches, which random keys would mispredict.
  size_t at = 0;
  for (size_t count = prefixes_.size(); count > 1; count -= count / 2) {
    at += count / 2 * static_cast<size_t>(prefixes_[at + count / 2] <= prefix);
  }
  if (prefixes_[at] != prefix) return at;
  const auto second = summary_.segments.begin() + 1;
  return std::partition_point(
             second, second + static_cast<ptrdiff_t>(at),
             [key](const Segment& other) { return other.first_key <= key; }) -
         second;
}

StatusOr<const Part::MappedSegment*> Part::MapSegment(size_t number) const {
  const Segment& segment = summary_.segments[number];
  auto mapped = std::make_unique<MappedSegment>();
  ASSIGN_OR_RETURN(mapped->extents, ReadDirectory(segment));
  ASSIGN_OR_RETURN(const std::string_view index,
                   blocks_->Map(segment.index, BlockKind::kIndex));
  mapped->index = BucketsIn(index);
  if (summary_.is_filtered) {
    ASSIGN_OR_RETURN(
        const std::string_view filter,
        blocks_->Map(summary_.sections[number], BlockKind::kFilter));
    mapped->filter = FilterIn(filter);
  }
  mapped->chunks = std::vector<Lazy<Batch>>(mapped->extents.size());
  return mapped_[number].Set(std::move(mapped));
}

StatusOr<const Batch*> Part::MapChunk(const MappedSegment& segment,
                                      size_t number) const {
  const Extent& extent = segment.extents[number];
  ASSIGN_OR_RETURN(const std::string_view payload,
                   blocks_->Map(extent, BlockKind::kChunk));
  ASSIGN_OR_RETURN(const Batch chunk, DecodeChunk(payload, extent.offset));
  return segment.chunks[number].Set(std::make_unique<Batch>(chunk));
}

}  // namespace stowtable::snapshot
