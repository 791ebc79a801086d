// Which tables an open store has. Creating, replacing, restoring and dropping
// are one operation: switch some names to other families in one write to the
// catalog. Thread-safe.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/open_table.h"
#include "recovery/store_file.h"

namespace stowtable::internal {

class TableSet {
 public:
  struct Change {
    // Each takes the place of any table of its name, unless that is refused.
    std::vector<StoredTable> put = {};
    bool must_be_new = false;
    // Which other tables go. It may be called more than once.
    std::function<bool(const TableName&)> drops = {};
  };

  TableSet(const Gate& gate, Database& database, CacheBudget& budget,
           BackPressure& back_pressure, Events& events, Catalog catalog,
           std::string store_file_path, StoreFile store_file);
  Status Replay(const std::vector<StoredTablePtr>& tables);

  // Null if there is none.
  OpenTablePtr Find(const TableName& key) const;
  // In name order, with or without the private ones.
  std::vector<OpenTablePtr> All() const;
  std::vector<OpenTablePtr> Named() const;
  // Of the named ones. A table that is being renamed has one name or the other.
  StatusOr<std::vector<CachedTable::Version>> Versions() const;
  // The key under which Switch puts a table.
  static TableName KeyOf(const StoredTable& table);

  // All or nothing. Returns how many tables it has replaced or dropped.
  StatusOr<size_t> Switch(const Change& change);
  // A Switch that only drops, and so may spend the disk's reserve.
  StatusOr<size_t> Drop(std::function<bool(const TableName&)> drops);
  // For a caller that holds the table's writer mutex.
  Status Replace(const OpenTablePtr& table, StoredTable next);
  // Gives a table another name or definition, with the same layout, and moves
  // no rows. `target` is the table that has that name now: null, itself, or one
  // that is to go. The caller holds both their writer mutexes. False, changing
  // nothing, if another table has taken the name meanwhile.
  StatusOr<bool> Redefine(const OpenTablePtr& table, const OpenTablePtr& target,
                          const TableOptions& options);
  // Makes every later call on the table fail with `reason`. It forgets a
  // private table too, even when writes have stopped. The others stay in the
  // set, so that nobody mistakes a closed store for an empty one.
  void End(OpenTable& table, const Status& reason);

  // The named tables at one instant, which is then made durable. If `only` has
  // any names, it leaves the others out.
  StatusOr<TableSources> View(const std::set<TableName>& only = {});
  // Syncs, and records how far everything has got in the STORE file.
  Status RaiseFloor();
  // Makes sure that the STORE file says format 2, so that release 1 refuses the
  // store. It must have succeeded before any page, revision or definition with
  // uint64 keys is written.
  Status AllowPages();
  bool allows_pages() const { return allows_pages_; }
  // Returns when the changes and writes under way have ended.
  void WaitForWriters();

  // About how much the switches so far have changed.
  uint64_t changed_bytes() const { return changed_bytes_; }
  LatencyHistogram FindLatency() const;

 private:
  using Contents = std::vector<CachedTable::Content>;

  std::vector<OpenTablePtr> TablesTouchedBy(const Change& change) const;
  Status Publish(const std::vector<OpenTablePtr>& old,
                 std::map<TableName, StoredTable> put, Contents& contents)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(catalog_mutex_);
  Status PublishMove(const OpenTablePtr& table, const OpenTablePtr& target,
                     const TableOptions& options, Contents& contents)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(catalog_mutex_);
  void Swap(OpenTable& table, CachedTable::Content& content);
  void Finish(Contents& old);
  OpenTablePtr NewTable(const TableName& key, const StoredTablePtr& stored);
  void Forget(OpenTable& table) ABSL_EXCLUSIVE_LOCKS_REQUIRED(tables_mutex_);

  const Gate& gate_;
  Database& database_;
  CacheBudget& budget_;
  BackPressure& back_pressure_;
  Events& events_;
  Latencies finds_;
  std::atomic<uint64_t> changed_bytes_ = 0;
  std::atomic<bool> allows_pages_;

  Mutex floor_mutex_{LockRank::kFloor};
  const std::string store_file_path_;
  StoreFile store_file_ ABSL_GUARDED_BY(floor_mutex_);
  // Held while the catalog and the tables change, and so across a sync.
  Mutex catalog_mutex_{LockRank::kCatalog};
  Catalog catalog_ ABSL_GUARDED_BY(catalog_mutex_);
  mutable Mutex tables_mutex_{LockRank::kTables};
  std::map<TableName, OpenTablePtr> tables_ ABSL_GUARDED_BY(tables_mutex_);
  // Of the tables that have gone, so that the store's count never falls.
  uint64_t past_single_hits_ ABSL_GUARDED_BY(tables_mutex_) = 0;
};

}  // namespace stowtable::internal
