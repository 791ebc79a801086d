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

// The merge to work on next, if any is due. With `ends_format1`, rows of store
// format 1 are reason enough for one.
StatusOr<std::optional<MergePlan>> PlanMerge(const StoredTable& table,
                                             const MergePolicy& policy,
                                             bool ends_format1);

// Writes the merge's next segment. It keeps calling `poll`, whose error ends
// it.
Status MergeStep(const StoredTable& table, const MergePlan& plan,
                 absl::FunctionRef<Status()> poll);

}  // namespace stowtable
