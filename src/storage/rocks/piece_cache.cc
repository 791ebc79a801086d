#include "storage/rocks/piece_cache.h"

#include <utility>

namespace stowtable {

std::shared_ptr<const void> PieceCache::FindAny(Key key) {
  Shard& shard = ShardOf(key);
  const MutexLock lock(shard.mutex);
  const auto entry = shard.entries.find(key);
  return entry == shard.entries.end() ? nullptr : entry->second.piece;
}

void PieceCache::Insert(Key key, std::shared_ptr<const void> piece,
                        size_t bytes, size_t limit) {
  // The map's node and bucket, and what the allocator keeps.
  constexpr size_t kBytesPerEntry = 128;
  const Entry entry{std::move(piece), bytes + kBytesPerEntry};
  if (entry.bytes > limit) return;
  {
    Shard& shard = ShardOf(key);
    const MutexLock lock(shard.mutex);
    if (shard.entries.try_emplace(key, entry).second) bytes_ += entry.bytes;
  }
  for (size_t empty = 0; bytes_ > limit && empty < shards_.size();)
    empty =
        EvictFrom(shards_[next_to_evict_++ % shards_.size()]) ? 0 : empty + 1;
}

// Sections are asked for evenly, hot keys being in the dense table, so their
// age tells nothing. It takes the larger of two at random, which is mostly a
// filter: a lookup can do without that, but not without a directory.
bool PieceCache::EvictFrom(Shard& shard) {
  Entries::node_type evicted;
  const MutexLock lock(shard.mutex);
  Entries& entries = shard.entries;
  if (entries.empty()) return false;
  const auto pick = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(shard.mutex) {
    shard.random = shard.random * 6364136223846793005 + 1442695040888963407;
    size_t bucket = (shard.random >> 32) % entries.bucket_count();
    while (entries.begin(bucket) == entries.end(bucket))
      bucket = (bucket + 1) % entries.bucket_count();
    return entries.begin(bucket);
  };
  const auto one = pick();
  const auto other = pick();
  evicted = entries.extract(
      Key((one->second.bytes >= other->second.bytes ? one : other)->first));
  bytes_ -= evicted.mapped().bytes;
  return true;
}

void PieceCache::Erase(Key key) {
  Entries::node_type erased;
  Shard& shard = ShardOf(key);
  const MutexLock lock(shard.mutex);
  erased = shard.entries.extract(key);
  if (!erased.empty()) bytes_ -= erased.mapped().bytes;
}

void PieceCache::Clear() {
  for (Shard& shard : shards_) {
    Entries cleared;
    const MutexLock lock(shard.mutex);
    cleared.swap(shard.entries);
    for (const auto& [key, entry] : cleared) bytes_ -= entry.bytes;
  }
}

}  // namespace stowtable
