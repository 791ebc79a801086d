// The fixed parts of a snapshot file. docs/snapshot-format.md is the reference.
//
//   file     header, table..., trailer block
//   table    segment..., skippable block..., table block
//   segment  chunk block..., directory block, index block
//   block    payload, zeros, footer; a multiple of 64 bytes
//
// Nothing lies between these, and the header and each block end in a checksum
// of the rest of them, so no byte goes unchecked. A reader starts from the
// footer at the end of the file, and learns the size of every other block from
// one that it has already checked.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "stowtable/types.h"

namespace stowtable::snapshot {

// The high bit and the line end show up a transfer that took it for text.
inline constexpr std::string_view kMagic = "\x89STOW\r\n\x1a";
inline constexpr uint64_t kVersion = 1;
inline constexpr uint64_t kUint64KeysFeature = 1;
inline constexpr uint64_t kKnownFeatures = kUint64KeysFeature;

inline constexpr size_t kBlockAlignment = 64;
// A chunk of one row of the largest size.
inline constexpr size_t kMaxPayloadBytes = kMaxKeyBytes + kMaxValueBytes + 4096;
inline constexpr size_t kMaxTrailerBytes = size_t{32} << 20;
inline constexpr size_t kMaxLabelBytes = kMaxNameBytes;
// An index entry has 16 bits for the chunk and 16 for the row within it.
inline constexpr size_t kMaxChunkEntries = size_t{1} << 16;
inline constexpr size_t kMaxSegmentChunks = size_t{1} << 16;
inline constexpr size_t kMaxSegmentBuckets = size_t{1} << 18;
// Each file of an open chain holds a descriptor.
inline constexpr size_t kMaxChainFiles = 512;

using Id = std::array<uint8_t, 16>;
Id NewId();

// The same in every version, so that a reader can tell a newer file from a
// damaged one, and can place it among the others in its folder.
struct Header {
  std::array<char, 8> magic = {};
  uint64_t version = kVersion;
  uint64_t features = 0;  // a reader must know every bit that is set
  Id id = {};
  // The newest snapshot in a folder has the highest. It is the time in
  // microseconds, raised where a clock that stepped back would put a snapshot
  // before its predecessor.
  int64_t order = 0;
  // Random. Seeds the checksums and the index, so that a block from another
  // file does not pass and nobody can choose keys that collide.
  uint64_t salt = 0;
  uint64_t checksum = 0;
};
static_assert(sizeof(Header) == kBlockAlignment);

uint64_t HeaderChecksum(const Header& header);

enum class BlockKind : uint32_t {
  kSkippable = 0,  // when reading, stands for any kind
  kChunk = 1,      // a Batch
  kDirectory = 2,  // the payload size of each chunk of a segment, as uint32
  kIndex = 3,      // hash_index.h
  kTable = 4,      // a SnapshotTable
  kTrailer = 5,    // a SnapshotTrailer
  kFilter = 6,     // base/bloom.h, of the keys of a segment; skippable
};

struct Footer {
  uint32_t size = 0;  // of the payload
  BlockKind kind = BlockKind::kSkippable;
  uint64_t checksum = 0;
};
static_assert(sizeof(Footer) == 16);

constexpr uint64_t BlockBytes(uint64_t payload_bytes) {
  return (payload_bytes + sizeof(Footer) + kBlockAlignment - 1) /
         kBlockAlignment * kBlockAlignment;
}

// Where a block starts, and the size of its payload.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + BlockBytes(size); }
};

// For a whole block that starts at `offset`. Leaves out its last 8 bytes.
uint64_t BlockChecksum(std::string_view block, uint64_t salt, uint64_t offset);

// The file names of automatic snapshots:
//
//   auto-0000000012-20260301T120000Z-full.stow
//   auto-0000000013-20260301T130000Z-delta.stow
std::string SeriesName(uint64_t number, absl::Time time, bool is_delta);

struct SeriesMember {
  uint64_t number = 0;
  bool is_delta = false;
};

// Unset unless SeriesName could have made this very name, so that no file of
// the user's is taken for ours.
std::optional<SeriesMember> ParseSeriesName(const std::string& name);

// The file names of a feed, with the file's Header::order and the number of
// the feed's steps that have been merged into it:
//
//   feed-0001772366400000000-0000000016.stow
//
// So no name is used twice, and of the files with one id, the name that sorts
// last makes the shortest chain.
std::string FeedName(int64_t order, uint64_t steps);
// The steps, if FeedName could have made this very name.
std::optional<uint64_t> ParseFeedName(const std::string& name);

}  // namespace stowtable::snapshot
