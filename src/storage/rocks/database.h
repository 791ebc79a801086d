// src/storage/rocks wraps RocksDB, and knows nothing of tables. This is one
// database, with the rules that make it safe to rely on:
//
// 1. After a failed write to the WAL or the MANIFEST, or a failed flush,
//    nothing more is written or synced until it is reopened. RocksDB would go
//    on without the failed write, and some versions abort on a sync after one.
// 2. Every use holds an OpenGuard, so Close can wait for uses and refuse later
//    ones. Families and snapshots may therefore outlive Close, harmlessly.
// 3. A family is dropped only when its last reference goes, so no write can
//    name a dropped family, which would block all later writes.
// 4. Writes also stop once its folder has been deleted, moved or replaced.
// 5. Work that needs much disk space looks for it first, so that it does not
//    cause a failure of the first kind.
//
// Everything here is thread-safe.

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/arena.h"
#include "base/fork.h"
#include "base/status.h"
#include "base/threads/latencies.h"
#include "base/threads/mutex.h"
#include "storage/rocks/database_options.h"
#include "storage/rocks/disk_reserve.h"
#include "storage/rocks/piece_cache.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Snapshot;
class WriteBatch;
}  // namespace rocksdb

namespace stowtable {

class Database;
class RocksSettings;

// One column family, named after the generation of the table that it holds.
class Family {
 public:
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  // Unless the catalog names it, leaves the family for DropUnused.
  ~Family();

  Database& database() const { return *database_; }
  uint64_t generation() const { return generation_; }
  rocksdb::ColumnFamilyHandle* handle() const { return handle_; }
  void set_in_catalog(bool in_catalog) { in_catalog_ = in_catalog; }

 private:
  friend class Database;
  Family(std::shared_ptr<Database> database, uint64_t generation,
         rocksdb::ColumnFamilyHandle* handle)
      : database_(std::move(database)),
        generation_(generation),
        handle_(handle) {}

  const std::shared_ptr<Database> database_;
  const uint64_t generation_;
  rocksdb::ColumnFamilyHandle* const handle_;
  std::atomic<bool> in_catalog_ = false;
};

// One moment of the database, for reading. Null means now. A plain "snapshot"
// outside src/storage is one of our files.
using RocksSnapshot = std::shared_ptr<const rocksdb::Snapshot>;

class Database : public std::enable_shared_from_this<Database> {
 public:
  struct Leave {
    void operator()(Database* database) const;
  };
  // Keeps the database open. Guards may nest.
  using OpenGuard = std::unique_ptr<Database, Leave>;

  // `held` lives until the database closes. DATA_LOSS if files are missing.
  static StatusOr<std::shared_ptr<Database>> Open(
      const DatabaseOptions& options, std::shared_ptr<const void> held = {});
  ~Database();
  void Close();

  StatusOr<OpenGuard> KeepOpen();
  // These need an OpenGuard.
  DiskReserve& reserve() { return reserve_; }
  // For journals that are read into memory. Null if the database is read-only,
  // as no thread would then release them.
  const std::shared_ptr<SpareChunks>& spare_chunks() const {
    return spare_chunks_;
  }
  rocksdb::DB& db() const { return *db_; }
  const RocksSettings& settings() const { return *settings_; }
  PieceCache& pieces() { return pieces_; }
  void CachePiece(PieceCache::Key key, std::shared_ptr<const void> piece,
                  size_t bytes);
  // Held while any seal changes. So under it, the seals in memory are those
  // that a RocksDB snapshot sees.
  Mutex& sealing_mutex() { return sealing_mutex_; }
  // For files on their way in. Emptied when the database opens.
  std::string scratch_folder() const { return options_.path + "/scratch"; }

  // Hands out a family that Open found, once. Null if there is no such family.
  std::shared_ptr<Family> ClaimFamily(uint64_t generation);
  // Drops the families that nobody has claimed.
  Status DropOrphans();
  // Drops the families whose last reference has gone. Each call to drop any
  // rewrites the options of all, so they go together.
  Status DropUnused();
  StatusOr<std::shared_ptr<Family>> NewFamily();

