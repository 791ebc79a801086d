// src/engine is an open store, from Open to Close: its tables, and the threads
// that look after them. Only this class knows all the parts. It hands each of
// them the few others that it needs.
//
// Invariants:
// 1. Users' handles own the engine and its own threads do not, so the last
//    handle closes it.
// 2. Close shuts the gate, stops the threads, waits for the writes under way,
//    and only then syncs. So every write that was acknowledged is kept.
// 3. A background job that fails has changed no row. Its error shows in Stats,
//    and it is tried again.
//
// Any thread may call the engine. Its own are separate, so that a long job
// delays only those that can wait:
//
//   stow-syncer    syncs and raises the floor, once a second
//   stow-journal   folds journals, which writers may be waiting for
//   stow-cacher    warms tables, and keeps the caches within the budget
//   stow-sweeper   removes expired rows, which writers may be waiting for too
//   stow-merger    merges runs and gives back disk space
//   stow-keeper    takes snapshots, and deletes the files of dropped tables
//   stow-feeder    three of them write the feed, if there is one
//   stow-events    calls the event callback, if there is one

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/threads/worker.h"
#include "engine/auto_snapshots.h"
#include "engine/compactor.h"
#include "engine/feed.h"
#include "engine/fold_job.h"
#include "engine/sweeper.h"
#include "engine/table_set.h"
#include "recovery/directory.h"

namespace stowtable::internal {

class Engine {
 public:
  static StatusOr<std::shared_ptr<Engine>> Open(const std::string& path,
                                                const StoreOptions& options);
  ~Engine() { Close().IgnoreError(); }
  Status Close();

  const Gate& gate() const { return gate_; }
  Database& database() const { return *database_; }
  Committer& committer() { return committer_; }
  TableSet& tables() { return tables_; }
  // The named tables at one instant.
  StatusOr<ViewContent> ViewTables();
  absl::Time Now() const { return clock_(); }
  // How much memory a load may take to sort its rows.
  size_t sort_bytes() const { return back_pressure_.bound() / 2; }

  // Has the background warm the tables that are wanted, without delay.
  void WakeCacher() { cache_thread_.Wake(); }
  // Does now all that the background would do in time, and waits for it.
  Status Compact(const Progress& progress);
  // For one that the user took, of all tables or of `chosen` ones.
  void NoteSnapshot(const SnapshotInfo& info, bool chosen, absl::Duration took);
  StatusOr<StoreStats> Stats();
  StatusOr<TableStats> Stats(OpenTable& table) const;

 private:
  struct MemoryPlan;

  Engine(const StoreOptions& options, const MemoryPlan& plan,
         OpenDatabase& opened, const Directory& directory,
         const StoreFile& store_file);
  Status ShutDown();
  Status Settle();

  // These are in background.cc.
  Status StartFeed(const StoreOptions& options, const std::string& folder);
  Status StartThreads();
  void StopThreads();
  void WakeWhatIsDue();
  void EachSecond();
  void ReleaseSpareMemory(absl::Duration if_idle_for);
  void NoteStallsAndStop();
  void FoldWhatIsDue();
  void TendCaches();
  void SweepWhatIsDue();
  void CompactWhatIsDue();
  void KeepHouse();
  Status CompactUntil(std::atomic<bool>& stop, std::atomic<int64_t>& rows_done);
  Status ShortenNextReplay();

  const std::shared_ptr<Database> database_;
  const uint64_t store_id_;
  const StoreClock clock_;
  Events events_{clock_};
  Gate gate_;
  CacheBudget budget_;
  BackPressure back_pressure_;
  Committer committer_;
  TableSet tables_;
  Compactor compactor_;
  FoldJob folds_;
  Sweeper sweeper_;
  AutoSnapshots snapshots_;
  std::unique_ptr<Feed> feed_;  // null without one
  JobRecord floor_record_{"a sync", events_};
  JobRecord snapshot_record_{"an automatic snapshot", events_};
  JobRecord write_record_{"writing", events_};
  // As far as events have told. The syncer's own, and then Close's.
  uint64_t stalls_told_ = 0;
  absl::Duration stall_time_told_;

  Mutex close_mutex_{LockRank::kClose};
  // Until it is set, opening has not got far enough for anything to be written.
  bool replayed_ = false;

  // Last, as they use the rest.
  Worker sync_thread_;
  Worker fold_thread_;
  Worker cache_thread_;
  Worker sweep_thread_;
  Worker merge_thread_;
  Worker keep_thread_;
  BlockingWork compacts_;
};

}  // namespace stowtable::internal
