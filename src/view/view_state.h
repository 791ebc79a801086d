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

#include <atomic>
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
  StatusOr<SnapshotInfo> WriteBackup(const std::string& folder,
                                     const BackupOptions& options) const;
  // So that a power cut cannot leave a snapshot ahead of its store.
  void SyncStore() const;

  TableSources tables = {};
  absl::Time time = {};  // which snapshots written from it carry
  std::shared_ptr<const snapshot::Chain> chain = {};  // null for a store
  // What the writer of a store may not yet have synced of these tables.
  std::vector<std::string> unsynced = {};
  uint64_t store_id = 0;  // 0 if unknown
};

// What stands behind a View.
class ViewState : public std::enable_shared_from_this<ViewState> {
 public:
  ViewState(ViewContent first, std::string path, bool follows)
      : folder(std::move(path)),
        follows_(follows),
        content_(std::make_shared<ViewContent>(std::move(first))) {}

  // A follower first looks at its folder, if that is due.
  std::shared_ptr<const ViewContent> Current();
  // These do what View's calls of the same names do.
  StatusOr<AnyTable> GetTable(const TableName& name);
  StatusOr<bool> Refresh();
  absl::Duration Age();

  const std::string folder;  // empty unless Refresh follows one

 private:
  void LookIfDue();
  absl::Time FreshAt();
  void WaitForFeed();

  const bool follows_;
  Published<ViewContent> content_;
  // When a look last began or ended, and when one last ended. A fork can take
  // the thread that is looking, so no flag says that one is.
  std::atomic<int64_t> turn_nanos_ = 0;
  std::atomic<int64_t> looked_nanos_ = 0;
};

inline View MakeView(ViewContent content, std::string folder = {}) {
  return Access::Make<View>(std::make_shared<ViewState>(
      std::move(content), std::move(folder), /*follows=*/false));
}

// A follower of the newest chain in `folder`. If that `is_feed`, it waits for
// the first.
StatusOr<View> FollowFolder(const std::string& folder, bool is_feed);

inline std::shared_ptr<const ViewContent> ContentOf(const View& view) {
  return Access::StateOf(view)->Current();
}

}  // namespace stowtable::internal
