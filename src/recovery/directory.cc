#include "recovery/directory.h"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/meter.h"
#include "recovery/holder.h"
#include "storage/fold.h"
#include "storage/journal_sketch.h"
#include "storage/table_view.h"

namespace stowtable::internal {
namespace {

bool IsThere(const std::string& path) {
  return PathExists(path).value_or(true);
}

// For a view it leaves a sketch of the journal with the table.
Status CheckTable(const StoredTable& table, const StoreFile& store_file,
                  bool for_view) {
  ASSIGN_OR_RETURN(const Seal seal, SealOf(table));
  Position reached = seal.state.position;
  const auto sketch = std::make_shared<JournalSketch>(reached);
  RETURN_IF_ERROR(ReadJournal(table, {}, seal.state.position, kWholeJournal,
                              [&](const Record& record) {
                                if (for_view) sketch->Add(record);
                                reached = record.header.state.position;
                                return OkStatus();
                              }));
  sketch->Finish();
  if (for_view) table.kept->sketch = sketch;
  const auto floor = store_file.floors.find(table.options.name());
  if (floor != store_file.floors.end() &&
      floor->second.generation == reached.generation &&
      floor->second.number > reached.number) {
    return DataLoss("writes {} to {} are missing", reached.number + 1,
                    floor->second.number);
  }
  return OkStatus();
}

}  // namespace

StatusOr<OpenDatabase> OpenDatabase::Open(const DatabaseOptions& options,
                                          std::shared_ptr<const void> held) {
  ASSIGN_OR_RETURN(auto database, Database::Open(options, std::move(held)));
  std::vector<StoredTablePtr> tables;
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::Read(database, tables));
  return OpenDatabase{std::move(database), std::move(catalog),
                      std::move(tables)};
}

Status BuildDatabase(const std::string& path, const TableSources& tables,
                     const Progress& progress, StoreFile& store_file) {
  RETURN_IF_ERROR(RemoveTree(path));
  ASSIGN_OR_RETURN(const auto database,
                   Database::Open({.path = path,
                                   .mode = DatabaseOptions::Mode::kCreate,
                                   .budgeted = true}));
  Meter meter(progress, TotalRows(tables));
  std::vector<StoredTablePtr> built;
  for (const TableSourcePtr& source : tables) {
    ASSIGN_OR_RETURN(StoredTable table, CopyTable(*database, *source, meter));
    Floor& floor = store_file.floors[table.options.name()];
    table.initial.counter = std::max(table.initial.counter, floor.counter);
    floor = Floor::Of(table.initial);
    built.push_back(std::make_shared<StoredTable>(std::move(table)));
  }
  Catalog catalog(database, store_file.id);
  const Status stored = catalog.Change(built, {});
  // Nobody will open this database, so the outcome is known after all.
  if (!stored.ok()) return absl::UnavailableError(stored.message());
  store_file.catalog_version = catalog.version();
  return SyncDirectory(path);
}

bool IsStore(const std::string& path) {
  if (IsThere(path + "/STORE")) return true;
  // One that has lost its STORE file.
  int parts = 0;
  for (const char* name : {"/LOCK", "/db", "/snapshots"}) {
    parts += IsThere(path + name) ? 1 : 0;
  }
  return parts >= 2;
}

StatusOr<ViewContent> ReadStore(const std::string& path) {
  ASSIGN_OR_RETURN(const auto directory,
                   Directory::Lock(path, Directory::Use::kLook));
  constexpr int kMostTries = 50;
  Status damage;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const absl::Time start = absl::Now();
    // First, so that its floor is below whatever the database has by then.
    ASSIGN_OR_RETURN(const StoreFile store_file, directory->ReadyStoreFile());
    const StatusOr<OpenDatabase> opened = directory->Check(store_file);
    if (opened.ok()) {
      ASSIGN_OR_RETURN(TableSources tables, ViewTables(opened->tables));
      return ViewContent{.tables = std::move(tables),
                         .time = start,
                         .unsynced = opened->database->PathsToSync(),
                         .store_id = store_file.id};
    }
    // Damage stays. What looks like it, such as a file that came and went too
    // quickly to be pinned, or another store in this one's place, does not.
    if (!absl::IsDataLoss(opened.status()) || opened.status() == damage)
      return directory->WithAdvice(opened.status());
    damage = opened.status();
  }
  return Error(Code::kUnavailable,
               "the store {} changes too quickly to be read, or is damaged: {}",
               path, Message(damage));
}

StatusOr<std::string> FindFeed(const std::string& path) {
  ASSIGN_OR_RETURN(const auto directory,
                   Directory::Lock(path, Directory::Use::kLook));
  // The feed of a damaged store can still be read.
  std::string folder = directory->FeedFolder(
      ReadStoreFile(directory->store_file_path()).value_or(StoreFile()));
  if (IsThere(folder)) return folder;
  return Error(Code::kFailedPrecondition,
               "the store {} has no feed to follow; to turn one on, have its "
               "writer open it with a feed_interval, such as 0.2 seconds",
               path);
}

