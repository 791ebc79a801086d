// Reading tables from outside their store: as they were at one instant, or as
// its feed keeps them fresh. Also checking and comparing them.

#ifndef STOWTABLE_VIEW_H_
#define STOWTABLE_VIEW_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stowtable/options.h"
#include "stowtable/table.h"

namespace stowtable {
namespace internal {
class ViewState;
}  // namespace internal

// Read-only tables at one instant. A handle: cheap to copy, safe to use from
// any threads at once, and kept alive by its tables and cursors.
class View {
 public:
  // `path` is a snapshot, a delta whose parents lie beside it, a folder of them
  // (the newest complete chain), or a store.
  //
  // Snapshots are mapped, not loaded: they take no lock, processes share their
  // pages, and the view survives fork(). Each chunk is verified when first
  // read, so any read may give DATA_LOSS. A missing parent is NOT_FOUND, a
  // wrong one DATA_LOSS.
  //
  // A store may have a writer, in any process. The view holds every write that
  // was acknowledged before the call, and stays as it is whatever the writer
  // does. It needs only read permission, and neither changes the store nor
  // holds up a writer. It keeps deleted files on the disk until it is gone, and
  // does not survive fork(). DATA_LOSS if the store is damaged.
  static absl::StatusOr<View> Open(const std::string& path);

  // A view that keeps itself fresh. `path` is a store with a feed (see
  // StoreOptions::feed_interval), or any folder of snapshots. It is a view of
  // that folder, which a call refreshes if none has for 50 ms. So it has no
  // thread, and survives fork(). Each call answers from one instant, and never
  // from an earlier one than a call that returned before it began. If the
  // folder cannot be read it stays where it is: Age shows that, and Refresh
  // says why.
  //
  // FAILED_PRECONDITION if the store has no feed's folder; one that is no
  // longer written shows in Age. UNAVAILABLE if the first file of a new feed
  // has not come after five seconds.
  static absl::StatusOr<View> Follow(const std::string& path);

  // For a view of a folder: moves it, and all its tables at once, to the newest
  // complete chain, and says whether that is a new one. Cursors stay where they
  // were. A table that is gone or has another type then gives NOT_FOUND. After
  // an error the view is unchanged. Other views return false.
  absl::StatusOr<bool> Refresh() const;

  // How long ago the rows are last known to have been their store's. A feed
  // vouches for its rows even while nothing changes, as long as the store is
  // open. It compares this machine's clock with the writer's.
  absl::Duration Age() const;

  // In name order.
  std::vector<TableInfo> ListTables() const;
  // The files in use, the full snapshot first. Empty for a store.
  std::vector<SnapshotInfo> Snapshots() const;

  // NOT_FOUND if there is no such table. A follower first waits, for up to two
  // seconds, until a running feed has caught up with the call.
  absl::StatusOr<AnyTable> GetTable(const TableName& name) const;
  template <typename K, typename V>
  absl::StatusOr<Table<K, V>> GetTable(const TableName& name) const {
    return Table<K, V>::From(GetTable(name));
  }

  // As Store::WriteSnapshot. With no options, this merges a chain into one file
  // that keeps the id and time of its last delta, and so can stand in for it.
  absl::StatusOr<SnapshotInfo> WriteSnapshot(
      const std::string& path, const SnapshotOptions& options = {}) const;
  // Adds a snapshot to `folder`, which is made if missing: a delta if its last
  // chain verifies and has room, and otherwise a full one. Then deletes old
  // chains. UNAVAILABLE while another backup is writing there. DATA_LOSS, with
  // the new file in place, if a chain that was to be kept does not verify.
  absl::StatusOr<SnapshotInfo> WriteBackup(
      const std::string& folder, const BackupOptions& options = {}) const;

  // Reads everything, in bounded memory, and checks each checksum, row count
  // and key order. DATA_LOSS names the first fault.
  absl::Status Verify(const Progress& progress = {}) const;

 private:
  friend struct internal::Access;
  explicit View(std::shared_ptr<internal::ViewState> state)
      : state_(std::move(state)) {}
  std::shared_ptr<internal::ViewState> state_;
};

struct DiffOptions {
  // Floating-point elements this close are equal, as are any two NaNs. At 0,
  // bits are compared.
  double tolerance = 0;
  // How many differing keys to report for each table.
  size_t max_keys = 10;
  Progress progress = {};
};

struct TableDiff {
  enum class Kind { kSame, kRowsDiffer, kTypesDiffer, kOnlyLeft, kOnlyRight };
  enum class Change { kOnlyLeft, kOnlyRight, kChanged };
  struct Key {
    Array key = {};
    Change change = Change::kChanged;
  };

  TableName name = {};
  Kind kind = Kind::kSame;
  // Rows.
  int64_t same = 0;
  int64_t changed = 0;
  int64_t only_left = 0;
  int64_t only_right = 0;
  std::vector<Key> first_keys = {};
};

// One entry for each table of either view, in name order. Streams both, so
// memory is bounded. Thread-safe; fails as reading the views does.
absl::StatusOr<std::vector<TableDiff>> Diff(const View& left, const View& right,
                                            const DiffOptions& options = {});

}  // namespace stowtable

#endif  // STOWTABLE_VIEW_H_
