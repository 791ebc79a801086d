// src/storage/runs is a table's folded rows. From the largest to the smallest:
//
//   run      what one fold or merge wrote, in key order; newer ones hide older
//   segment  a stretch of a run in one file, and the unit of deletion
//   section  one RocksDB value, with a directory and a filter
//   page     what a lookup reads
//
// Invariants:
// 1. A segment never changes. So it is read without a RocksDB snapshot, by any
//    number of threads.
// 2. Its file stays for as long as its Segment object lives.
// 3. No byte is used before its checksum has been checked.

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/byte_buffer.h"
#include "base/threads/mutex.h"
#include "rows/source.h"
#include "storage/rocks/database.h"

namespace stowtable {

// Readers do not depend on these. Tests make them tiny before opening a store.
struct RunSizes {
  size_t page = 4096;
  size_t section = size_t{1} << 20;
  size_t segment = size_t{32} << 20;
};
inline RunSizes run_sizes;

// The id under which the rows of store format 1 pass for one segment.
inline constexpr uint64_t kFormat1Segment = 0;

// What a seal records of a segment.
struct SegmentInfo {
  uint64_t id = 0;  // random
  std::string first_key = {};
  std::string last_key = {};
  uint64_t entries = 0;  // upserts and removals
  uint64_t bytes = 0;
  uint32_t sections = 0;
};

// One key of a lookup.
struct Probe {
  // So far as one run tells.
  enum class Outcome : uint8_t { kOpen, kAbsent, kFound };

  std::string_view key;
  uint64_t hash;
  uint32_t position;  // among the caller's keys
  Outcome outcome;
};

// The reads that lead to a value, in order.
enum class Depth { kNothing, kDirectories, kKeys, kValues };

// One pass of a lookup over the segments of a run.
struct Search {
  bool wants_values;  // and stamps
  // Deeper reads than this do not wait for the disk. They ask it for the bytes
  // and leave their probes open for a later pass, so it works on all at once.
  Depth waits_for;
  // Hears of removals too.
  absl::FunctionRef<void(uint32_t position, const Row&)> found;
  ByteBuffer keys = {};
  ByteBuffer values = {};
};

class Segment;
using SegmentPtr = std::shared_ptr<const Segment>;

// What the segments of one table share. Thread-safe.
class SegmentHome {
 public:
  SegmentHome(std::shared_ptr<Family> family, const Layout& layout)
      : family_(std::move(family)), layout_(layout) {}

  const Family& family() const { return *family_; }
  Database& database() const { return family_->database(); }
  const Layout& layout() const { return layout_; }

  // The segments that are alive. Any other on the disk is garbage.
  void Register(const SegmentPtr& segment);
  std::set<uint64_t> IdsInUse();
  // Set at first too, as a crash may have left some.
  std::atomic<bool> may_have_garbage = true;

 private:
  const std::shared_ptr<Family> family_;
  const Layout layout_;
  Mutex mutex_;
  std::map<uint64_t, std::weak_ptr<const Segment>> segments_
      ABSL_GUARDED_BY(mutex_);
};
using SegmentHomePtr = std::shared_ptr<SegmentHome>;

class Segment : public std::enable_shared_from_this<Segment> {
 public:
  Segment(SegmentHomePtr home, SegmentInfo info)
      : home_(std::move(home)), info_(std::move(info)) {}
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  virtual ~Segment() { home_->may_have_garbage = true; }

  const SegmentHome& home() const { return *home_; }
  const SegmentInfo& info() const { return info_; }
  bool is_format1() const { return info_.id == kFormat1Segment; }
  // Nothing says where the rows of format 1 end.
  bool EndsBefore(std::string_view key) const {
    return !is_format1() && KeyLess(info_.last_key, key);
  }

  // Settles open probes, which ascend. The caller holds an OpenGuard.
  virtual Status Find(std::span<Probe> probes, Search& search) const = 0;
  // The upserts and removals from the key `from` on.
  virtual BatchSourcePtr Scan(std::string from) const = 0;
  // The key of the entry that holds about the byte at `offset`.
  virtual StatusOr<std::string> KeyAt(uint64_t offset) const = 0;

 private:
  const SegmentHomePtr home_;
  const SegmentInfo info_;
};

// How many rows can be held together without taking much memory.
size_t RowsPerLookup(const Layout& layout);

}  // namespace stowtable
