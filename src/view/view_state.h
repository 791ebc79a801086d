// src/view is reading without a cache: views, cursors, verify and diff. All are
// written against TableSource, and so serve stores and snapshots alike.
//
// Invariants:
// 1. A view's content is one instant of all its tables, and never changes.
//    Refresh swaps the whole of it for another.
// 2. Nothing here writes to a store, makes its writer wait, or takes a lock. So
//    a view of snapshots also works in a child of fork().
//
// Any thread may use a view. A cursor is for one thread at a time.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "snapshot/chain.h"
#include "stowtable/view.h"
#include "view/published.h"
#include "view/table_handle.h"

namespace stowtable::internal {

// Tables at one instant.
struct ViewContent {
  static ViewContent Of(snapshot::Chain chain);

  // `name` is canonical. Allocates nothing, since every Find may come here.
  StatusOr<TableSourcePtr> Find(const TableName& name) const;
  // The named tables, once each and in name order; all if `names` is empty.
  // NOT_FOUND names a missing one.
  StatusOr<TableSources> Select(const std::vector<TableName>& names) const;
  // Whether `count` of these tables are all that their store had, if known.
  std::optional<bool> IsWholeStore(size_t count) const {
    if (count < tables.size()) return false;
    return chain != nullptr ? chain->last().info.whole_store : true;
  }
  // These do what View's calls of the same names do.
  Status Verify(const Progress& progress) const;
  StatusOr<SnapshotInfo> WriteSnapshot(const std::string& path,
                                       const SnapshotOptions& options) const;

  TableSources tables = {};
  absl::Time time = {};  // which snapshots written from it carry
  std::shared_ptr<const snapshot::Chain> chain = {};  // null for a store
};

// What stands behind a View.
class ViewState : public std::enable_shared_from_this<ViewState> {
 public:
  ViewState(ViewContent first, std::string path)
      : content(std::make_shared<ViewContent>(std::move(first))),
        folder(std::move(path)) {}

  StatusOr<AnyTable> GetTable(const TableName& name) const;
  StatusOr<bool> Refresh();

  Published<ViewContent> content;
  const std::string folder;  // empty unless Refresh follows one
};

inline View MakeView(ViewContent content, std::string folder = {}) {
  return Access::Make<View>(
      std::make_shared<ViewState>(std::move(content), std::move(folder)));
}

inline std::shared_ptr<const ViewContent> ContentOf(const View& view) {
  return Access::StateOf(view)->content.Get();
}

}  // namespace stowtable::internal