  // A failure is UNKNOWN, as the write may be there after reopening.
  Status Write(rocksdb::WriteBatch& batch, bool sync);
  // Makes every write that has returned, or that a reader has seen, durable.
  Status Sync();
  bool is_synced() const {
    const uint64_t synced = lazy_synced_;
    return synced == lazy_begun_;
  }
  // For one that pins its files: what its writer may not have synced.
  std::vector<std::string> PathsToSync() const;
  // Stops writes, and says why, if the folder is no longer the one opened.
  Status CheckInPlace();
  StatusOr<RocksSnapshot> TakeSnapshot();
  // Empties a long WAL into table files, so that the next Open is quick.
  Status Checkpoint();
  // RESOURCE_EXHAUSTED unless the reserve is full and `bytes` more would fit.
  Status CheckRoom(uint64_t bytes, std::string_view purpose);
  // Runs work that must succeed even on a full disk, and writes little.
  Status WithReserve(absl::FunctionRef<Status()> work);
  // While false, manual compactions end with CANCELLED, running ones too.
  void AllowCompactions(bool allow);

  // FAILED_PRECONDITION, with the cause, once writes have stopped.
  Status Writable() const;
  // Every later write and sync then fails, naming the first `cause` given.
  void StopWrites(const Status& cause);
  bool read_only() const {
    return options_.mode >= DatabaseOptions::Mode::kRead;
  }

  uint64_t syncs() const { return syncs_; }
  const Latencies& sync_latency() const { return sync_latency_; }
  uint64_t MemoryBytes();

 private:
  friend class Family;
  using Handles = std::set<rocksdb::ColumnFamilyHandle*>;

  // Close must release the snapshots that are still held, so each takes a slot
  // in a list. The list only grows, and so needs no lock.
  struct SnapshotSlot {
    std::atomic<bool> taken = true;
    const rocksdb::Snapshot* snapshot = nullptr;
    SnapshotSlot* next = nullptr;
  };
  Database(DatabaseOptions options, std::shared_ptr<const void> held);
  Status OpenForReading();
  Status OpenForWriting();
  Status OpenRocks();
  Status FlushAll();
  size_t CountFamilies() const;
  void Adopt(std::vector<rocksdb::ColumnFamilyHandle*>& handles)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(unclaimed_mutex_);
  Status CheckFile(const std::string& name, uint64_t bytes) const;
  Status AddSpareFamilies() ABSL_EXCLUSIVE_LOCKS_REQUIRED(unclaimed_mutex_);
  void Release(rocksdb::ColumnFamilyHandle* handle, bool drop);

  const DatabaseOptions options_;
  const ProcessMark process_;
  std::shared_ptr<const void> held_;
  std::unique_ptr<RocksSettings> settings_;
  std::unique_ptr<rocksdb::DB> db_;
  DiskReserve reserve_;
  PieceCache pieces_;
  const std::shared_ptr<SpareChunks> spare_chunks_ =
      read_only() ? nullptr : std::make_shared<SpareChunks>();
  Mutex sealing_mutex_{LockRank::kSealing};

  std::atomic<int> guards_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<SnapshotSlot*> slots_ = nullptr;

  mutable Mutex mutex_;
  Status stop_cause_ ABSL_GUARDED_BY(mutex_);
  Handles handles_ ABSL_GUARDED_BY(mutex_);
  // Families that nobody refers to any more, and that wait to be dropped.
  Handles unused_ ABSL_GUARDED_BY(mutex_);
  Mutex dropping_mutex_{LockRank::kStorage};
  // Families that hold no table: found at opening, or made ahead of need.
  Mutex unclaimed_mutex_{LockRank::kStorage};
  std::map<uint64_t, rocksdb::ColumnFamilyHandle*> unclaimed_
      ABSL_GUARDED_BY(unclaimed_mutex_);

  std::atomic<bool> stopped_ = false;
  std::atomic<uint64_t> syncs_ = 0;
  Latencies sync_latency_;
  std::atomic<uint64_t> wal_bytes_ = 0;
  // How many writes without a sync have begun, have ended, and had ended before
  // a later sync began. Sync has nothing to do while the first equals the last.
  std::atomic<uint64_t> lazy_begun_ = 0;
  std::atomic<uint64_t> lazy_ended_ = 0;
  std::atomic<uint64_t> lazy_synced_ = 0;
};

}  // namespace stowtable
