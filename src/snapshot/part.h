#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bloom.h"
#include "base/meter.h"
#include "base/status.h"
#include "base/threads/lazy.h"
#include "rows/source.h"
#include "snapshot/block_reader.h"
#include "snapshot/hash_index.h"

namespace stowtable::snapshot {

struct Segment {
  std::string first_key = {};
  uint32_t entries = 0;
  uint64_t offset = 0;  // of the first chunk
  Extent directory = {};
  Extent index = {};
};

// A table block, decoded and found to fit its file.
struct PartSummary {
  TableOptions options = {};
  TableState state = {};
  // What the rows are changes to. Empty if they are the whole table.
  std::optional<Position> base = {};
  int64_t entries = 0;  // upserts and removals
  std::vector<Segment> segments = {};
  std::string last_key = {};
  std::vector<Extent> sections = {};
  // Whether the first sections are filters, one for each segment.
  bool is_filtered = false;
  Extent block = {};  // the table block itself
};

// Whether rows of a table defined by `later` can be changes to `earlier`.
inline bool CanFollow(const TableOptions& earlier, const TableOptions& later) {
  return SameType(earlier, later) && LayoutOf(earlier) == LayoutOf(later);
}

inline std::span<const uint64_t> FilterIn(std::string_view payload) {
  return {reinterpret_cast<const uint64_t*>(payload.data()),
          payload.size() / sizeof(uint64_t)};
}

// What one file holds of one table. Thread-safe, without locks.
class Part : public std::enable_shared_from_this<Part> {
 public:
  Part(std::shared_ptr<const BlockReader> blocks, PartSummary summary);

  const PartSummary& summary() const { return summary_; }
  const Layout& layout() const { return layout_; }

  // Looks up keys[i] for each i in `pending`, and sets the answers of those it
  // has a row for. Leaves in `pending` the ones that it has neither a row nor a
  // removal for.
  Status Find(const Column& keys, const Answers& answers,
              std::span<uint32_t>& pending) const;
  // For a part with filters. Moves to the end of `pending` the keys that it may
  // have, and returns how many. blooms[i - first] is that of keys[i].
  static constexpr size_t kMostKeysToFilter = 1024;
  StatusOr<size_t> Filter(const Column& keys, const BloomKey* blooms,
                          size_t first, std::span<uint32_t> pending) const;
  // Upserts and removals, read about `buffer_bytes` at a time. It starts at the
  // chunk that would hold the key `from`.
  BatchSourcePtr Scan(size_t buffer_bytes, std::string_view from = {}) const;
  // Every block, and that the index leads to exactly the rows there are.
  // Advances `meter` by summary().entries.
  Status Check(Meter& meter) const;

 private:
  class Scanner;
  class Search;

  // A segment whose directory and index have been checked in the mapping.
  struct MappedSegment {
    std::span<const Bucket> index;
    std::span<const uint64_t> filter;  // empty if the part has none
    std::vector<Extent> extents;
    std::vector<Lazy<Batch>> chunks;
  };

  StatusOr<std::vector<Extent>> ReadDirectory(const Segment& segment) const;
  StatusOr<Batch> DecodeChunk(std::string_view payload, uint64_t offset) const;
  Status CheckSegment(size_t number, Scanner& rows, Meter& meter) const;

  uint64_t PrefixOf(std::string_view key) const;
  size_t SegmentOf(std::string_view key) const;
  StatusOr<const MappedSegment*> MapSegment(size_t number) const;
  StatusOr<const Batch*> MapChunk(const MappedSegment& segment,
                                  size_t number) const;

  const std::shared_ptr<const BlockReader> blocks_;
  const PartSummary summary_;
  const Layout layout_;
  // All keys start with the same `shared_bytes_` bytes. The next eight of each
  // segment's first key, as a number, nearly always tell which segment to ask.
  size_t shared_bytes_ = 0;
  std::vector<uint64_t> prefixes_;
  std::vector<Lazy<MappedSegment>> mapped_;
};

}  // namespace stowtable::snapshot
