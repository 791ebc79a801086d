// Keeps a folder of snapshots close behind an open store, for followers: a
// delta at each interval, merged by size so that the chain stays a few files
// long.
//
// Invariants:
// 1. A file's order is above that of all before it, so no follower goes back.
// 2. A merged file takes the id and the order of its newest input. So deltas
//    that name that one still find their parent.
// 3. A file is deleted only once others stand in for it.
// 4. Of its three threads, a merge never takes the last that is free. So deltas
//    and small merges go on beside a large one.
//
// The folder is the only record, so a reopened store carries on where it was.
// Thread-safe.

#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fork.h"
#include "base/threads/worker.h"
#include "engine/feed_chain.h"
#include "engine/job_record.h"
#include "stowtable/stats.h"

namespace stowtable::internal {

class Feed {
 public:
  // What it needs of the store.
  struct Source {
    std::function<absl::Time()> clock;
    // Grows with each change, before that is acknowledged.
    std::function<uint64_t()> changes;
    // Fails once the store's folder is no longer its own.
    std::function<Status()> check;
    std::function<StatusOr<TableSources>()> view;
    bool is_whole_store;
  };

  Feed(Source source, std::string folder, absl::Duration interval,
       Events& events);

  Status Start();
  // For Close, after the last write. Stops the threads, abandoning their
  // merges, and publishes what is left. A failure is only an event.
  void Finish() noexcept;
  void AddTo(StoreStats& stats) const;

 private:
  // A link that has its place, and what to write for it.
  struct Step {
    std::shared_ptr<const snapshot::Parent> parent = {};
    std::shared_ptr<const snapshot::Parent> place = {};
    TableSources tables = {};
    snapshot::WritePlan plan = {};
  };

  std::string PathOf(const snapshot::Parent& place) const {
    return folder_ + "/" + place.file_name;
  }
  void Work();
  bool TakeTurnToPublish();
  void Publish();
  StatusOr<std::optional<Step>> PlanStep();
  Status Attach();
  bool IsInPlace() const;
  Status WriteStep(const Step& step);
  StatusOr<snapshot::SnapshotFile> WriteFile(const Step& step);
  bool MergeIfDue();
  StatusOr<FeedLink> WriteMerged(const FeedMerge& merge);
  bool CheckInherited();
  void Abandon(const snapshot::Parent& place);

  const Source source_;
  const std::string folder_;
  const absl::Duration interval_;
  Events& events_;
  const Progress unless_finishing_;
  std::atomic<bool> is_finishing_ = false;
  // The chain cannot be trusted, and the next step starts a new one.
  std::atomic<bool> must_start_again_ = false;
  std::atomic<bool> is_planning_ = false;
  std::atomic<size_t> busy_threads_ = 0;
  std::atomic<uint64_t> bytes_written_ = 0;
  JobRecord publishing_{"the feed", events_};
  JobRecord merging_{"a merge of the feed", events_};

  // These belong to the thread that is planning a step.
  std::unique_ptr<DirectoryLock> lock_;
  std::optional<FileId> locked_folder_;
  std::optional<int64_t> highest_order_;

  mutable Mutex mutex_;
  FeedChain chain_ ABSL_GUARDED_BY(mutex_);
  // The chain's top has all that the source had at this count of changes.
  std::optional<uint64_t> changes_seen_ ABSL_GUARDED_BY(mutex_);
  // Files from an earlier opening, which have yet to be read through.
  std::vector<snapshot::SnapshotFile> inherited_ ABSL_GUARDED_BY(mutex_);
  // The files of an old chain, which followers need until the new has begun.
  std::vector<std::string> superseded_ ABSL_GUARDED_BY(mutex_);
  absl::Time fresh_at_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::chrono::steady_clock::time_point> last_turn_
      ABSL_GUARDED_BY(mutex_);
  bool may_have_merge_ ABSL_GUARDED_BY(mutex_) = false;

  std::array<Worker, 3> threads_;  // last, as they use the rest
};

}  // namespace stowtable::internal
