#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/hash.h"
#include "base/status.h"

namespace stowtable {
namespace {

constexpr std::string_view kPendingPrefix = ".stowtable-pending-";

std::string PendingPathIn(const std::string& folder) {
  return fmt::format("{}/{}{:016x}", folder, kPendingPrefix, RandomId());
}

}  // namespace

absl::StatusOr<File> File::Open(const std::string& path, int flags) {
  if (path.find('\0') != std::string::npos) {
    return Invalid("the path {} holds a NUL byte", Quoted(path));
  }
  const int fd =
      TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (fd < 0) return ErrnoError(errno, "open", path);
  return File(fd, path);
}

absl::StatusOr<File> File::Scratch(const std::string& folder) {
  ASSIGN_OR_RETURN(File file,
                   Open(PendingPathIn(folder), O_RDWR | O_CREAT | O_EXCL));
  ::unlink(file.path().c_str());
  return file;
}

File::~File() {
  if (fd_ >= 0) ::close(fd_);
}

absl::StatusOr<uint64_t> File::Size() const {
  struct stat info {};
  if (::fstat(fd_, &info) != 0) return ErrnoError(errno, "examine", path_);
  return static_cast<uint64_t>(info.st_size);
}

absl::Status File::ReadAt(uint64_t offset, char* out, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(
        fd_, out + done, size - done, static_cast<off_t>(offset + done)));
    if (count < 0) return ErrnoError(errno, "read", path_);
    if (count == 0) {
      return DataLoss("{} ends early, at byte {}", path_, offset + done);
    }
    done += count;
  }
  return absl::OkStatus();
}

absl::Status File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (count < 0) return ErrnoError(errno, "write", path_);
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  if (::fsync(fd_) != 0) return ErrnoError(errno, "sync", path_);
  return absl::OkStatus();
}

absl::StatusOr<PendingFile> PendingFile::Create(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    return Invalid("{} is not a file name", Quoted(path));
  }
  struct stat old {};
  const bool replaces = ::stat(path.c_str(), &old) == 0;
  // Renaming over a device or a pipe would destroy it.
  if (replaces && !S_ISREG(old.st_mode)) {
    return Error(Code::kFailedPrecondition, "{} is not a regular file", path);
  }
  const std::string pending = PendingPathIn(ParentOf(path));
  absl::StatusOr<File> file = File::Open(pending, O_RDWR | O_CREAT | O_EXCL);
  if (!file.ok()) return At(path, file.status());
  // A private file stays private. Some file systems have no modes, and refuse.
  if (replaces) ::fchmod(file->fd(), old.st_mode & ACCESSPERMS);
  // Tells RemoveAbandonedFiles that the writer is alive.
  ::flock(file->fd(), LOCK_EX | LOCK_NB);
  file->path_ = path;
  return PendingFile(*std::move(file), pending);
}

PendingFile::~PendingFile() {
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

absl::Status PendingFile::Publish() {
  RETURN_IF_ERROR(file_.Sync());
  if (::rename(temporary_path_.c_str(), file_.path().c_str()) != 0) {
    return ErrnoError(errno, "create", file_.path());
  }
  temporary_path_.clear();
  return SyncDirectory(ParentOf(file_.path()));
}

bool IsPendingFileName(std::string_view name) {
  return name.starts_with(kPendingPrefix);
}

void RemoveAbandonedFiles(const std::string& folder) {
  const auto names = ListDirectory(folder);
  if (!names.ok()) return;
  for (const std::string& name : *names) {
    if (!IsPendingFileName(name)) continue;
    const auto file = File::Open(fmt::format("{}/{}", folder, name), O_RDWR);
    if (file.ok() && ::flock(file->fd(), LOCK_EX | LOCK_NB) == 0) {
      ::unlink(file->path().c_str());
    }
  }
}

std::string ParentOf(const std::string& path) {
  std::filesystem::path whole(path);
  if (!whole.has_filename()) whole = whole.parent_path();  // "data/"
  return whole.has_parent_path() ? whole.parent_path().string() : ".";
}

absl::Status SyncDirectory(const std::string& path) {
  ASSIGN_OR_RETURN(File directory, File::Open(path, O_RDONLY | O_DIRECTORY));
  return directory.Sync();
}

absl::Status MakeDirectory(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) {
    return ErrnoError(errno, "create the directory", path);
  }
  // Also if it was there: whoever made it may have died before this step.
  return SyncDirectory(ParentOf(path));
}

absl::StatusOr<std::vector<std::string>> ListDirectory(
    const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end;
       !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return ErrnoError(error.value(), "list", path);
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<bool> PathExists(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT || errno == ENOTDIR) return false;
  return ErrnoError(errno, "examine", path);
}

absl::Status RemoveTree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return ErrnoError(error.value(), "remove", path);
  return absl::OkStatus();
}

}  // namespace stowtable
