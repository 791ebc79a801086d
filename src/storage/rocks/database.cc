// Using an open Database. opening.cc and families.cc have the rest of it.

#include "storage/rocks/database.h"

#include <algorithm>
#include <utility>

#include "storage/rocks/settings.h"

namespace stowtable {

// Replaying less WAL than this is quicker than flushing it.
constexpr uint64_t kCheckpointWalBytes = uint64_t{4} << 20;

StatusOr<Database::OpenGuard> Database::KeepOpen() {
  RETURN_IF_ERROR(process_.Check());
  // Counted before the second look, so that either Close sees this guard or it
  // sees Close. The first keeps refused callers from holding Close up.
  if (!closed_) {
    ++guards_;
    if (OpenGuard guard(this); !closed_) return guard;
  }
  return absl::FailedPreconditionError("the store is closed");
}

void Database::Leave::operator()(Database* database) const {
  if (--database->guards_ == 0 && database->closed_)
    database->guards_.notify_all();
}

Status Database::Write(rocksdb::WriteBatch& batch, bool sync) {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  RETURN_IF_ERROR(Writable());
  rocksdb::WriteOptions options;
  options.sync = sync;
  ++(sync ? syncs_ : lazy_begun_);
  const uint64_t ended_before = lazy_ended_;
  wal_bytes_ += batch.GetDataSize();
  Latencies::Timer timer(sync_latency_);
  if (sync) timer.Start();
  const Status status =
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
  return OkStatus();
}

// An empty synced write rather than SyncWAL: it queues behind other writes, so
// it cannot meet a log whose append is just failing, which aborts RocksDB 7.
Status Database::Sync() {
  // First, so that the cause given is not a failure that follows from it.
  RETURN_IF_ERROR(CheckInPlace());
  RETURN_IF_ERROR(Writable());
  if (is_synced()) return OkStatus();
  rocksdb::WriteBatch nothing;
  return Write(nothing, /*sync=*/true);
}

Status Database::CheckInPlace() {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  const Status gone = settings_->watch().Check();
  if (gone.ok()) return OkStatus();
  StopWrites(gone);
  return Writable();
}

StatusOr<RocksSnapshot> Database::TakeSnapshot() {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  SnapshotSlot* slot = slots_;
  while (slot != nullptr && (slot->taken || slot->taken.exchange(true)))
    slot = slot->next;
  if (slot == nullptr) {
    slot = new SnapshotSlot;
    while (!slots_.compare_exchange_weak(slot->next, slot)) {
    }
  }
  slot->snapshot = db_->GetSnapshot();
  return RocksSnapshot(
      slot->snapshot, [self = shared_from_this(), slot](auto*) {
        if (const auto still_open = self->KeepOpen(); still_open.ok()) {
          self->db_->ReleaseSnapshot(std::exchange(slot->snapshot, nullptr));
          slot->taken = false;
        }
      });
}

Status Database::Checkpoint() {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  RETURN_IF_ERROR(Writable());
  return wal_bytes_ < kCheckpointWalBytes ? OkStatus() : FlushAll();
}

Status Database::CheckRoom(uint64_t bytes, std::string_view purpose) {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  RETURN_IF_ERROR(reserve_.Fill());
  return CheckFreeSpace(options_.path, bytes, purpose);
}

Status Database::WithReserve(absl::FunctionRef<Status()> work) {
  ASSIGN_OR_RETURN(const auto open, KeepOpen());
  const DiskReserve::Loan loan = stopped_ ? nullptr : reserve_.Lend();
  return work();
}

Status Database::FlushAll() {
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

Status Database::Writable() const {
  if (!stopped_) return OkStatus();
  const MutexLock lock(mutex_);
  return Error(Code::kFailedPrecondition,
               "writes have stopped until the store is reopened: {}",
               Message(stop_cause_));
}

void Database::StopWrites(const Status& cause) {
  const MutexLock lock(mutex_);
  stop_cause_.Update(cause);
  stopped_ = true;
}

uint64_t Database::MemoryBytes() {
  const auto open = KeepOpen();
  if (!open.ok()) return 0;
  uint64_t memtables = 0;
  db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kSizeAllMemTables,
                                &memtables);
  return memtables + settings_->BlockCacheBytes() + pieces_.bytes();
}

void Database::CachePiece(PieceCache::Key key,
                          std::shared_ptr<const void> piece, size_t bytes) {
  const size_t shared = options_.block_cache_bytes;
  pieces_.Insert(key, std::move(piece), bytes,
                 shared - std::min(settings_->BlockCacheBytes(), shared / 2));
}

}  // namespace stowtable
