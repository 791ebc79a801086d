// Figures for monitoring. Counts of events start at 0 when the store opens.

#ifndef STOWTABLE_STATS_H_
#define STOWTABLE_STATS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "stowtable/options.h"

namespace stowtable {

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
  // Why the latest fold, automatic snapshot, sweep or merge failed, if it
  // did. Each is tried again.
  absl::Status background_error = {};
};

// The Prometheus text format, with container and table labels. Thread-safe.
std::string ToPrometheusText(const StoreStats& stats);

}  // namespace stowtable

#endif  // STOWTABLE_STATS_H_
