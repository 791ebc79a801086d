// Reads a segment's bytes. RocksDB would read a whole section for each page, so
// this goes to the table file itself, where the root says that the section was
// written. It takes nothing on trust: if the bytes there are not the piece that
// was asked for, it asks RocksDB after all. Thread-safe.

#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/pooled_file.h"
#include "storage/runs/section.h"
#include "storage/runs/segment.h"

namespace stowtable {

// How many reads of this process have had to ask RocksDB. For tests.
inline std::atomic<uint64_t> segment_detours = 0;

// Every call needs an OpenGuard.
class SegmentFile {
 public:
  // From the piece cache, or else it reads the root. The result must not be
  // kept once the guard has gone.
  static StatusOr<std::shared_ptr<const SegmentFile>> Of(
      const Segment& segment);

  const SectionDirectory& sections() const { return sections_; }
  PieceAddress AddressOf(const Extent& extent) const {
    return {id_, extent.section, extent.offset};
  }

  // Replaces `out` with the bytes, and calls `parse`. DATA_LOSS if that refuses
  // them. Unless it `may_wait`, it returns false if they are not in memory, and
  // has the disk fetch them meanwhile.
  StatusOr<bool> Read(const Extent& extent, bool may_wait, ByteBuffer& out,
                      absl::FunctionRef<bool(std::string_view)> parse) const;
  void Prefetch(uint32_t section) const;

 private:
  explicit SegmentFile(const Segment& segment)
      : family_(segment.home().family()), id_(segment.info().id) {}
  Status Open();
  Status ReadThroughRocks(const Extent& extent, ByteBuffer& out) const;

  const Family& family_;
  const uint64_t id_;
  ByteBuffer root_;
  SectionDirectory sections_;
  std::shared_ptr<PooledFile> file_;  // null if no one file holds the segment
};

// The names of a segment's pieces in the cache.
inline PieceCache::Key RootKey(uint64_t segment) { return {segment, 0}; }
inline PieceCache::Key DirectoryKey(uint64_t segment, uint32_t section) {
  return {segment, 2 * uint64_t{section} + 1};
}
inline PieceCache::Key FilterKey(uint64_t segment, uint32_t section) {
  return {segment, 2 * uint64_t{section} + 2};
}

}  // namespace stowtable
