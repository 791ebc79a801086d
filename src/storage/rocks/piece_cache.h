// The directories and filters that lookups have read, for a whole database. It
// is not RocksDB's block cache, whose interface differs from version to version
// and which reorders a list at every hit. Thread-safe.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "base/threads/mutex.h"

namespace stowtable {

class PieceCache {
 public:
  struct Key {
    uint64_t segment;  // random
    uint64_t piece;

    bool operator==(const Key&) const = default;
  };

  // Null if it is not cached. A key always goes with the same type.
  template <typename T>
  std::shared_ptr<const T> Find(Key key) {
    return std::static_pointer_cast<const T>(FindAny(key));
  }
  // Then evicts until all fit in `limit`. Pieces in use live on until let go.
  void Insert(Key key, std::shared_ptr<const void> piece, size_t bytes,
              size_t limit);
  void Erase(Key key);
  void Clear();

  size_t bytes() const { return bytes_; }

 private:
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept {
      return key.segment + key.piece * 0x9e3779b97f4a7c15;
    }
  };
  struct Entry {
    std::shared_ptr<const void> piece;
    size_t bytes;
  };
  using Entries = std::unordered_map<Key, Entry, KeyHash>;
  // Pieces are destroyed outside its lock, as some close a file.
  struct alignas(64) Shard {
    Mutex mutex;
    Entries entries ABSL_GUARDED_BY(mutex);
    uint64_t random ABSL_GUARDED_BY(mutex) = 0;
  };

  Shard& ShardOf(Key key) { return shards_[KeyHash()(key) >> 60]; }
  std::shared_ptr<const void> FindAny(Key key);
  bool EvictFrom(Shard& shard);

  std::array<Shard, 16> shards_;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<size_t> next_to_evict_ = 0;
};

}  // namespace stowtable
