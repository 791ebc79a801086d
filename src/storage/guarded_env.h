// Four ways in which RocksDB loses data when the disk or the power fails,
// closed from beneath it. Thread-safe.

#ifndef STOWTABLE_STORAGE_GUARDED_ENV_H_
#define STOWTABLE_STORAGE_GUARDED_ENV_H_

#include <rocksdb/env.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "base/file.h"
#include "base/status.h"

namespace stowtable {

class GuardedEnv : public rocksdb::EnvWrapper {
 public:
  GuardedEnv() : EnvWrapper(rocksdb::Env::Default()) {}

  // After a failed MANIFEST write RocksDB deletes the files it was ingesting,
  // though the record that names them may be there. The next opening can tell.
  void KeepAllFiles() { keeps_files_ = true; }
  rocksdb::Status DeleteFile(const std::string& path) override {
    return keeps_files_ ? rocksdb::Status::OK() : EnvWrapper::DeleteFile(path);
  }

  // RocksDB points CURRENT at a new MANIFEST before that name is durable.
  rocksdb::Status RenameFile(const std::string& from,
                             const std::string& to) override {
    if (to.ends_with("/CURRENT")) {
      const absl::Status synced = SyncDirectory(ParentOf(to));
      if (!synced.ok()) return rocksdb::Status::IOError(Message(synced));
    }
    return EnvWrapper::RenameFile(from, to);
  }

  rocksdb::Status NewRandomAccessFile(
      const std::string& path, std::unique_ptr<rocksdb::RandomAccessFile>* file,
      const rocksdb::EnvOptions& options) override {
    rocksdb::Status status =
        EnvWrapper::NewRandomAccessFile(path, file, options);
    if (status.ok() && path.substr(0, path.rfind('/')).ends_with("/scratch")) {
      *file = std::make_unique<IncomingFile>(path, std::move(*file));
    }
    return status;
  }

  // A MANIFEST that is cut short opens, but not one with garbage at its end, as
  // a power cut can leave. So salvage hides all but the first `bytes`.
  void LimitManifest(uint64_t bytes) { manifest_limit_ = bytes; }
  rocksdb::Status NewSequentialFile(
      const std::string& path, std::unique_ptr<rocksdb::SequentialFile>* file,
      const rocksdb::EnvOptions& options) override {
    rocksdb::Status status = EnvWrapper::NewSequentialFile(path, file, options);
    if (status.ok() &&
        path.substr(path.rfind('/') + 1).starts_with("MANIFEST-")) {
      *file = std::make_unique<LimitedFile>(std::move(*file), manifest_limit_);
    }
    return status;
  }

 private:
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

  // RocksDB 7 ignores a failure to read a file's first or last key, and goes on
  // to ingest it with the wrong range. So such a read gets a second try, and
  // then the file is removed, which fails the ingestion.
  class IncomingFile final : public rocksdb::RandomAccessFileWrapper {
   public:
    IncomingFile(std::string path,
                 std::unique_ptr<rocksdb::RandomAccessFile> file)
        : RandomAccessFileWrapper(file.get()),
          path_(std::move(path)),
          file_(std::move(file)) {}

    rocksdb::Status Read(uint64_t offset, size_t size, rocksdb::Slice* bytes,
                         char* buffer) const override {
      rocksdb::Status status = file_->Read(offset, size, bytes, buffer);
      if (!status.ok()) status = file_->Read(offset, size, bytes, buffer);
      if (std::error_code ignored; !status.ok()) {
        std::filesystem::remove(path_, ignored);
      }
      return status;
    }

   private:
    const std::string path_;
    const std::unique_ptr<rocksdb::RandomAccessFile> file_;
  };

  std::atomic<bool> keeps_files_ = false;
  std::atomic<uint64_t> manifest_limit_ = UINT64_MAX;
};

}  // namespace stowtable

#endif  // STOWTABLE_STORAGE_GUARDED_ENV_H_
