// Opening and closing a Database. Whether a store is whole is checked before
// this, by Directory::Check in src/recovery.

#include <fcntl.h>

#include <filesystem>
#include <utility>

#include "base/status.h"
#include "storage/rocks/database.h"
#include "storage/rocks/settings.h"

namespace stowtable {
namespace {

// Removes what RocksDB would keep for ever: its temporary files after a kill,
// and the empty WAL of each opening that wrote nothing. If the opening
// `keeps_wal` unflushed, it also readies the folder for that and returns the
// WAL's size.
StatusOr<uint64_t> PrepareFolder(const std::string& folder,
                                 const std::vector<std::string>& names,
                                 bool keeps_wal) {
  uint64_t wal_bytes = 0;
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    std::error_code error;
    const bool is_log = name.ends_with(".log");
    // Opening writes the options anew, and never reads them.
    if (name.ends_with(".dbtmp") ||
        (keeps_wal && name.starts_with("OPTIONS-")) ||
        (is_log && std::filesystem::file_size(path, error) == 0)) {
      RETURN_IF_ERROR(RemoveTree(path));
    } else if (is_log && keeps_wal) {
      // A flush would have made a killed writer's last records durable.
      ASSIGN_OR_RETURN(const File log, File::Open(path, O_RDONLY));
      RETURN_IF_ERROR(log.Sync());
      ASSIGN_OR_RETURN(const uint64_t size, log.Size());
      wal_bytes += size;
    }
  }
  return wal_bytes;
}

}  // namespace

Database::Database(DatabaseOptions options, std::shared_ptr<const void> held)
    : options_(std::move(options)),
      held_(std::move(held)),
      settings_(std::make_unique<RocksSettings>(
          options_, [this](const Status& error) { StopWrites(error); })) {}

Database::~Database() { Close(); }

StatusOr<std::shared_ptr<Database>> Database::Open(
    const DatabaseOptions& options, std::shared_ptr<const void> held) {
  auto database = OwnedByThisProcess(new Database(options, std::move(held)));
  if (!database->read_only()) {
    RETURN_IF_ERROR(database->OpenForWriting());
    return database;
  }
  database->StopWrites(absl::FailedPreconditionError(
      options.disk_is_full ? "its disk was too full to open it for writing"
                           : "opened for reading"));
  RETURN_IF_ERROR(database->OpenForReading());
  return database;
}

Status Database::OpenForReading() {
  PinnedEnv* const pinned = settings_->pinned();
  if (pinned != nullptr) RETURN_IF_ERROR(pinned->Pin());
  RETURN_IF_ERROR(OpenRocks());
  if (options_.mode != DatabaseOptions::Mode::kRead) return OkStatus();

  std::vector<rocksdb::ColumnFamilyMetaData> families;
  db_->GetAllColumnFamilyMetaData(&families);
  std::set<std::string> in_use;
  for (const auto& family : families) {
    for (const auto& level : family.levels) {
      for (const auto& file : level.files) {
        if (pinned != nullptr)
          RETURN_IF_ERROR(CheckFile(file.relative_filename, file.size));
        in_use.insert(file.relative_filename);
      }
    }
    for (const auto& blob : family.blob_files) {
      const std::string name = fmt::format("{:06}.blob", blob.blob_file_number);
      RETURN_IF_ERROR(CheckFile(name, blob.blob_file_size));
      in_use.insert(name);
    }
  }
  if (pinned != nullptr) pinned->KeepOnly(in_use);
  return OkStatus();
}

Status Database::OpenForWriting() {
  if (options_.mode == DatabaseOptions::Mode::kCreate) {
    // RocksDB would make it, but not sync its parent.
    RETURN_IF_ERROR(MakeDirectory(options_.path));
  }
  RETURN_IF_ERROR(settings_->watch().Start(options_.path));
  RETURN_IF_ERROR(RemoveTree(scratch_folder()));
  ASSIGN_OR_RETURN(const auto names, ListDirectory(options_.path));
  settings_->BoundManifest(names.size());
  ASSIGN_OR_RETURN(const uint64_t wal_bytes,
                   PrepareFolder(options_.path, names, options_.disk_is_full));
  if (wal_bytes > 0) settings_->KeepWalUnflushed(wal_bytes);
  RETURN_IF_ERROR(reserve_.Open(options_.path + "/RESERVE"));
  const auto loan =
      options_.disk_is_full ? reserve_.Lend(/*always=*/true) : nullptr;
  RETURN_IF_ERROR(MakeDirectory(scratch_folder()));
  RETURN_IF_ERROR(OpenRocks());
  reserve_.SetFamilies(CountFamilies());
  // Each write tries again.
  reserve_.Fill().IgnoreError();
  return OkStatus();
}

Status Database::OpenRocks() {
  std::vector<std::string> names = {rocksdb::kDefaultColumnFamilyName};
  if (options_.mode != DatabaseOptions::Mode::kCreate) {
    RETURN_IF_ERROR(FromRocks(settings_->ListFamilies(options_, names)));
  }
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  const rocksdb::Status status = settings_->Open(options_, names, handles, db_);
  // Our options are valid, so it is the files that disagree with them. But a
  // writer has checked those, and gets this code when CURRENT cannot be read.
  if (status.IsInvalidArgument() &&
      options_.mode >= DatabaseOptions::Mode::kRead) {
    return DataLoss("{}", status.ToString());
  }
  RETURN_IF_ERROR(FromRocks(status));
  const MutexLock lock(unclaimed_mutex_);
  Adopt(handles);
  return OkStatus();
}

// RocksDB may not look until the file is first read.
Status Database::CheckFile(const std::string& name, uint64_t bytes) const {
  const std::string path = options_.path + "/" + name;
  const auto file = settings_->env().OpenToRead(path);
  if (!absl::IsNotFound(file.status())) RETURN_IF_ERROR(file.status());
  if (file.ok() && (*file)->facts().size == bytes) return OkStatus();
  return DataLoss("{} is missing or has the wrong size", path);
}

std::vector<std::string> Database::PathsToSync() const {
  if (settings_->pinned() == nullptr) return {};
  std::vector<std::string> paths = settings_->pinned()->logs();
  // A new WAL's name becomes durable only with its first sync.
  paths.push_back(options_.path);
  return paths;
}

void Database::Close() {
  if (closed_.exchange(true)) return;
  while (const int guards = guards_) guards_.wait(guards);
  while (const std::unique_ptr<SnapshotSlot> slot{slots_.load()}) {
    slots_ = slot->next;
    if (slot->snapshot != nullptr) db_->ReleaseSnapshot(slot->snapshot);
  }
  pieces_.Clear();
  Handles handles;
  {
    const MutexLock lock(mutex_);
    handles.merge(handles_);
    handles.merge(unused_);
  }
  if (db_ != nullptr) {
    for (auto* handle : handles) {
      db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
    }
    // All that matters was synced before.
    db_->Close().PermitUncheckedError();
  }
  db_.reset();
  settings_.reset();
  reserve_.Close();
  held_.reset();
}

}  // namespace stowtable
