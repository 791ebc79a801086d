// What stands behind a View, and the store's ways to make and read one.

#ifndef STOWTABLE_VIEW_VIEW_STATE_H_
#define STOWTABLE_VIEW_VIEW_STATE_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rows/source.h"
#include "snapshot/folder.h"
#include "stowtable/view.h"
#include "view/published.h"

namespace stowtable::internal {

// Tables at one instant.
struct ViewContent {
  // Whether `count` of these tables are all that their store had, if known.
  std::optional<bool> IsWholeStore(size_t count) const {
    if (count < tables.size()) return false;
    return chain != nullptr ? chain->last().info.whole_store : true;
  }

  TableSources tables = {};
  absl::Time time = {};
  std::shared_ptr<const snapshot::Chain> chain = {};  // null for a store
};

class ViewState {
 public:
  ViewState(const std::shared_ptr<const ViewContent>& first, std::string path)
      : content(first), folder(std::move(path)) {}

  Published<ViewContent> content;
  const std::string folder;  // empty unless Refresh follows one
};

// A store's view. Snapshots written from it carry `time`.
View MakeView(TableSources tables, absl::Time time);

std::shared_ptr<const ViewContent> ContentOf(const View& view);

// The named tables, once each and in name order; all if `names` is empty.
// NOT_FOUND names a missing one.
absl::StatusOr<TableSources> SelectTables(const View& view,
                                          const std::vector<TableName>& names);

// The newest chain in `folder` that is `wanted` and passes Verify, or
// NOT_FOUND. Adds to `skipped` one message for each file that is at fault.
// Refresh does not move it.
absl::StatusOr<View> OpenNewestVerified(
    const std::string& folder, const Progress& progress,
    std::vector<std::string>& skipped,
    snapshot::ChainFilter wanted = [](const snapshot::Chain&) { return true; });

}  // namespace stowtable::internal

#endif  // STOWTABLE_VIEW_VIEW_STATE_H_
