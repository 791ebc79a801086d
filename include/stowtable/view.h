// Reading tables as they were at one instant, and checking and comparing them.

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
  // A store is opened without changing its data, and cannot be opened for
  // writing meanwhile. UNAVAILABLE if a writer has it.
  static absl::StatusOr<View> Open(const std::string& path);

  // For a view of a folder: moves it, and all its tables at once, to the newest
  // complete chain, and says whether that is a new one. Cursors stay where they
  // were. A table that is gone or has another type then gives NOT_FOUND. After
  // an error the view is unchanged. Other views return false.
  absl::StatusOr<bool> Refresh() const;

  // In name order.
  std::vector<TableInfo> ListTables() const;
  // The files in use, the full snapshot first. Empty for a store.
  std::vector<SnapshotInfo> Snapshots() const;

  // NOT_FOUND if there is no such table.
  absl::StatusOr<AnyTable> GetTable(const TableName& name) const;
  template <typename K, typename V>
  absl::StatusOr<Table<K, V>> GetTable(const TableName& name) const {
    return Table<K, V>::From(GetTable(name));
  }

  // As Store::WriteSnapshot. With no options, this merges a chain into one file
  // that keeps the id and time of its last delta, and so can stand in for it.
  absl::StatusOr<SnapshotInfo> WriteSnapshot(
      const std::string& path, const SnapshotOptions& options = {}) const;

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
