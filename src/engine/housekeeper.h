#ifndef STOWTABLE_ENGINE_HOUSEKEEPER_H_
#define STOWTABLE_ENGINE_HOUSEKEEPER_H_

#include <atomic>
#include <mutex>

#include "absl/status/status.h"
#include "base/interrupt.h"
#include "base/worker.h"
#include "engine/auto_snapshots.h"
#include "engine/sweeper.h"
#include "engine/table_set.h"
#include "write/gate.h"

namespace stowtable::internal {

// An open store's own threads. They are separate so that a long job delays only
// those that can wait:
//
//   syncer   syncs and raises the floor, once a second
//   folder   folds journals, which writers may be waiting for
//   cacher   warms tables, and keeps the caches within the budget
//   sweeper  removes expired rows, which writers may be waiting for too
//   keeper   takes snapshots and gives back disk space
class Background {
 public:
  // `snapshots.folder` must be set.
  Background(Context& context, TableSet& tables, AutoSnapshotOptions snapshots);

  absl::Status Start();
  // `context.closing` must be set, which ends the long jobs. Call it before
  // destroying this.
  void Stop();

  // Does now all that the background would do in time, and waits for it.
  absl::Status CompactAll();
  // After Stop: leaves little for the next opening to replay.
  absl::Status PrepareToClose();

  absl::Status error() const;
  // Of automatic snapshots, and of those noted.
  absl::Time last_snapshot_time() const;
  void NoteSnapshot(absl::Time time);

 private:
  void EachSecond();
  void FoldWhatIsDue();
  CachedTablePtr NextToFold();
  absl::Status FoldTable(CachedTable& table);
  void TendCaches();
  void ShrinkCaches(const std::vector<CachedTablePtr>& tables);
  void SweepWhatIsDue();
  void KeepHouse();
  void KeepTable(CachedTable& table);
  absl::Status CompactUntil(std::atomic<bool>& stop);

  Context& context_;
  TableSet& tables_;
  AutoSnapshots snapshots_;
  Sweeper sweeper_;
  // One fold at a time bounds the memory that folds take.
  std::timed_mutex fold_mutex_;
  // Set when the caches are over the budget and hold only unfolded rows.
  std::atomic<bool> memory_pressure_ = false;
  std::atomic<int> compacts_running_ = 0;
  mutable std::mutex snapshot_time_mutex_;
  absl::Time noted_snapshot_time_ = absl::InfinitePast();
  LatestStatus floor_error_;
  LatestStatus snapshot_error_;
  Worker syncer_;
  Worker keeper_;
  BlockingWork compacts_;  // last, as its threads use the rest
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_ENGINE_HOUSEKEEPER_H_
