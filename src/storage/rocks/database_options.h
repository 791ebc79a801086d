// How to open a Database. settings.cc turns these into RocksDB's options.

#pragma once

#include <cstddef>
#include <string>

namespace stowtable {

// The MANIFEST starts afresh at about this size. Each view of the store replays
// all of it, at about 50 ms a megabyte. Tests make it tiny before opening one.
inline size_t manifest_history_bytes = size_t{8} << 20;

struct DatabaseOptions {
  enum class Mode {
    kCreate,
    kWrite,
    // The others modify nothing.
    kRead,
    kReadUpToDamage,  // stops at the first damage in the WAL
    kReadPastDamage,  // also opens with files missing
  };

  std::string path = {};
  Mode mode = Mode::kRead;
  // With a budget, indexes and filters count against the block cache too.
  bool budgeted = false;
  // RocksDB's blocks may take half of it, and the piece cache has what is left.
  size_t block_cache_bytes = size_t{32} << 20;
  size_t memtable_bytes = size_t{128} << 20;
  // For kWrite on a full disk: spend the reserve, and leave the WAL unflushed.
  bool disk_is_full = false;
  // For kRead when there may be a writer. See pinned_env.h.
  bool pins_files = false;
};

}  // namespace stowtable
