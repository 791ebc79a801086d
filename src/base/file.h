// Files that are ours rather than RocksDB's.

#ifndef STOWTABLE_BASE_FILE_H_
#define STOWTABLE_BASE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace stowtable {

// An open file descriptor, and its path for messages. Nothing is buffered.
class File {
 public:
  // `flags` are those of open(2); O_CLOEXEC is added.
  static absl::StatusOr<File> Open(const std::string& path, int flags);
  // A file in `folder` with no name, so that a crash leaves nothing.
  static absl::StatusOr<File> Scratch(const std::string& folder);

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

  absl::StatusOr<uint64_t> Size() const;
  // Reads exactly `size` bytes; DATA_LOSS if the file ends first.
  absl::Status ReadAt(uint64_t offset, char* out, size_t size) const;
  absl::Status Write(std::string_view bytes) const;
  absl::Status Sync() const;

 private:
  friend class PendingFile;
  File(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}

  int fd_;
  std::string path_;
};

// A file that appears at its path whole and durable, or not at all. Until then
// it has a temporary name beside that path, and destroying it removes it.
class PendingFile {
 public:
  static absl::StatusOr<PendingFile> Create(const std::string& path);

  PendingFile(PendingFile&& other) noexcept
      : file_(std::move(other.file_)),
        temporary_path_(std::exchange(other.temporary_path_, {})) {}
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  // Its path() is the final one, which is the one that the user knows.
  const File& file() const { return file_; }
  const std::string& temporary_path() const { return temporary_path_; }
  // Sync, rename, sync the directory.
  absl::Status Publish();

 private:
  PendingFile(File file, std::string temporary_path)
      : file_(std::move(file)), temporary_path_(std::move(temporary_path)) {}

  File file_;
  std::string temporary_path_;  // empty once published
};

bool IsPendingFileName(std::string_view name);
// Removes the pending files of writers that died, and spares those still open.
void RemoveAbandonedFiles(const std::string& folder);

// "." for a bare name.
std::string ParentOf(const std::string& path);
absl::Status SyncDirectory(const std::string& path);
// Makes one directory, durably, unless it is there.
absl::Status MakeDirectory(const std::string& path);
// The names in a directory, sorted.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);
// False only if the path is known not to exist.
absl::StatusOr<bool> PathExists(const std::string& path);
// Removes a file or a tree, if there is one.
absl::Status RemoveTree(const std::string& path);

}  // namespace stowtable

#endif  // STOWTABLE_BASE_FILE_H_
