// A store: one directory of durable lookup tables, written by one process.
// Others read it through view.h.
//
//   auto store = stowtable::Store::Open("data");
//   auto users = store->OpenTable<int64_t, float>(
//       {.shared_name = "users", .value_shape = {16}});
//   users->Insert(keys, values);
//   users->Find(keys, default_value, out);
//
// Caveats: the directory must be on a local file system that honours fsync. A
// child of fork() cannot use its parent's store (it can follow its feed), and
// must end with _exit() or exec, since exit() would wait for a thread of
// RocksDB's. types.h lists the status codes.

#ifndef STOWTABLE_STORE_H_
#define STOWTABLE_STORE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/options.h"
#include "stowtable/recover.h"
#include "stowtable/stats.h"
#include "stowtable/table.h"
#include "stowtable/view.h"

namespace stowtable {
namespace internal {
class Engine;
class LoadState;
}  // namespace internal

// Reads and writes tables, through one transaction for each, in their order.
using UpdateFunction = std::function<absl::Status(std::span<Transaction>)>;

// Writes to several tables of one store, which Store::Apply makes in order and
// as one. Arguments are as for AnyTable; they are copied here and checked by
// Apply. One thread at a time.
class Commit {
 public:
  Commit& Insert(const AnyTable& table, Elements keys, Elements values);
  Commit& Remove(const AnyTable& table, Elements keys);
  Commit& Accumulate(const AnyTable& table, Elements keys, Elements deltas);
  // Each Apply runs `edit` as Store::Update would. It sees the writes that come
  // before it here, and its error is the whole commit's.
  Commit& Update(std::vector<AnyTable> tables, UpdateFunction edit);

 private:
  friend class Store;
  enum class Kind { kInsert, kRemove, kAccumulate, kUpdate };
  struct Step {
    Kind kind;
    std::vector<AnyTable> tables;
    Array keys = {};
    Array values = {};
    UpdateFunction edit = {};
  };
  std::vector<Step> steps_;
};

// Fills a table with any number of rows, in any order, in bounded memory.
// Nothing shows until Finish, so destroying a loader abandons the load. One
// thread at a time. After an error or Finish, every call fails.
class Loader {
 public:
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  // `places` says where each row came from (a line, say), for the message about
  // a repeated key, and must not descend. Without it rows count from 1. A
  // repeat is refused here if both rows are seen to be in memory, and else by
  // Finish.
  absl::Status Add(Elements keys, Elements values,
                   std::span<const int64_t> places = {});
  // Publishes all the rows at once, synced, and returns how many distinct keys
  // were added. INVALID_ARGUMENT for a repeated key under OnDuplicate::kError;
  // otherwise errors are a write's. A large merge holds off the table's
  // writers.
  absl::StatusOr<int64_t> Finish();

 private:
  friend struct internal::Access;
  explicit Loader(std::unique_ptr<internal::LoadState> state);
  std::unique_ptr<internal::LoadState> state_;
};

// A handle: cheap to copy and safe to use from any threads at once. The store
// closes with Close, or with the last handle to it or to one of its tables.
// Calls that create, drop, replace, rename, copy or alter tables are synced
// whatever the Durability, are all or nothing, and fail as writes do
// (any_table.h).
class Store {
 public:
  // Creates `path` but not its parents. UNAVAILABLE, with the holder's pid, if
  // the store is open here or elsewhere. DATA_LOSS, with no data modified, if
  // writes or files are missing. FAILED_PRECONDITION if `path` holds other
  // files. On a full disk it opens, and refuses writes until there is room.
  static absl::StatusOr<Store> Open(const std::string& path,
                                    const StoreOptions& options = {});

  // Makes a new store at `path` from anything that View::Open reads. After a
  // failure or a crash there is no store. ALREADY_EXISTS if there was one.
  static absl::Status RestoreNew(const std::string& snapshot,
                                 const std::string& path,
                                 const RestoreOptions& options = {});

  // Sets a damaged database aside and builds a new one. Each table comes from
  // the database as far as that is provably right, or from the newest snapshot
  // that holds it and verifies, if that is later. The store must not be open.
  // If interrupted, run it again. DATA_LOSS, changing nothing, if there is
  // nothing to build on.
  static absl::StatusOr<RecoveryReport> Recover(
      const std::string& path, const RecoverOptions& options = {});

