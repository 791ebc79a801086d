#ifndef STOWTABLE_ENGINE_TABLE_SET_H_
#define STOWTABLE_ENGINE_TABLE_SET_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "recovery/directory.h"
#include "table/cached_table.h"
#include "write/gate.h"

namespace stowtable::internal {

// Which tables an open store has. Creating, replacing, restoring and dropping
// are one operation: switch some names to other families in one write to the
// catalog. Thread-safe.
class TableSet {
 public:
  using ByKey = std::map<TableName, CachedTablePtr>;

  struct Change {
    TableName key;
    CachedTablePtr old;               // null if the name is free
    std::optional<StoredTable> next;  // none to drop the table
  };
  using Changes = std::vector<Change>;
  using Plan = absl::FunctionRef<absl::StatusOr<Changes>(const ByKey&)>;

  TableSet(Context& context, Catalog catalog, std::string store_file_path,
           StoreFile store_file);
  absl::Status Replay(const std::vector<StoredTablePtr>& tables);

  // Null if there is none.
  CachedTablePtr Find(const TableName& key) const;
  // In name order.
  std::vector<CachedTablePtr> All() const;
  static bool IsPrivate(const CachedTable& table);
  // The key for a new table.
  static TableName KeyOf(const StoredTable& table);
  // Puts `table` in the place of whatever has its name in `tables`.
  static Change Put(const ByKey& tables, const StoredTable& table);

  // Makes the changes that `plan` derives from the tables, all or none. It is
  // called under a lock, and again if they change meanwhile.
  absl::Status Switch(Plan plan);
  // For a caller that holds the table's writer mutex.
  absl::Status Replace(const CachedTablePtr& table, StoredTable next);
  // Forgets a private table, even when writes have stopped.
  void DropPrivate(const CachedTablePtr& table);

  // The tables that are not private, at one instant, which is then made
  // durable.
  absl::StatusOr<TableSources> View();
  // Syncs, and records how far everything has got in the STORE file.
  absl::Status RaiseFloor();
  // Returns when the changes and writes under way have ended.
  void WaitForWriters();
  void EndAll(const absl::Status& reason);

 private:
  struct Switched;
  absl::Status Publish(Changes& changes, std::vector<Switched>& switched);
  void Finish(std::vector<Switched>& switched);

  Context& context_;
  // Held while the catalog and the tables change, so across a sync.
  std::mutex catalog_mutex_;
  Catalog catalog_;
  mutable std::mutex tables_mutex_;
  ByKey tables_;

  std::mutex floor_mutex_;  // before catalog_mutex_
  const std::string store_file_path_;
  StoreFile store_file_;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_ENGINE_TABLE_SET_H_
