#include "engine/engine.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status.h"
#include "recovery/directory.h"

namespace stowtable::internal {
namespace {

// How a memory budget is shared out.
struct MemoryPlan {
  explicit MemoryPlan(const StoreOptions& options) {
    constexpr uint64_t kMiB = uint64_t{1} << 20;
    const uint64_t budget = options.memory_budget;
    const uint64_t asked = options.max_journal_bytes;
    journal = asked != 0 ? asked : 512 * kMiB;
    if (budget == 0) return;
    // A fold or a view holds the journal in memory.
    journal =
        std::max<uint64_t>(std::min(journal, budget / (asked != 0 ? 4 : 8)), 1);
    const uint64_t blocks = budget / 4;
    const uint64_t memtables = std::min(budget / 16, 128 * kMiB);
    caches = std::max<uint64_t>(budget - journal - blocks - memtables, 1);
    // RocksDB cannot work with less, whatever the budget.
    database.budgeted = true;
    database.block_cache_bytes = std::max(blocks, kMiB);
    database.memtable_bytes = std::max(memtables, 4 * kMiB);
  }

  uint64_t journal = 0;
  uint64_t caches = 0;
  DatabaseOptions database;
};

absl::Status CheckStoreOptions(const StoreOptions& options) {
  const AutoSnapshotOptions& snapshots = options.snapshots;
  if (snapshots.interval <= absl::ZeroDuration()) {
    return Invalid("snapshots.interval must be positive");
  }
  if (snapshots.chains_kept < 1 || snapshots.deltas_per_chain < 0) {
    return Invalid(
        "snapshots.chains_kept must be at least 1, and deltas_per_chain at "
        "least 0");
  }
  return absl::OkStatus();
}

// Returns once the store exists and has been found whole.
absl::StatusOr<StoreFile> CheckOrCreate(const Directory& directory,
                                        const std::string& path,
                                        OpenMode mode) {
  absl::StatusOr<StoreFile> store_file = directory.ReadyStoreFile();
  if (absl::IsNotFound(store_file.status()) && mode != OpenMode::kMustExist) {
    return directory.Create({}, {});
  }
  RETURN_IF_ERROR(store_file.status());
  if (mode == OpenMode::kMustBeNew) {
    return Error(Code::kAlreadyExists, "there is already a store at {}", path);
  }
  // Opening for writing deletes what it cannot account for, so look first.
  RETURN_IF_ERROR(directory.WithAdvice(directory.Check(*store_file).status()));
  return store_file;
}

// Recover and other processes learn the folder from the STORE file. A store
// that is opened without automatic snapshots keeps the folder that it had.
absl::Status RecordSnapshotFolder(const Directory& directory,
                                  const AutoSnapshotOptions& options,
                                  StoreFile& store_file) {
  const bool automatic = options.interval != absl::InfiniteDuration() ||
                         options.changed_bytes != 0;
  if (!automatic && options.folder.empty()) return absl::OkStatus();
  std::string folder;
  if (!options.folder.empty()) {
    std::error_code error;
    folder = std::filesystem::absolute(options.folder, error);
    if (error) return ErrnoError(error.value(), "find", options.folder);
  }
  if (std::exchange(store_file.snapshot_folder, folder) == folder) {
    return absl::OkStatus();
  }
  return WriteStoreFile(directory.store_file_path(), store_file);
}

// On a full disk it spends the reserve, and failing that opens only to read.
absl::StatusOr<OpenDatabase> OpenToWrite(
    DatabaseOptions options, const std::shared_ptr<Directory>& directory) {
  using Mode = DatabaseOptions::Mode;
  const auto open = [&](Mode mode) -> absl::StatusOr<OpenDatabase> {
    options.mode = mode;
    ASSIGN_OR_RETURN(OpenDatabase opened,
                     OpenDatabase::Open(options, directory));
    if (mode == Mode::kWrite) RETURN_IF_ERROR(opened.database->DropOrphans());
    return opened;
  };
  options.path = directory->database_path();
  if (auto opened = open(Mode::kWrite); !IsDiskFull(opened.status()))
    return opened;
  options.disk_is_full = true;
  if (auto opened = open(Mode::kWrite); !IsDiskFull(opened.status()))
    return opened;
  return open(Mode::kRead);
}

absl::Status UnlessDiskFull(const absl::Status& status) {
  return IsDiskFull(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> Engine::Open(
    const std::string& path, const StoreOptions& options) {
  RETURN_IF_ERROR(CheckStoreOptions(options));
  ASSIGN_OR_RETURN(const auto directory,
                   Directory::Lock(path, options.mode == OpenMode::kMustExist
                                             ? Directory::Use::kWrite
                                             : Directory::Use::kWriteOrCreate));
  ASSIGN_OR_RETURN(StoreFile store_file,
                   CheckOrCreate(*directory, path, options.mode));
  RemoveAbandonedFiles(directory->path());
  RemoveTree(directory->new_database_path()).IgnoreError();
  RETURN_IF_ERROR(UnlessDiskFull(MakeDirectory(*directory / "snapshots")));
  RemoveAbandonedFiles(*directory / "snapshots");
  RETURN_IF_ERROR(UnlessDiskFull(
      RecordSnapshotFolder(*directory, options.snapshots, store_file)));

  const MemoryPlan plan(options);
  ASSIGN_OR_RETURN(OpenDatabase opened, OpenToWrite(plan.database, directory));

  auto engine = OwnedByThisProcess(new Engine(plan.journal));
  Context& context = engine->context_;
  context.database = opened.database;
  context.durability = options.durability;
  context.clock = options.clock ? options.clock : absl::Now;
  context.budget.limit = plan.caches;
  AutoSnapshotOptions snapshots = options.snapshots;
  snapshots.folder = directory->SnapshotFolder(store_file);
  engine->tables_.emplace(context, std::move(opened.catalog),
                          directory->store_file_path(), std::move(store_file));
  RETURN_IF_ERROR(engine->tables_->Replay(opened.tables));
  engine->background_.emplace(context, *engine->tables_, std::move(snapshots));
  RETURN_IF_ERROR(engine->background_->Start());
  return engine;
}

absl::Status Engine::Close() {
  RETURN_IF_ERROR(context_.process.Check());
  RETURN_IF_ERROR(context_.OutsideCallback());
  const std::lock_guard lock(close_mutex_);
  if (context_.closing.exchange(true)) return absl::OkStatus();
  // Without a background, opening failed halfway, and nothing may be written.
  absl::Status status;
  if (background_) status = CatchAsStatus([this] { return ShutDown(); });
  if (context_.database != nullptr) context_.database->Close();
  return status;
}

absl::Status Engine::ShutDown() {
  background_->Stop();
  tables_->WaitForWriters();
  absl::Status status =
      context_.database->read_only() ? absl::OkStatus() : Settle();
  tables_->EndAll(context_.Usable());
  return status;
}

absl::Status Engine::Settle() {
  RETURN_IF_ERROR(context_.database->WithReserve([this] {
    RETURN_IF_ERROR(context_.database->Sync());
    return tables_->RaiseFloor();
  }));
  // Everything is safe by now, so a failure here only makes reopening slower.
  CatchAsStatus([this] { return background_->PrepareToClose(); }).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<AnyTable> LiveHandle::Make(std::shared_ptr<Engine> engine,
                                          CachedTablePtr table) {
  ASSIGN_OR_RETURN(const CachedTable::Version version, table->Current());
  if (table->WantWarm()) engine->context().cacher.Wake();
  // In a child, even a private table's destructor must not take locks.
  return Access::Make<AnyTable>(OwnedByThisProcess(new LiveHandle(
      std::move(engine), std::move(table), version.stored->options)));
}

absl::StatusOr<const LiveHandle*> LiveHandle::Of(const AnyTable& table) {
  const LiveHandle* live = Access::HandleOf(table).live();
  if (live == nullptr) {
    return Error(Code::kFailedPrecondition,
                 "{} belongs to a view, which is read-only",
                 Describe(table.options().name()));
  }
  RETURN_IF_ERROR(live->context().process.Check());
  return live;
}

LiveHandle::LiveHandle(std::shared_ptr<Engine> engine, CachedTablePtr table,
                       TableOptions options)
    : TableHandle(std::move(options)),
      engine_(std::move(engine)),
      table_(std::move(table)) {}

// A private table has only one of these, since nobody can open it again.
LiveHandle::~LiveHandle() {
  if (options().is_private) engine_->tables().DropPrivate(table_);
}

absl::Status LiveHandle::Find(const Column& keys,
                              const Answers& answers) const {
  if (context().process.forked()) return context().process.Check();
  return table_->Find(keys, answers, CachedTable::Asker::kReader);
}

absl::StatusOr<TableState> LiveHandle::State() const {
  RETURN_IF_ERROR(context().process.Check());
  ASSIGN_OR_RETURN(const CachedTable::Version version, table_->Current());
  return version.state;
}

absl::StatusOr<TableSourcePtr> LiveHandle::Source() const {
  RETURN_IF_ERROR(context().process.Check());
  return table_->Source();
}

}  // namespace stowtable::internal
