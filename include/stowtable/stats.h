// Figures for monitoring. Counts of events start at 0 when the store opens.

#ifndef STOWTABLE_STATS_H_
#define STOWTABLE_STATS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "stowtable/options.h"

namespace stowtable {

// How long calls took.
struct LatencyHistogram {
  static constexpr size_t kBuckets = 26;
  // A microsecond, doubling to about 17 seconds. The last is infinite.
  static absl::Duration UpperBound(size_t bucket);

  // The calls that took up to each bucket's bound, and longer than the one
  // before.
  std::array<uint64_t, kBuckets> counts = {};
  absl::Duration sum = absl::ZeroDuration();

  uint64_t count() const;
  // The bound below which this share of the calls lie, such as 0.99. Zero if
  // there were none.
  absl::Duration Quantile(double share) const;
};

struct TableStats {
  TableName name = {};
  int64_t rows = 0;
  int64_t resident_rows = 0;
  int64_t buckets = 0;  // slots in the index
  uint64_t memory_bytes = 0;
  uint64_t disk_bytes = 0;
  uint64_t journal_bytes = 0;  // written and not yet folded
  // Keys that Find answered from memory, present or not, and from RocksDB.
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t evictions = 0;
  uint64_t folds = 0;
  // Warming has ended: the table is resident, or the budget is full.
  bool warm = false;
  // How long the oldest row may have outlived its time to live, as far as
  // sweeps have seen.
  absl::Duration expiry_lag = absl::ZeroDuration();
  // Keys that writes looked up in RocksDB, to keep the row count exact or to
  // read old values, and how long that took in all.
  uint64_t write_misses = 0;
  absl::Duration write_miss_time = absl::ZeroDuration();
};

struct StoreStats {
  std::vector<TableStats> tables = {};
  uint64_t memory_bytes = 0;  // cached rows, memtables, directories, filters
  uint64_t disk_bytes = 0;
  uint64_t journal_bytes = 0;
  uint64_t syncs = 0;  // synced writes asked of RocksDB
  // Writes that a filling journal or expiry slowed down or held, and for how
  // long in all.
  uint64_t stalls = 0;
  absl::Duration stall_time = absl::ZeroDuration();
  absl::Duration last_snapshot_age = absl::InfiniteDuration();
  // Why writes have stopped, if they have.
  absl::Status write_error = {};
  // Why the latest fold, automatic snapshot, feed file, sweep or merge failed,
  // if it did. Each is tried again.
  absl::Status background_error = {};
  // So that timing costs finds nothing, those that hit the cache are sampled,
  // once a table has answered 65,536 keys, and each sample counts for the calls
  // passed over. A hit of one key is not timed, and counts in the first bucket.
  LatencyHistogram find_latency = {};
  LatencyHistogram write_latency = {};  // stalls and syncs included
  LatencyHistogram sync_latency = {};
  // How old the rows are that a follower would get now. Zero without a feed,
  // and the time since opening until it has a complete chain.
  absl::Duration feed_lag = absl::ZeroDuration();
  uint64_t feed_bytes_written = 0;
};

// The Prometheus text format, with container and table labels. Thread-safe.
std::string ToPrometheusText(const StoreStats& stats);

}  // namespace stowtable

#endif  // STOWTABLE_STATS_H_
