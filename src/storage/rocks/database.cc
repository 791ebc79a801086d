#include "storage/rocks/database.h"

#include <fcntl.h>

#include <charconv>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/status.h"
#include "storage/rocks/settings.h"

namespace stowtable {
namespace {

// Replaying less WAL than this is quicker than flushing it.
constexpr uint64_t kCheckpointWalBytes = uint64_t{4} << 20;

std::string FamilyName(uint64_t generation) {
  return fmt::format("{:016x}", generation);
}

// 0 for the default family.
uint64_t GenerationOf(const std::string& name) {
  uint64_t generation = 0;
  std::from_chars(name.data(), name.data() + name.size(), generation, 16);
  return name == FamilyName(generation) ? generation : 0;
}

// What RocksDB would keep for ever: its temporary files after a kill, and the
// empty WAL of each opening that wrote nothing.
absl::Status RemoveLeftovers(const std::string& folder) {
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    std::error_code error;
    if (name.ends_with(".dbtmp") ||
        (name.ends_with(".log") &&
         std::filesystem::file_size(path, error) == 0)) {
      RETURN_IF_ERROR(RemoveTree(path));
    }
  }
  return absl::OkStatus();
}

// Readies the folder for an opening that keeps the WAL, and returns its size.
absl::StatusOr<uint64_t> PrepareToKeepWal(const std::string& folder) {
  ASSIGN_OR_RETURN(const auto names, ListDirectory(folder));
  uint64_t bytes = 0;
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    // Opening writes these anew, and never reads them.
    if (name.starts_with("OPTIONS-")) RETURN_IF_ERROR(RemoveTree(path));
    if (!name.ends_with(".log")) continue;
    // A flush would have made a killed writer's last records durable.
    ASSIGN_OR_RETURN(const File log, File::Open(path, O_RDONLY));
    RETURN_IF_ERROR(log.Sync());
    ASSIGN_OR_RETURN(const uint64_t size, log.Size());
    bytes += size;
  }
  return bytes;
}

}  // namespace

Family::~Family() { database_->Release(handle_, !in_catalog_); }

Database::Database(DatabaseOptions options, std::shared_ptr<const void> held)
    : options_(std::move(options)),
      held_(std::move(held)),
      settings_(std::make_unique<RocksSettings>(
          options_, [this](const absl::Status& error) { StopWrites(error); })) {
}

Database::~Database() { Close(); }

absl::StatusOr<std::shared_ptr<Database>> Database::Open(
    const DatabaseOptions& options, std::shared_ptr<const void> held) {
  auto database = OwnedByThisProcess(new Database(options, std::move(held)));
  if (!database->read_only()) {
    RETURN_IF_ERROR(database->OpenForWriting());
    return database;
  }
  database->StopWrites(absl::FailedPreconditionError(
      options.disk_is_full ? "its disk was too full to open it for writing"
                           : "opened for reading"));
  RETURN_IF_ERROR(database->OpenRocks());
  if (options.mode == DatabaseOptions::Mode::kRead) {
    RETURN_IF_ERROR(database->CheckBlobFiles());
  }
  return database;
}

absl::Status Database::OpenForWriting() {
  if (options_.mode == DatabaseOptions::Mode::kCreate) {
    // RocksDB would make it, but not sync its parent.
    RETURN_IF_ERROR(MakeDirectory(options_.path));
  }
  RETURN_IF_ERROR(settings_->watch().Start(options_.path));
  RETURN_IF_ERROR(RemoveTree(scratch_folder()));
  RETURN_IF_ERROR(RemoveLeftovers(options_.path));
  DiskReserve::Loan loan;
  uint64_t kept_wal_bytes = 0;
  if (options_.disk_is_full) {
    ASSIGN_OR_RETURN(kept_wal_bytes, PrepareToKeepWal(options_.path));
  }
  RETURN_IF_ERROR(reserve_.Open(options_.path + "/RESERVE"));
  if (options_.disk_is_full) loan = reserve_.Lend();
  RETURN_IF_ERROR(MakeDirectory(scratch_folder()));
  RETURN_IF_ERROR(OpenRocks(kept_wal_bytes));
  SizeReserve();
  // Each write tries again.
  reserve_.Fill().IgnoreError();
  return absl::OkStatus();
}

void Database::SizeReserve() {
  std::unique_lock lock(mutex_);
  const size_t families = handles_.size();
  lock.unlock();
  reserve_.SetFamilies(families);
}

absl::Status Database::OpenRocks(uint64_t kept_wal_bytes) {
  if (kept_wal_bytes > 0) settings_->KeepWalUnflushed(kept_wal_bytes);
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
  Adopt(handles);
  return absl::OkStatus();
}

