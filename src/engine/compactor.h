// Decides when to merge a table's runs, and when to give back the disk space of
// its trimmed journal and its dead segments. Thread-safe. It takes one step at
// a time in the whole store, which bounds the memory and the disk that this
// needs.

#pragma once

#include <atomic>

#include "engine/table_set.h"
#include "storage/merge_runs.h"

namespace stowtable::internal {

class Compactor {
 public:
  // `journal_bound` is how much disk the journal may yet need.
  Compactor(const Gate& gate, TableSet& tables, Database& database,
            Events& events, uint64_t journal_bound)
      : gate_(gate),
        tables_(tables),
        database_(database),
        events_(events),
        journal_bound_(journal_bound) {}

  // Takes a step of what is overdue, or of anything worth doing if the table is
  // idle. Says whether there may be more, and records a failure for Stats.
  bool StepIfDue(OpenTable& table);
  // All that is worth doing. It ends with CANCELLED soon after `stop` is set.
  // `report` hears about what share of the table has been rewritten.
  Status CompactNow(OpenTable& table, std::atomic<bool>& stop,
                    absl::FunctionRef<void(double)> report);
  // For a fold: merges if runs are piling up, and so holds writers back.
  void MakeRoomForRun(OpenTable& table);
  // For Close. It goes on with overdue merges until `merge_until`, so that a
  // store that is only ever open for a moment still gets them done.
  Status BeforeClosing(OpenTable& table, absl::Time merge_until);

 private:
  void NoteStep(const OpenTable& table, const Runs& before, const Runs& after,
                uint64_t bytes, absl::Duration took);
  // Says whether there was a step to take.
  StatusOr<bool> Merge(OpenTable& table, Thrift thrift,
                       absl::FunctionRef<Status()> poll);
  MergeRules RulesFor(Thrift thrift, const Runs& runs) const;
  Status UnlessClosing() const;
  Status FreeSegments(OpenTable& table, std::atomic<bool>* stop = nullptr);

  const Gate& gate_;
  TableSet& tables_;
  Database& database_;
  Events& events_;
  const uint64_t journal_bound_;
  Mutex mutex_{LockRank::kMerge};
};

}  // namespace stowtable::internal
