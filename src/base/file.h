// Files that are ours rather than RocksDB's.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"

namespace stowtable {

// Tells one file from another, for as long as something holds it open.
struct FileId {
  // NOT_FOUND if nothing has that path.
  static StatusOr<FileId> At(const std::string& path);
  static StatusOr<FileId> Of(int fd);

  dev_t device = 0;
  ino_t inode = 0;

  bool operator==(const FileId&) const = default;
};

// Which file it is, and how long.
struct FileFacts {
  // NOT_FOUND if nothing has that path.
  static StatusOr<FileFacts> At(const std::string& path);
  static StatusOr<FileFacts> Of(int fd);

  FileId id = {};
  uint64_t size = 0;

  bool operator==(const FileFacts&) const = default;
};

// An open file descriptor, and its path for messages. Nothing is buffered.
class File {
 public:
  // `flags` are those of open(2); O_CLOEXEC is added.
  static StatusOr<File> Open(const std::string& path, int flags);
  // A file in `folder` with no name, so that a crash leaves nothing.
  static StatusOr<File> Scratch(const std::string& folder);

  File(File&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~File();

  int fd() const { return fd_; }
  const std::string& path() const { return path_; }

  StatusOr<uint64_t> Size() const;
  // Reads `size` bytes, or fewer at the end of the file, and returns how many.
  StatusOr<size_t> ReadUpTo(uint64_t offset, char* out, size_t size) const;
  // Reads exactly `size` bytes; DATA_LOSS if the file ends first.
  Status ReadAt(uint64_t offset, char* out, size_t size) const;
  // The same, but false if that would wait for the disk, which is then asked
  // for the bytes.
  StatusOr<bool> ReadIfCached(uint64_t offset, char* out, size_t size) const;
  // Asks the disk for bytes that will be read soon.
  void Prefetch(uint64_t offset, size_t size) const;
  Status Write(std::string_view bytes) const;
  Status Sync() const;

 private:
  friend class PendingFile;
  File(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}

  int fd_;
  std::string path_;
};

// A file that appears at its path whole and durable, or not at all. Until then
// it has a temporary name beside that path, and destroying it removes it. What
// a killed writer leaves is removed by the next to write into that folder.
class PendingFile {
 public:
  static StatusOr<PendingFile> Create(const std::string& path);
  // The same for a folder, whose files the caller must sync. `path` has no
  // trailing slash.
  static StatusOr<PendingFile> CreateFolder(const std::string& path);

  PendingFile(PendingFile&& other) noexcept
      : file_(std::move(other.file_)),
        temporary_path_(std::exchange(other.temporary_path_, {})) {}
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  // Its path() is the final one, which is the one that the user knows.
  const File& file() const { return file_; }
  const std::string& temporary_path() const { return temporary_path_; }
  // Sync, rename, sync the directory.
  Status Publish();
  // Only rename, for a file that a power cut may spoil.
  Status PublishUnsynced();

 private:
  PendingFile(File temporary, std::string path)
      : file_(std::move(temporary)),
        temporary_path_(std::exchange(file_.path_, std::move(path))) {}

  File file_;
  std::string temporary_path_;  // empty once published
};

bool IsPendingFileName(std::string_view name);
// Removes the pending files and folders of writers that died, and spares those
// still open.
void RemoveAbandonedFiles(const std::string& folder);

// "." for a bare name.
std::string ParentOf(const std::string& path);
Status SyncDirectory(const std::string& path);
// Makes the name of something that we have created or renamed durable.
Status SyncNameOf(const std::string& path);
// For a directory that we are the first to use, and whose maker may not have
// synced its name. A parent that is not ours to sync is left alone.
Status AdoptDirectory(const std::string& path);
// Makes one directory, durably. If it is there, its parent is not touched.
Status MakeDirectory(const std::string& path);
// The names in a directory, sorted.
StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);
// False only if the path is known not to exist.
StatusOr<bool> PathExists(const std::string& path);
// What this user may still write on the disk that holds `path`, quotas aside.
// The largest number if the file system does not say.
uint64_t FreeBytes(const std::string& path);
// Removes a file or a tree, if there is one.
Status RemoveTree(const std::string& path);
// Renames a directory of files, durably. Where the file system cannot, as with
// a lower layer of overlayfs, its files are linked or copied instead. Either
// way `to` appears whole, but a crash may then leave some of `from` as well.
Status MoveDirectory(const std::string& from, const std::string& to);

}  // namespace stowtable
