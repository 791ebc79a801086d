// RocksDB's only way to the disk. From beneath it, this closes the ways in
// which it loses data when the disk or the power fails, keeps it from changing
// what it must not, and bounds the descriptors that it holds. Thread-safe.

#pragma once

#include <rocksdb/env.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "storage/rocks/folder_watch.h"
#include "storage/rocks/pinned_env.h"

namespace stowtable {

class GuardedEnv : public rocksdb::EnvWrapper {
 public:
  using Status = rocksdb::Status;
  using FileOptions = rocksdb::EnvOptions;
  using WritableFile = std::unique_ptr<rocksdb::WritableFile>;

  // Some versions of RocksDB delete files even in a read-only open, so that is
  // enforced here. With `pinned`, which must outlive this, it sees those files
  // in place of the disk's.
  GuardedEnv(bool read_only, PinnedEnv* pinned)
      : EnvWrapper(pinned != nullptr ? pinned : rocksdb::Env::Default()),
        read_only_(read_only),
        pinned_(pinned) {}

  // A table or blob file.
  absl::StatusOr<std::shared_ptr<PooledFile>> OpenToRead(
      const std::string& path) const {
    return pinned_ != nullptr ? pinned_->Find(path) : PooledFile::Open(path);
  }

  // Once this finds the folder gone, nothing more is changed either.
  FolderWatch& watch() { return watch_; }
  // After a failed MANIFEST write RocksDB deletes the files it was ingesting,
  // though the record that names them may be there. The next opening can tell.
  void KeepAllFiles() { keeps_files_ = true; }
  // A MANIFEST that is cut short opens, but not one with garbage at its end, as
  // a power cut can leave. So salvage hides all but the first `bytes`.
  void LimitManifest(uint64_t bytes) { manifest_limit_ = bytes; }

  // Unless `room` is OK, the compaction on this thread fails with it before it
  // has written anything.
  static void SetRoomForCompaction(const absl::Status& room);
  void NoteCompactionLackedRoom() {
    lacked_room_at_nanos_ = absl::GetCurrentTimeNanos();
  }
  // Whether one has, in the last few seconds. RocksDB retries every second.
  bool CompactionsLackRoom() const {
    return absl::Now() <
           absl::FromUnixNanos(lacked_room_at_nanos_) + absl::Seconds(5);
  }

  // Reading.
  Status NewSequentialFile(const std::string& path,
                           std::unique_ptr<rocksdb::SequentialFile>* file,
                           const FileOptions& options) override;
  Status NewRandomAccessFile(const std::string& path,
                             std::unique_ptr<rocksdb::RandomAccessFile>* file,
                             const FileOptions& options) override;
  Status NewDirectory(const std::string& path,
                      std::unique_ptr<rocksdb::Directory>* directory) override;

  // Tidying, which reports success and does nothing when changes are barred.
  Status DeleteFile(const std::string& path) override;
  Status DeleteDir(const std::string& path) override {
    return MayChange().ok() ? EnvWrapper::DeleteDir(path) : Status::OK();
  }
  Status CreateDirIfMissing(const std::string& path) override {
    return MayChange().ok() ? EnvWrapper::CreateDirIfMissing(path)
                            : Status::OK();
  }

  // All other changes, which then fail.
  Status NewWritableFile(const std::string& path, WritableFile* file,
                         const FileOptions& options) override;
  Status ReopenWritableFile(const std::string& path, WritableFile* file,
                            const FileOptions& options) override {
    return IfAllowed(
        [&] { return EnvWrapper::ReopenWritableFile(path, file, options); });
  }
  Status ReuseWritableFile(const std::string& path, const std::string& old,
                           WritableFile* file,
                           const FileOptions& options) override {
    return IfAllowed([&] {
      return EnvWrapper::ReuseWritableFile(path, old, file, options);
    });
  }
  Status NewRandomRWFile(const std::string& path,
                         std::unique_ptr<rocksdb::RandomRWFile>* file,
                         const FileOptions& options) override {
    return IfAllowed(
        [&] { return EnvWrapper::NewRandomRWFile(path, file, options); });
  }
  Status Truncate(const std::string& path, size_t size) override {
    return IfAllowed([&] { return EnvWrapper::Truncate(path, size); });
  }
  Status CreateDir(const std::string& path) override {
    return IfAllowed([&] { return EnvWrapper::CreateDir(path); });
  }
  Status RenameFile(const std::string& from, const std::string& to) override;
  Status LinkFile(const std::string& from, const std::string& to) override;

 private:
  Status MayChange();
  Status IfAllowed(absl::FunctionRef<Status()> change) {
    const Status allowed = MayChange();
    return allowed.ok() ? change() : allowed;
  }

  const bool read_only_;
  const PinnedEnv* const pinned_;
  FolderWatch watch_;
  std::atomic<bool> keeps_files_ = false;
  std::atomic<int64_t> lacked_room_at_nanos_ = 0;
  std::atomic<uint64_t> manifest_limit_ = UINT64_MAX;
};

}  // namespace stowtable
