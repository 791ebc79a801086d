#include "engine/engine.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status.h"
#include "snapshot/folder.h"

namespace stowtable::internal {
namespace {

Status CheckStoreOptions(const StoreOptions& options) {
  const AutoSnapshotOptions& snapshots = options.snapshots;
  if (snapshots.interval <= absl::ZeroDuration()) {
    return Invalid("snapshots.interval must be positive");
  }
  if (options.feed_interval <= absl::ZeroDuration())
    return Invalid("feed_interval must be positive");
  if (options.feed_interval == absl::InfiniteDuration() &&
      !(options.feed_folder.empty() && options.feed_tables.empty())) {
    return Invalid("feed_folder and feed_tables need a feed_interval");
  }
  for (const TableName& name : options.feed_tables) {
    if (name.shared_name.empty())
      return Invalid("a table in feed_tables needs a shared_name");
  }
  if (snapshots.chains_kept < 1 || snapshots.deltas_per_chain < 0) {
    return Invalid(
        "snapshots.chains_kept must be at least 1, and deltas_per_chain at "
        "least 0");
  }
  return OkStatus();
}

// Returns once the store exists and has been found whole.
StatusOr<StoreFile> CheckOrCreate(const Directory& directory,
                                  const std::string& path, OpenMode mode) {
  StatusOr<StoreFile> store_file = directory.ReadyStoreFile();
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

// Empty stays empty, for the default.
StatusOr<std::string> AbsoluteFolder(const std::string& folder) {
  if (folder.find('\0') != std::string::npos)
    return Invalid("{} is not a path", Quoted(folder));
  if (folder.empty()) return folder;
  std::error_code error;
  std::string absolute = std::filesystem::absolute(folder, error);
  if (error) return ErrnoError(error.value(), "find", folder);
  return absolute;
}

bool IsSameFolder(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(a + "/.", ignored) / "" ==
         std::filesystem::weakly_canonical(b + "/.", ignored) / "";
}

// Recover and other processes learn the folders from the STORE file. A store
// that is opened without automatic snapshots, or without a feed, keeps the
// folder that it had.
Status RecordFolders(const Directory& directory, const StoreOptions& options,
                     StoreFile& store_file) {
  const StoreFile before = store_file;
  const AutoSnapshotOptions& snapshots = options.snapshots;
  if (snapshots.interval != absl::InfiniteDuration() ||
      snapshots.changed_bytes != 0 || !snapshots.folder.empty()) {
    ASSIGN_OR_RETURN(store_file.snapshot_folder,
                     AbsoluteFolder(snapshots.folder));
  }
  if (options.feed_interval != absl::InfiniteDuration()) {
    ASSIGN_OR_RETURN(store_file.feed_folder,
                     AbsoluteFolder(options.feed_folder));
    const std::string feed = directory.FeedFolder(store_file);
    if (IsSameFolder(feed, directory.SnapshotFolder(store_file)) ||
        IsSameFolder(feed, directory.database_path()) || IsStore(feed)) {
      return Invalid("the feed needs a folder of its own, which {} is not",
                     feed);
    }
    RETURN_IF_ERROR(At("the feed", MakeDirectory(feed)));
    RETURN_IF_ERROR(snapshot::LockFolder(feed).status());
  }
  if (store_file == before) return OkStatus();
  return WriteStoreFile(directory.store_file_path(), store_file);
}

// On a full disk it spends the reserve, and failing that opens only to read.
StatusOr<OpenDatabase> OpenToWrite(
    DatabaseOptions options, const std::shared_ptr<Directory>& directory) {
  using Mode = DatabaseOptions::Mode;
  const auto open = [&](Mode mode) -> StatusOr<OpenDatabase> {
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

AutoSnapshotOptions InFolder(AutoSnapshotOptions options, std::string folder) {
  options.folder = std::move(folder);
  return options;
}

Status UnlessDiskFull(const Status& status) {
  return IsDiskFull(status) ? OkStatus() : status;
}

}  // namespace

// How a memory budget is shared out.
struct Engine::MemoryPlan {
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

StatusOr<std::shared_ptr<Engine>> Engine::Open(const std::string& path,
                                               const StoreOptions& options) {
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
  RemoveAbandonedFiles(directory->FeedFolder(store_file));
  RETURN_IF_ERROR(
      UnlessDiskFull(RecordFolders(*directory, options, store_file)));

  const MemoryPlan plan(options);
  ASSIGN_OR_RETURN(OpenDatabase opened, OpenToWrite(plan.database, directory));

  auto engine = OwnedByThisProcess(
      new Engine(options, plan, opened, *directory, store_file));
  RETURN_IF_ERROR(engine->tables_.Replay(opened.tables));
  engine->replayed_ = true;
  if (!engine->events_.Start(options.on_event))
    return absl::ResourceExhaustedError("cannot start the store's threads");
  if (options.feed_interval != absl::InfiniteDuration())
    RETURN_IF_ERROR(
        engine->StartFeed(options, directory->FeedFolder(store_file)));
  RETURN_IF_ERROR(engine->StartThreads());
  return engine;
}

Engine::Engine(const StoreOptions& options, const MemoryPlan& plan,
               OpenDatabase& opened, const Directory& directory,
               const StoreFile& store_file)
    : database_(opened.database),
      store_id_(store_file.id),
      clock_(options.clock ? options.clock : absl::Now),
      gate_(*database_),
      budget_{plan.caches},
      back_pressure_(plan.journal),
      committer_(
          gate_, *database_, back_pressure_,
          {options.durability, std::cref(clock_), [this] { WakeWhatIsDue(); },
           [this] { sweep_thread_.Wake(); }}),
      tables_(gate_, *database_, budget_, back_pressure_, events_,
              std::move(opened.catalog), directory.store_file_path(),
              store_file),
      compactor_(gate_, tables_, *database_, events_, plan.journal),
      folds_(tables_, *database_, back_pressure_, compactor_, events_),
      sweeper_(committer_, std::cref(clock_)),
      snapshots_(
          InFolder(options.snapshots, directory.SnapshotFolder(store_file)),
          clock_, &events_) {}

Status Engine::Close() {
  RETURN_IF_ERROR(gate_.InOwnProcess());
  RETURN_IF_ERROR(gate_.OutsideCallback());
  Status status = ShutDown();
  // Without the lock, as the callback may call Close too.
  events_.Stop();
  return status;
}

Status Engine::ShutDown() {
  const MutexLock lock(close_mutex_);
  if (!gate_.Shut()) return OkStatus();
  Status status = CatchAsStatus([this] {
    if (!replayed_) return OkStatus();
    StopThreads();
    tables_.WaitForWriters();
    if (feed_ != nullptr) feed_->Finish();
    Status settled = database_->read_only() ? OkStatus() : Settle();
    NoteStallsAndStop();
    const Status closed = gate_.Usable();
    for (const OpenTablePtr& table : tables_.All()) tables_.End(*table, closed);
    return settled;
  });
  ReleaseSpareMemory(absl::ZeroDuration());
  database_->Close();
  return status;
}

Status Engine::Settle() {
  RETURN_IF_ERROR(database_->WithReserve([this] {
    RETURN_IF_ERROR(database_->Sync());
    return tables_.RaiseFloor();
  }));
  // Everything is safe by now, so a failure here only makes reopening slower.
  CatchAsStatus([this] { return ShortenNextReplay(); }).IgnoreError();
  return OkStatus();
}

StatusOr<ViewContent> Engine::ViewTables() {
  // First, so that the view has all that was acknowledged by its time.
  const absl::Time now = clock_();
  ASSIGN_OR_RETURN(TableSources tables, tables_.View());
  return ViewContent{
      .tables = std::move(tables), .time = now, .store_id = store_id_};
}

void Engine::NoteSnapshot(const SnapshotInfo& info, bool chosen,
                          absl::Duration took) {
  // One of chosen tables leaves the others as exposed as before.
  if (!chosen) snapshots_.NoteManual(info.time);
  events_.NoteSnapshot(info, took);
}

StatusOr<TableStats> Engine::Stats(OpenTable& table) const {
  ASSIGN_OR_RETURN(TableStats stats, table.cached.Stats());
  stats.warm = stats.warm || table.warmer.Wait(absl::ZeroDuration()).ok();
  if (const int64_t expiry = table.writer.pace.first_expiry_micros;
      expiry != ExpiryPace::kUnknown && stats.rows > 0) {
    stats.expiry_lag =
        std::max(clock_() - absl::FromUnixMicros(expiry), absl::ZeroDuration());
  }
  return stats;
}

StatusOr<StoreStats> Engine::Stats() {
  RETURN_IF_ERROR(gate_.Usable());
  StoreStats stats{
      .memory_bytes = budget_.used + database_->MemoryBytes(),
      .journal_bytes = back_pressure_.bytes(),
      .syncs = database_->syncs(),
      .stalls = back_pressure_.stalls(),
      .stall_time = back_pressure_.stall_time(),
      .last_snapshot_age = clock_() - snapshots_.last_snapshot_time(),
      .write_error = database_->Writable(),
      .background_error = floor_record_.result(),
      .find_latency = tables_.FindLatency(),
      .write_latency = committer_.latency().Read(),
      .sync_latency = database_->sync_latency().Read()};
  if (feed_ != nullptr) feed_->AddTo(stats);
  stats.background_error.Update(snapshot_record_.result());
  for (const OpenTablePtr& table : tables_.All()) {
    StatusOr<TableStats> of_table = Stats(*table);
    if (absl::IsNotFound(of_table.status())) continue;
    RETURN_IF_ERROR(of_table.status());
    for (const JobRecord* job :
         {&table->folds, &table->sweeps, &table->compactions}) {
      stats.background_error.Update(job->result());
    }
    stats.disk_bytes += of_table->disk_bytes;
    if (!table->is_private()) stats.tables.push_back(*std::move(of_table));
  }
  return stats;
}

}  // namespace stowtable::internal
