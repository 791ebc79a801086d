// Merging a table's runs, a segment at a time. One step of a table at a time,
// though folds may go on beside it. A crash or an error at any point leaves the
// table's content as it was.

#pragma once

#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "rows/merge_policy.h"
#include "storage/catalog.h"

namespace stowtable {

// Runs are counted from the oldest, since folds add others at the new end.
struct MergePlan {
  size_t older = 0;  // runs that the merge leaves beneath it
  size_t inputs = 0;
  bool is_begun = false;  // and so has a run of output just above its inputs
};

struct MergeRules {
  MergePolicy policy = {};
  // Whether rows of store format 1 are reason enough for a merge.
  bool ends_format1 = false;
  // Disk space to leave for writers, if a merge cannot free its inputs as it
  // goes: because a reader holds them, or because they are of format 1.
  uint64_t headroom = 0;
};

// The merge to work on next, if any is due. RESOURCE_EXHAUSTED if that is only
// the end of format 1, and there is no room for it.
StatusOr<std::optional<MergePlan>> PlanMerge(const StoredTable& table,
                                             const MergeRules& rules);

// Writes the merge's next segment, or passes a few segments' worth of dead
// rows. It keeps calling `poll`, whose error ends it. Returns the bytes that it
// wrote.
StatusOr<uint64_t> MergeStep(const StoredTable& table, const MergePlan& plan,
                             const MergeRules& rules,
                             absl::FunctionRef<Status()> poll);

}  // namespace stowtable