StatusOr<std::shared_ptr<Directory>> Directory::Lock(const std::string& path,
                                                     Use use) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    return Invalid("{} is not a path", Quoted(path));
  }
  std::shared_ptr<Directory> directory(new Directory);
  directory->given_path_ = path;
  std::error_code error;
  directory->path_ = std::filesystem::absolute(path, error);
  if (error) return ErrnoError(error.value(), "find", path);

  ASSIGN_OR_RETURN(const bool exists, PathExists(path));
  if (use != Use::kWriteOrCreate && !(exists && IsStore(path))) {
    return Error(Code::kNotFound, "there is no store at {}", path);
  }
  if (!exists) RETURN_IF_ERROR(MakeDirectory(path));
  directory->made_ = !exists;
  if (std::filesystem::is_regular_file(path, error)) {
    return Error(Code::kFailedPrecondition, "{} is a file, not a store", path);
  }
  if (use == Use::kLook) return directory;
  ASSIGN_OR_RETURN(directory->lock_,
                   DirectoryLock::Try(directory->path_, use == Use::kRead));
  if (directory->lock_ == nullptr) return directory->HeldError();
  if (use == Use::kRead) return directory;
  if (!IsStore(path)) RETURN_IF_ERROR(directory->CheckVacant());
  RETURN_IF_ERROR(NoteHolder(directory->path_));
  return directory;
}

Status Directory::HeldError() const {
  if (const auto shared = DirectoryLock::Try(path_, /*shared=*/true);
      shared.ok() && *shared != nullptr) {
    return Error(Code::kUnavailable,
                 "the store {} is being read by a dry run of recovery, or "
                 "through a view of an earlier release",
                 given_path_);
  }
  return Error(Code::kUnavailable, "the store {} is open in {}", given_path_,
               DescribeHolder(path_));
}

Status Directory::CheckVacant() const {
  ASSIGN_OR_RETURN(const auto names, ListDirectory(path_));
  for (const std::string& name : names) {
    if (name != "LOCK" && name != "lost+found" && !IsPendingFileName(name)) {
      return Error(Code::kFailedPrecondition,
                   "{} is not a store, and holds other files, such as {}",
                   given_path_, Quoted(name));
    }
  }
  return OkStatus();
}

std::string Directory::operator/(std::string_view name) const {
  return std::filesystem::path(path_) / name;
}

std::string Directory::SnapshotFolder(const StoreFile& store_file) const {
  return store_file.snapshot_folder.empty() ? *this / "snapshots"
                                            : store_file.snapshot_folder;
}

std::string Directory::FeedFolder(const StoreFile& store_file) const {
  return store_file.feed_folder.empty() ? *this / "feed"
                                        : store_file.feed_folder;
}

StatusOr<StoreFile> Directory::ReadyStoreFile() const {
  const auto none = [this] {
    return Error(Code::kNotFound, "there is no store at {}", given_path_);
  };
  StatusOr<StoreFile> store_file = ReadStoreFile(store_file_path());
  if (absl::IsNotFound(store_file.status())) {
    if (!IsStore(path_)) return none();
    // Without the lock, a writer may have made the store just now.
    if (!lock_) store_file = ReadStoreFile(store_file_path());
  }
  if (absl::IsNotFound(store_file.status())) {
    return WithAdvice(DataLoss("its STORE file is missing"));
  }
  RETURN_IF_ERROR(WithAdvice(store_file.status()));
  if (store_file->phase == StoreFile::Phase::kBuilding) return none();
  if (store_file->phase == StoreFile::Phase::kRecovering) {
    return WithAdvice(DataLoss("its recovery was interrupted{}",
                               lock_ ? "" : ", or is still running"));
  }
  return store_file;
}

StatusOr<StoreFile> Directory::Create(const TableSources& tables,
                                      const Progress& progress) const {
  const StoreFile building{RandomId(), StoreFile::Phase::kBuilding};
  StoreFile store_file{building.id};
  Status status = CatchAsStatus([&] {
    if (!made_) RETURN_IF_ERROR(AdoptDirectory(path_));
    RETURN_IF_ERROR(WriteStoreFile(store_file_path(), building));
    RETURN_IF_ERROR(
        BuildDatabase(database_path(), tables, progress, store_file));
    return WriteStoreFile(store_file_path(), store_file);
  });
  if (status.ok()) return store_file;
  // At each step what is left reads as no store, never as a damaged one.
  const auto left = ReadStoreFile(store_file_path());
  const bool unfinished = absl::IsNotFound(left.status()) ||
                          (left.ok() && *left == building) ||
                          WriteStoreFile(store_file_path(), building).ok();
  if (unfinished && RemoveTree(database_path()).ok() &&
      SyncDirectory(path_).ok()) {
    ::unlink(store_file_path().c_str());
    ::unlink((*this / "LOCK").c_str());
    if (made_) ::rmdir(path_.c_str());
  }
  return status;
}

StatusOr<OpenDatabase> Directory::Check(const StoreFile& store_file) const {
  ASSIGN_OR_RETURN(OpenDatabase opened,
                   OpenDatabase::Open({.path = database_path(),
                                       .budgeted = true,
                                       .pins_files = lock_ == nullptr},
                                      shared_from_this()));
  if (opened.catalog.store_id() != store_file.id) {
    return DataLoss("its database belongs to another store");
  }
  if (opened.catalog.version() < store_file.catalog_version) {
    return DataLoss("the latest changes to its list of tables are missing");
  }
  for (const StoredTablePtr& table : opened.tables) {
    RETURN_IF_ERROR(At(
        *table, CheckTable(*table, store_file, /*for_view=*/lock_ == nullptr)));
  }
  return opened;
}

Status Directory::WithAdvice(const Status& status) const {
  if (!absl::IsDataLoss(status)) return status;
  return DataLoss(
      "the store {0} is damaged: {1}. Nothing was modified. Run `stowtable "
      "recover {0} --dry-run` to see what can be kept, then again without "
      "--dry-run",
      given_path_, Message(status));
}

}  // namespace stowtable::internal
