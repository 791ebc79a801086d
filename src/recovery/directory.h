// src/recovery is a store while it is not open: locking its directory, making
// it, checking it before it is opened, and recovering or restoring it.
//
// Invariants:
// 1. Nothing opens the database for writing before a read-only check has found
//    it whole, since RocksDB deletes what it cannot account for.
// 2. The STORE file says whether db/ is finished. A crash at any point leaves
//    no store, the old one, or one that asks to be recovered again.
// 3. A damaged database is moved aside, and never modified.
//
// The directory's lock keeps other writers out, so all of this is for one
// thread.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fork.h"
#include "base/status.h"
#include "recovery/store_file.h"
#include "rows/source.h"
#include "storage/catalog.h"
#include "view/view_state.h"

namespace stowtable::internal {

// A database that is open, with the tables that its catalog names.
struct OpenDatabase {
  static StatusOr<OpenDatabase> Open(const DatabaseOptions& options,
                                     std::shared_ptr<const void> held = {});

  std::shared_ptr<Database> database;
  Catalog catalog;
  std::vector<StoredTablePtr> tables;  // in name order
};

// Writes a new database at `path`, and sets the floors in `store_file` to
// match. No table's counter ends up below that of the floor which it had there
// before.
Status BuildDatabase(const std::string& path, const TableSources& tables,
                     const Progress& progress, StoreFile& store_file);

class Directory : public std::enable_shared_from_this<Directory> {
 public:
  // kLook takes no lock, and so gets along with a writer. kRead keeps writers
  // out, and shares its lock.
  enum class Use { kLook, kRead, kWrite, kWriteOrCreate };

  // UNAVAILABLE, naming the holder, if the lock is taken. NOT_FOUND if there is
  // no store, unless one may be created there.
  static StatusOr<std::shared_ptr<Directory>> Lock(const std::string& path,
                                                   Use use);

  // `name` within the directory, whatever the working directory becomes.
  std::string operator/(std::string_view name) const;
  const std::string& path() const { return path_; }
  std::string store_file_path() const { return *this / "STORE"; }
  std::string database_path() const { return *this / "db"; }
  // Where recovery builds the next database.
  std::string new_database_path() const { return *this / "db.new"; }
  std::string SnapshotFolder(const StoreFile& store_file) const;
  std::string FeedFolder(const StoreFile& store_file) const;

  // NOT_FOUND if there is no finished store; DATA_LOSS if it needs recovery.
  StatusOr<StoreFile> ReadyStoreFile() const;
  // Makes a store of `tables` where ReadyStoreFile found none, or leaves none.
  StatusOr<StoreFile> Create(const TableSources& tables,
                             const Progress& progress) const;
  // Opens the database without modifying it, and checks that nothing it is
  // known to have held is missing. The result keeps the lock.
  StatusOr<OpenDatabase> Check(const StoreFile& store_file) const;

  // Adds to a DATA_LOSS what to do about it.
  Status WithAdvice(const Status& status) const;

 private:
  Directory() = default;
  Status HeldError() const;
  Status CheckVacant() const;

  std::string given_path_;  // for messages
  std::string path_;
  bool made_ = false;
  std::unique_ptr<DirectoryLock> lock_;
};

// Whether `path` is the directory of a store, sound or not.
bool IsStore(const std::string& path);

// The store as it is now, whoever is writing it. Makes the checks of
// Store::Open, and modifies nothing.
StatusOr<ViewContent> ReadStore(const std::string& path);

// Where the store's feed is. FAILED_PRECONDITION if it has none.
StatusOr<std::string> FindFeed(const std::string& path);

}  // namespace stowtable::internal
