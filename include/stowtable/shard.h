// Spreading one table over several stores: which shard holds a key, and
// changing the number of shards. Moving batches between machines is left to the
// caller; stowtable.tensorflow has TensorFlow do it.

#ifndef STOWTABLE_SHARD_H_
#define STOWTABLE_SHARD_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stowtable/view.h"

namespace stowtable {

// A shard has these table attributes, in decimal. A table without them is
// whole: shard 0 of 1.
inline constexpr char kShardIndexAttribute[] = "shard.index";
inline constexpr char kShardCountAttribute[] = "shard.count";

// With this attribute a table is not dealt out by Reshard: every new shard gets
// a copy of shard 0. If its value is "same", the shards must have equal rows.
inline constexpr char kShardCopyAttribute[] = "shard.copy";

// Writes to `shards` the shard of each key of `key_size` elements. No release
// will change the rule: start with h = 0; for each element set h to the 64-bit
// XXH3 of its bytes with the seed h; the shard is h modulo `shard_count`. The
// bytes of an integer, int32 too, are those of a little-endian int64, and a
// uint64 goes with the int64 that has its bits.
// Thread-safe. INVALID_ARGUMENT for a wrong dtype, size or count.
absl::Status ShardOf(Elements keys, size_t key_size, int32_t shard_count,
                     std::span<int32_t> shards);

inline constexpr int32_t kMaxReshardCount = 4096;

struct ReshardOptions {
  // Empty means every table.
  std::vector<TableName> tables = {};
  // In rows, each of which counts once when read and once when written.
  Progress progress = {};
};

// Deals the rows of `shards`, which come in any order, into `shard_count`
// snapshots named shard-0.stow and so on. Their folder appears whole and
// synced, or not at all. Memory is bounded; the disk holds the rows twice until
// the end. Thread-safe.
//
// ALREADY_EXISTS if there is something at `folder`. INVALID_ARGUMENT unless,
// for each table, the views hold every shard once, all of one type, and no key
// twice that is to be dealt out. Otherwise fails as reading the views does.
absl::StatusOr<std::vector<SnapshotInfo>> Reshard(
    const std::vector<View>& shards, int32_t shard_count,
    const std::string& folder, const ReshardOptions& options = {});

}  // namespace stowtable

#endif  // STOWTABLE_SHARD_H_
