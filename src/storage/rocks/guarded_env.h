// RocksDB's only way to the disk. From beneath it, this closes the ways in
// which it loses data when the disk or the power fails, keeps it from changing
// what it must not, and bounds the descriptors that it holds. Thread-safe.

#ifndef STOWTABLE_STORAGE_ROCKS_GUARDED_ENV_H_
#define STOWTABLE_STORAGE_ROCKS_GUARDED_ENV_H_

#include <rocksdb/env.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "storage/rocks/folder_watch.h"

namespace stowtable {

class GuardedEnv : public rocksdb::EnvWrapper {
 public:
  using Status = rocksdb::Status;
  using FileOptions = rocksdb::EnvOptions;

  // Some versions of RocksDB delete files even in a read-only open, so that is
  // enforced here.
  explicit GuardedEnv(bool read_only)
      : EnvWrapper(rocksdb::Env::Default()), read_only_(read_only) {}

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
  void NoteCompactionLackedRoom();
  // Whether one has, in the last few seconds. RocksDB retries every second.
  bool CompactionsLackRoom() const;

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
  Status DeleteDir(const std::string& path) override;
  Status CreateDirIfMissing(const std::string& path) override;

  // All other changes, which then fail.
  Status NewWritableFile(const std::string& path,
                         std::unique_ptr<rocksdb::WritableFile>* file,
                         const FileOptions& options) override;
  Status ReopenWritableFile(const std::string& path,
                            std::unique_ptr<rocksdb::WritableFile>* file,
                            const FileOptions& options) override;
  Status ReuseWritableFile(const std::string& path, const std::string& old_path,
                           std::unique_ptr<rocksdb::WritableFile>* file,
                           const FileOptions& options) override;
  Status NewRandomRWFile(const std::string& path,
                         std::unique_ptr<rocksdb::RandomRWFile>* file,
                         const FileOptions& options) override;
  Status Truncate(const std::string& path, size_t size) override;
  Status CreateDir(const std::string& path) override;
  Status RenameFile(const std::string& from, const std::string& to) override;
  Status LinkFile(const std::string& from, const std::string& to) override;

 private:
  Status MayChange();
  template <typename Change>
  Status IfAllowed(const Change& change) {
    const Status allowed = MayChange();
    return allowed.ok() ? change() : allowed;
  }

  const bool read_only_;
  FolderWatch watch_;
  std::atomic<bool> keeps_files_ = false;
  std::atomic<int64_t> lacked_room_at_nanos_ = 0;
  std::atomic<uint64_t> manifest_limit_ = UINT64_MAX;
};

}  // namespace stowtable

#endif  // STOWTABLE_STORAGE_ROCKS_GUARDED_ENV_H_
