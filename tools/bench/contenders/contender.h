// The two interfaces that contenders stand behind, and the peers.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/workload.h"
#include "stowtable/options.h"

namespace stowtable::bench {

inline constexpr std::string_view kOurs = "stowtable";
inline constexpr std::string_view kAbseil = "abseil";
inline constexpr std::string_view kAbseilPrefetch = "abseil with prefetch";
inline constexpr std::string_view kBoost = "Boost";
inline constexpr std::string_view kGather = "gather limit";
inline constexpr std::string_view kRocksDb = "RocksDB";
inline constexpr std::string_view kRowCachedRocksDb = "RocksDB with row cache";
inline constexpr std::string_view kLmdb = "LMDB";

// Calls are safe from several threads at once, and throw on errors.
class Finder {
 public:
  virtual ~Finder() = default;
  // Copies each key's value to `out`, or zeros if it is absent.
  virtual void Find(const Array& keys, std::span<float> out) const = 0;
};

class Database : public Finder {
 public:
  // One atomic write.
  virtual void Insert(const Array& keys, std::span<const float> values) = 0;
  // Returns once every write is synced and has left no work for later.
  virtual void Settle() = 0;
  // Reads every row in key order, and returns SumWords of the values.
  virtual uint64_t Scan() const = 0;
};

// Integer keys as unsigned numbers, ascending, each with its place in the
// batch. Trees and skip lists are quicker in this order, even with the sort
// counted.
std::vector<std::pair<uint64_t, size_t>> SortKeys(const Array& keys);

// Hash maps: reserved to size, with the values in the slots. Widths are 1, 16
// and 64 for integer keys, and 16 for strings.
struct AbseilMap {
  std::shared_ptr<const Finder> loop;
  std::shared_ptr<const Finder> prefetching;
};
AbseilMap MakeAbseilMap(const Dataset& data);
// For the standard table only.
AbseilMap MakeAbseilMapOnHugePages(const Dataset& data);
// To reserve a map and insert the standard table. Making the rows is not timed.
double SecondsToFillAbseilMap(const Dataset& data);
std::shared_ptr<const Finder> MakeBoostMap(const Dataset& data);
// What a find would cost if the index were free: an array of rows on huge
// pages, read with prefetch. It takes Keys::kSequential.
std::shared_ptr<const Finder> MakeGather(const Dataset& data);
std::string DescribeMaps();

// RocksDB with one row per key. The disk peers take the standard width.
struct RocksDbSetup {
  Durability durability = Durability::kProcessCrash;
  // A vector memtable and universal compaction: for writes alone, since a read
  // then sorts the whole memtable.
  bool tuned_for_writes = false;
  // If set, indexes and filters count against it.
  int64_t block_cache_bytes = 0;
  int64_t row_cache_bytes = 0;
};
// A third of the budget holds the indexes and filters.
inline RocksDbSetup WithRowCache(int64_t budget) {
  return {.block_cache_bytes = budget / 3, .row_cache_bytes = budget / 3 * 2};
}
void LoadRocksDb(const std::string& path, const Dataset& data);
std::shared_ptr<Database> OpenRocksDb(const std::string& path,
                                      const RocksDbSetup& setup = {});
std::string DescribeRocksDb();

// Writes survive the death of the process, like Durability::kProcessCrash.
enum class LmdbUse { kReads, kColdReads, kWrites };
void LoadLmdb(const std::string& path, const Dataset& data);
std::shared_ptr<Database> OpenLmdb(const std::string& path, const Dataset& data,
                                   LmdbUse use);
std::string DescribeLmdb();

}  // namespace stowtable::bench
