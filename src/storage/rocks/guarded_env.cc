#include "storage/rocks/guarded_env.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/file.h"
#include "base/pooled_file.h"
#include "base/status.h"
#include "storage/rocks/statuses.h"

namespace stowtable {
namespace {

thread_local absl::Status room_for_compaction;

// RocksDB's own keeps a descriptor, and each family that it creates has one.
class UnheldDirectory final : public rocksdb::Directory {
 public:
  UnheldDirectory(FolderWatch& watch, std::string path)
      : watch_(watch), path_(std::move(path)) {}
  rocksdb::Status Fsync() override { return ToRocks(watch_.Sync(path_)); }
  rocksdb::Status Close() override { return rocksdb::Status::OK(); }

 private:
  FolderWatch& watch_;
  const std::string path_;
};

// A table or blob file. RocksDB would bound the descriptors of each database
// apart, whatever the others in the process hold.
class PooledRocksFile : public rocksdb::RandomAccessFile {
 public:
  explicit PooledRocksFile(std::shared_ptr<PooledFile> file)
      : file_(std::move(file)) {}

  rocksdb::Status Read(uint64_t offset, size_t size, rocksdb::Slice* bytes,
                       char* buffer) const override {
    const auto done = file_->ReadUpTo(offset, buffer, size);
    *bytes = {buffer, done.value_or(0)};
    return ToRocks(done.status());
  }

  rocksdb::Status Prefetch(uint64_t offset, size_t size) override {
    file_->Prefetch(offset, size);
    return rocksdb::Status::OK();
  }

  void Hint(AccessPattern pattern) override {
    file_->Advise(pattern == RANDOM       ? POSIX_FADV_RANDOM
                  : pattern == SEQUENTIAL ? POSIX_FADV_SEQUENTIAL
                                          : POSIX_FADV_NORMAL);
  }

 private:
  const std::shared_ptr<PooledFile> file_;
};

// RocksDB 7 ignores a failure to read a file's first or last key, and goes on
// to ingest it with the wrong range. So such a read gets a second try, and then
// the file is removed, which fails the ingestion.
class IncomingFile final : public PooledRocksFile {
 public:
  IncomingFile(std::string path, std::shared_ptr<PooledFile> file)
      : PooledRocksFile(std::move(file)), path_(std::move(path)) {}

  rocksdb::Status Read(uint64_t offset, size_t size, rocksdb::Slice* bytes,
                       char* buffer) const override {
    rocksdb::Status status = PooledRocksFile::Read(offset, size, bytes, buffer);
    if (!status.ok()) {
      status = PooledRocksFile::Read(offset, size, bytes, buffer);
    }
    if (!status.ok()) ::unlink(path_.c_str());
    return status;
  }

 private:
  const std::string path_;
};

class LimitedFile final : public rocksdb::SequentialFileWrapper {
 public:
  LimitedFile(std::unique_ptr<rocksdb::SequentialFile> file, uint64_t limit)
      : SequentialFileWrapper(file.get()),
        file_(std::move(file)),
        left_(limit) {}

  rocksdb::Status Read(size_t size, rocksdb::Slice* bytes,
                       char* buffer) override {
    size = std::min<uint64_t>(size, left_);
    left_ -= size;
    return file_->Read(size, bytes, buffer);
  }

 private:
  const std::unique_ptr<rocksdb::SequentialFile> file_;
  uint64_t left_;
};

}  // namespace

void GuardedEnv::SetRoomForCompaction(const absl::Status& room) {
  room_for_compaction = room;
}

rocksdb::Status GuardedEnv::NewSequentialFile(
    const std::string& path, std::unique_ptr<rocksdb::SequentialFile>* file,
    const FileOptions& options) {
  Status status = EnvWrapper::NewSequentialFile(path, file, options);
  if (status.ok() &&
      path.substr(path.rfind('/') + 1).starts_with("MANIFEST-")) {
    *file = std::make_unique<LimitedFile>(std::move(*file), manifest_limit_);
  }
  return status;
}

rocksdb::Status GuardedEnv::NewRandomAccessFile(
    const std::string& path, std::unique_ptr<rocksdb::RandomAccessFile>* file,
    const FileOptions& /*options*/) {
  absl::StatusOr<std::shared_ptr<PooledFile>> pooled = OpenToRead(path);
  if (!pooled.ok()) return ToRocks(pooled.status());
  if (!read_only_ && ParentOf(path).ends_with("/scratch")) {
    *file = std::make_unique<IncomingFile>(path, *std::move(pooled));
  } else {
    *file = std::make_unique<PooledRocksFile>(*std::move(pooled));
  }
  return Status::OK();
}

rocksdb::Status GuardedEnv::NewDirectory(
    const std::string& path, std::unique_ptr<rocksdb::Directory>* directory) {
  *directory = std::make_unique<UnheldDirectory>(watch_, path);
  return Status::OK();
}

rocksdb::Status GuardedEnv::MayChange() {
  if (read_only_) return Status::IOError("the database is open for reading");
  return ToRocks(watch_.Check());
}

rocksdb::Status GuardedEnv::DeleteFile(const std::string& path) {
  if (keeps_files_ || !MayChange().ok()) return Status::OK();
  watch_.NoteDeleting(path);
  return EnvWrapper::DeleteFile(path);
}

rocksdb::Status GuardedEnv::NewWritableFile(const std::string& path,
                                            WritableFile* file,
                                            const FileOptions& options) {
  if (!room_for_compaction.ok() &&
      (path.ends_with(".sst") || path.ends_with(".blob"))) {
    return ToRocks(room_for_compaction);
  }
  Status status = IfAllowed(
      [&] { return EnvWrapper::NewWritableFile(path, file, options); });
  if (status.ok()) watch_.NoteCreated(path);
  return status;
}

rocksdb::Status GuardedEnv::RenameFile(const std::string& from,
                                       const std::string& to) {
  return IfAllowed([&] {
    // RocksDB points CURRENT at a new MANIFEST before that name is durable.
    if (to.ends_with("/CURRENT")) {
      const absl::Status synced = SyncDirectory(ParentOf(to));
      if (!synced.ok()) return ToRocks(synced);
    }
    return EnvWrapper::RenameFile(from, to);
  });
}

rocksdb::Status GuardedEnv::LinkFile(const std::string& from,
                                     const std::string& to) {
  return IfAllowed([&] {
    if (::link(from.c_str(), to.c_str()) == 0) return Status::OK();
    // These are how mounts without hard links refuse. RocksDB then copies.
    const int error = errno;
    for (const int refusal : {EPERM, EACCES, EXDEV, ENOTSUP, ENOSYS, EMLINK}) {
      if (error == refusal) return Status::NotSupported("hard links");
    }
    return ToRocks(ErrnoError(error, "link", from));
  });
}

}  // namespace stowtable