// If memory runs out, no handle may be forgotten: closing would then abort.
void Database::Adopt(std::vector<rocksdb::ColumnFamilyHandle*>& handles) {
  const absl::Cleanup destroy_the_rest = [&] {
    for (auto* handle : handles) {
      db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
    }
  };
  const std::lock_guard lock(mutex_);
  while (!handles.empty()) {
    auto* handle = *handles_.insert(handles.back()).first;
    handles.pop_back();
    if (const uint64_t generation = GenerationOf(handle->GetName())) {
      unclaimed_[generation] = handle;
    }
  }
}

// RocksDB checks only its table files in this way.
absl::Status Database::CheckBlobFiles() const {
  std::vector<rocksdb::ColumnFamilyMetaData> families;
  db_->GetAllColumnFamilyMetaData(&families);
  for (const auto& family : families) {
    for (const auto& blob : family.blob_files) {
      const std::string path =
          fmt::format("{}/{:06}.blob", options_.path, blob.blob_file_number);
      std::error_code error;
      const uintmax_t size = std::filesystem::file_size(path, error);
      if (error && error != std::errc::no_such_file_or_directory) {
        return ErrnoError(error.value(), "examine", path);
      }
      if (size != blob.blob_file_size) {
        return DataLoss("{} is missing or has the wrong size", path);
      }
    }
  }
  return absl::OkStatus();
}

void Database::Close() {
  {
    std::unique_lock lock(mutex_);
    if (std::exchange(closed_, true)) return;
    idle_.wait(lock, [this] { return passes_ == 0; });
  }
  if (db_ != nullptr) {
    for (const auto* snapshot : snapshots_) db_->ReleaseSnapshot(snapshot);
    handles_.merge(unused_);
    for (auto* handle : handles_) {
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

absl::StatusOr<Database::OpenGuard> Database::KeepOpen() {
  RETURN_IF_ERROR(process_.Check());
  const std::lock_guard lock(mutex_);
  if (closed_) return absl::FailedPreconditionError("the store is closed");
  ++passes_;
  return OpenGuard(this);
}

void Database::Leave::operator()(Database* database) const {
  const std::lock_guard lock(database->mutex_);
  if (--database->passes_ == 0) database->idle_.notify_all();
}

std::shared_ptr<Family> Database::ClaimFamily(uint64_t generation) {
  const std::lock_guard lock(unclaimed_mutex_);
  const auto node = unclaimed_.extract(generation);
  if (node.empty()) return nullptr;
  return std::shared_ptr<Family>(
      new Family(shared_from_this(), generation, node.mapped()));
}

absl::Status Database::DropOrphans() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  const std::lock_guard lock(unclaimed_mutex_);
  std::vector<rocksdb::ColumnFamilyHandle*> orphans;
  orphans.reserve(unclaimed_.size());
  for (const auto& [generation, handle] : unclaimed_) orphans.push_back(handle);
  if (orphans.empty()) return absl::OkStatus();
  const DiskReserve::Loan loan = reserve_.LendIfNeeded();
  RETURN_IF_ERROR(FromRocks(db_->DropColumnFamilies(orphans)));
  for (auto* handle : orphans) Release(handle, false);
  unclaimed_.clear();
  if (loan) FlushAll().IgnoreError();
  return absl::OkStatus();
}

// Each call to create families rewrites the options of all, so making them one
// at a time would be quadratic.
absl::Status Database::AddSpareFamilies() {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    names.resize(1 + handles_.size() / 4);
  }
  for (std::string& name : names) name = FamilyName(RandomId());
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  absl::Status status = FromRocks(
      db_->CreateColumnFamilies(settings_->family(), names, &handles));
  // After a failure some may exist all the same.
  Adopt(handles);
  SizeReserve();
  return status;
}

absl::StatusOr<std::shared_ptr<Family>> Database::NewFamily() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  const std::lock_guard lock(unclaimed_mutex_);
  RETURN_IF_ERROR(Writable());
  RETURN_IF_ERROR(reserve_.Fill());
  if (unclaimed_.empty()) {
    RETURN_IF_ERROR(AddSpareFamilies());
    RETURN_IF_ERROR(reserve_.Fill());
  }
  const auto node = unclaimed_.extract(unclaimed_.begin());
  return std::shared_ptr<Family>(
      new Family(shared_from_this(), node.key(), node.mapped()));
}

void Database::Release(rocksdb::ColumnFamilyHandle* handle, bool drop) {
  const auto open = KeepOpen();
  if (!open.ok()) return;
  {
    const std::lock_guard lock(mutex_);
    // Moving the node allocates nothing, which matters in a destructor.
    auto node = handles_.extract(handle);
    if (drop) {
      unused_.insert(std::move(node));
      return;
    }
  }
  db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
}

