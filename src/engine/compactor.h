// Decides when to merge a table's runs, and when to give back the disk space of
// its trimmed journal and its dead segments. Thread-safe. It takes one step at
// a time in the whole store, which bounds the memory and the disk that this
// needs.

#pragma once

#include <atomic>

#include "engine/table_set.h"

namespace stowtable::internal {

class Compactor {
 public:
  Compactor(const Gate& gate, TableSet& tables, Database& database)
      : gate_(gate), tables_(tables), database_(database) {}

  // Takes a step of what is overdue, or of anything worth doing if the table is
  // idle. Says whether there may be more, and records a failure for Stats.
  bool StepIfDue(OpenTable& table);
  // All that is worth doing. It ends with CANCELLED soon after `stop` is set.
  Status CompactNow(OpenTable& table, std::atomic<bool>& stop);
  // For a fold: merges if runs are piling up, and so holds writers back.
  void MakeRoomForRun(OpenTable& table);
  // For Close. With a step of any merge that is overdue, a store that is only
  // ever open for a moment still gets its merges done.
  Status BeforeClosing(OpenTable& table, bool has_folded);

 private:
  // Says whether there was a step to take.
  StatusOr<bool> Merge(OpenTable& table, Thrift thrift,
                       absl::FunctionRef<Status()> poll);
  Status FreeSegments(OpenTable& table, std::atomic<bool>* stop = nullptr);

  const Gate& gate_;
  TableSet& tables_;
  Database& database_;
  Mutex mutex_{LockRank::kMerge};
};

}  // namespace stowtable::internal
