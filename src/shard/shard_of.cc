#include "base/status.h"
#include "schema/key_dtype.h"
#include "schema/key_hash.h"
#include "stowtable/shard.h"

namespace stowtable {

absl::Status ShardOf(Elements keys, size_t key_size, int32_t shard_count,
                     std::span<int32_t> shards) {
  RETURN_IF_ERROR(CheckKeyDType(keys.dtype()));
  if (shard_count < 1) {
    return Invalid("the number of shards must be positive, not {}",
                   shard_count);
  }
  if (key_size == 0 || keys.size() % key_size != 0 ||
      keys.size() / key_size != shards.size()) {
    return Invalid("{} elements are not {} keys of {} each", keys.size(),
                   shards.size(), key_size);
  }
  for (size_t row = 0; row < shards.size(); ++row) {
    uint64_t hash = 0;
    for (size_t i = 0; i < key_size; ++i) {
      hash = HashKeyElement(keys, row * key_size + i, hash);
    }
    shards[row] = static_cast<int32_t>(hash % shard_count);
  }
  return absl::OkStatus();
}

}  // namespace stowtable