absl::Status Database::DropUnused() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  // So that no caller returns while another is still freeing the files.
  const std::lock_guard dropping(dropping_mutex_);
  std::vector<rocksdb::ColumnFamilyHandle*> unused;
  {
    const std::lock_guard lock(mutex_);
    unused.assign(unused_.begin(), unused_.end());
    unused_.clear();
  }
  // Once writes have stopped, the catalog on disk may name them after all. The
  // next opening drops those that it does not, and those that fail here.
  DiskReserve::Loan loan;
  if (!unused.empty() && !stopped_) {
    loan = reserve_.LendIfNeeded();
    db_->DropColumnFamilies(unused).PermitUncheckedError();
  }
  for (auto* handle : unused) {
    db_->DestroyColumnFamilyHandle(handle).PermitUncheckedError();
  }
  // Their part of the WAL goes only when the other families' has.
  if (loan) FlushAll().IgnoreError();
  return absl::OkStatus();
}

absl::Status Database::Write(rocksdb::WriteBatch& batch, bool sync) {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  RETURN_IF_ERROR(Writable());
  rocksdb::WriteOptions options;
  options.sync = sync;
  ++(sync ? syncs_ : lazy_begun_);
  const uint64_t ended_before = lazy_ended_;
  wal_bytes_ += batch.GetDataSize();
  const absl::Status status =
      CatchAsStatus([&] { return FromRocks(db_->Write(options, &batch)); });
  if (!status.ok()) {
    StopWrites(status);
    return Error(Code::kUnknown,
                 "the write failed, and may or may not be there once the store "
                 "is reopened: {}",
                 Message(status));
  }
  if (sync) {
    lazy_synced_ = ended_before;
  } else {
    ++lazy_ended_;
  }
  return absl::OkStatus();
}

// An empty synced write rather than SyncWAL: it queues behind other writes, so
// it cannot meet a log whose append is just failing, which aborts RocksDB 7.
absl::Status Database::Sync() {
  // First, so that the cause given is not a failure that follows from it.
  RETURN_IF_ERROR(CheckInPlace());
  RETURN_IF_ERROR(Writable());
  if (const uint64_t synced = lazy_synced_; synced == lazy_begun_) {
    return absl::OkStatus();
  }
  rocksdb::WriteBatch nothing;
  return Write(nothing, /*sync=*/true);
}

absl::Status Database::CheckInPlace() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  const absl::Status gone = settings_->watch().Check();
  if (gone.ok()) return absl::OkStatus();
  StopWrites(gone);
  return Writable();
}

absl::StatusOr<RocksSnapshot> Database::TakeSnapshot() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  const rocksdb::Snapshot* snapshot = db_->GetSnapshot();
  {
    const std::lock_guard lock(mutex_);
    snapshots_.insert(snapshot);
  }
  return RocksSnapshot(snapshot,
                       [self = shared_from_this()](const auto* ended) {
                         const auto still_open = self->KeepOpen();
                         if (!still_open.ok()) return;
                         {
                           const std::lock_guard lock(self->mutex_);
                           self->snapshots_.erase(self->snapshots_.find(ended));
                         }
                         self->db_->ReleaseSnapshot(ended);
                       });
}

absl::Status Database::Checkpoint() {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  RETURN_IF_ERROR(Writable());
  return wal_bytes_ < kCheckpointWalBytes ? absl::OkStatus() : FlushAll();
}

absl::Status Database::CheckRoom(uint64_t bytes, std::string_view purpose) {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  RETURN_IF_ERROR(reserve_.Fill());
  return CheckFreeSpace(options_.path, bytes, purpose);
}

absl::Status Database::WithReserve(absl::FunctionRef<absl::Status()> work) {
  ASSIGN_OR_RETURN(const OpenGuard open, KeepOpen());
  const DiskReserve::Loan loan = stopped_ ? nullptr : reserve_.LendIfNeeded();
  return work();
}

absl::Status Database::FlushAll() {
  RETURN_IF_ERROR(Writable());
  uint64_t memtables = 0;
  db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kCurSizeAllMemTables,
                                &memtables);
  RETURN_IF_ERROR(CheckFreeSpace(options_.path, memtables, "to empty the log"));
  wal_bytes_ = 0;
  // This flushes every family. The list itself is of no use.
  std::vector<std::string> files;
  uint64_t manifest_bytes = 0;
  return FromRocks(db_->GetLiveFiles(files, &manifest_bytes, true));
}

void Database::AllowCompactions(bool allow) {
  const auto open = KeepOpen();
  if (!open.ok()) return;
  if (allow) {
    db_->EnableManualCompaction();
  } else {
    db_->DisableManualCompaction();
  }
}

absl::Status Database::Writable() const {
  if (!stopped_) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  return Error(Code::kFailedPrecondition,
               "writes have stopped until the store is reopened: {}",
               Message(stop_cause_));
}

void Database::StopWrites(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  stop_cause_.Update(cause);
  stopped_ = true;
}

uint64_t Database::MemoryBytes() {
  const auto open = KeepOpen();
  if (!open.ok()) return 0;
  uint64_t memtables = 0;
  db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kSizeAllMemTables,
                                &memtables);
  return memtables + settings_->BlockCacheBytes();
}

}  // namespace stowtable