  // Waits for writes in progress, syncs, brings the feed up to date, and frees
  // the directory for others. Returns why writes had stopped, if they had; a
  // failure of the feed is only an event. Closing again does nothing.
  absl::Status Close() const;
  // Makes every write that has returned survive a power cut. Like Close, it is
  // FAILED_PRECONDITION if the folder has been deleted, moved or replaced.
  absl::Status Sync() const;

  // NOT_FOUND or ALREADY_EXISTS as `options.mode` demands. INVALID_ARGUMENT,
  // showing both, if the table exists with another type or shape.
  absl::StatusOr<AnyTable> OpenTable(const TableOptions& options) const;
  template <typename K, typename V>
  absl::StatusOr<Table<K, V>> OpenTable(TableOptions options) const {
    options.key_dtype = kDTypeOf<K>;
    options.value_dtype = kDTypeOf<V>;
    return Table<K, V>::From(OpenTable(options));
  }
  // An existing table, whatever its type, or NOT_FOUND.
  absl::StatusOr<AnyTable> GetTable(const TableName& name) const;
  // The same, but INVALID_ARGUMENT, showing both, if it has other dtypes.
  template <typename K, typename V>
  absl::StatusOr<Table<K, V>> GetTable(const TableName& name) const {
    return Table<K, V>::From(GetTable(name));
  }
  // In name order, sparse maps included.
  absl::StatusOr<std::vector<TableInfo>> ListTables() const;
  // NOT_FOUND if there is no such table. Dropping works on a full disk too.
  absl::Status DropTable(const TableName& name) const;
  // Drops every table and sparse map in exactly this container, if any.
  // Private tables stay.
  absl::Status ResetContainer(const std::string& container) const;

  // These three give NOT_FOUND if there is no such table. The first two give
  // ALREADY_EXISTS if `to` is taken and may not be replaced. Like Compact, they
  // end a store's format 1.
  //
  // Moves no rows, and keeps the cache. Handles of the old name then fail. The
  // next delta, a feed's too, holds the whole table.
  absl::Status RenameTable(const TableName& from, const TableName& to,
                           const MoveOptions& options = {}) const;
  // Copies the table as it is now, with its definition and its rows' ages,
  // while writes to it go on.
  absl::Status CopyTable(const TableName& from, const TableName& to,
                         const MoveOptions& options = {}) const;
  // Rows keep their ages, and handles go on. Only turning expiry on or off
  // takes long: a table without it has no ages, so its rows are rewritten, with
  // its writers held off, and count from now.
  absl::Status AlterTable(const TableName& name, const TableChanges& changes,
                          const Progress& progress = {}) const;

  // All or nothing: to readers, across crashes and in snapshots.
  absl::Status Apply(const Commit& commit,
                     const WriteOptions& options = {}) const;
  // AnyTable::Update of several tables, as one commit. They may come in any
  // order, and one that comes twice has one set of changes.
  absl::Status Update(std::vector<AnyTable> tables, UpdateFunction edit,
                      const WriteOptions& options = {}) const;
  // Starts filling `table`. Its handles follow if the type stays the same.
  absl::StatusOr<Loader> Load(const TableOptions& table,
                              const LoadOptions& options = {}) const;

  // Every table as it is now. Disk space that later writes free is held until
  // the view is gone.
  absl::StatusOr<View> GetView() const;
  // Writes the tables as they are at one instant, while writes go on. The file
  // appears whole and synced, replacing any other at `path`, or not at all.
  absl::StatusOr<SnapshotInfo> WriteSnapshot(
      const std::string& path, const SnapshotOptions& options = {}) const;
  // View::WriteBackup, of the tables as they are now.
  absl::StatusOr<SnapshotInfo> WriteBackup(
      const std::string& folder, const BackupOptions& options = {}) const;
  // Replaces tables with those of anything that View::Open reads. Readers see
  // the old content until they see the new; writes made meanwhile are replaced
  // with the rest. Ids that were issued stay used.
  absl::Status Restore(const std::string& snapshot,
                       const RestoreOptions& options = {}) const;

  // Does now, and waits for, what the background does in time: removes expired
  // rows, folds the journals and gives back disk space. It also brings a store
  // that release 1 wrote into the present format, which release 1 cannot open.
  // `progress` counts rows. What was done before it cancelled stays done.
  absl::Status Compact(const Progress& progress = {}) const;
  absl::StatusOr<StoreStats> Stats() const;

 private:
  explicit Store(std::shared_ptr<internal::Engine> engine)
      : engine_(std::move(engine)) {}
  std::shared_ptr<internal::Engine> engine_;
};

}  // namespace stowtable

#endif  // STOWTABLE_STORE_H_
