// When tables with expiry are swept, and how fast they may grow meanwhile.
//
// A sweep looks at each row once, so under a steady load a table exceeds its
// live rows by about as many as are added from one sweep to the next. Two rules
// keep that a small part of a table of n rows, however fast it is written:
//
// 1. Once any row has expired, a sweep starts at the latest when n / 4 rows
//    have been added since the last one started. Writers that add n / 8 more
//    wait for it.
// 2. During a sweep, writers may add n / 8 rows, and one more for every four
//    that it has read. Beyond that they wait.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/threads/worker.h"
#include "engine/open_table.h"
#include "engine/sweep.h"

namespace stowtable::internal {

// One thread at a time.
class Sweeper {
 public:
  Sweeper(Committer& committer, StoreClock clock)
      : committer_(committer), clock_(std::move(clock)) {}

  // Takes a step with each table that needs one, so that a large table does not
  // hold up a small one. Returns whether to call again at once.
  bool Step(const std::vector<OpenTablePtr>& tables);

 private:
  struct Schedule {
    uint64_t generation = 0;
    absl::Duration time_to_live;
    std::optional<Sweep> sweep;
    // As they were when the latest sweep started.
    absl::Time started;
    int64_t added = 0;
    int64_t rows = 0;
    uint64_t request = 0;
    absl::Time rest_until = absl::InfinitePast();
  };

  bool StepTable(OpenTable& table, const CachedTable::Version& version,
                 std::span<TableWriter* const> dependents, Schedule& schedule);
  bool IsDue(OpenTable& table, const Schedule& schedule) const;
  static void Finish(OpenTable& table, absl::Duration time_to_live,
                     const Status& status, Schedule& schedule);

  Committer& committer_;
  const StoreClock clock_;
  std::map<OpenTablePtr, Schedule> schedules_;
};

// Has the Sweeper's `thread` sweep the table, if it has expiry, and waits.
Status SweepNow(OpenTable& table, Worker& thread, const Gate& gate);

}  // namespace stowtable::internal
