#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/hash.h"

namespace stowtable {
namespace {

constexpr std::string_view kPendingPrefix = ".stowtable-pending-";

std::string PendingPathIn(const std::string& folder) {
  return fmt::format("{}/{}{:016x}", folder, kPendingPrefix, RandomId());
}

// Makes a pending file or folder with `make`, and locks it to tell
// RemoveAbandonedFiles that its writer is alive.
template <typename Make>
StatusOr<File> StartPendingIn(const std::string& folder, Make make) {
  RemoveAbandonedFiles(folder);
  // Another writer may take it for abandoned just before it is locked.
  while (true) {
    ASSIGN_OR_RETURN(File file, make(PendingPathIn(folder)));
    const bool taken =
        ::flock(file.fd(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && PathExists(file.path()).value_or(true)) return file;
  }
}

Status LinkOrCopy(const std::string& from, const std::string& to) {
  if (::link(from.c_str(), to.c_str()) == 0) return OkStatus();
  ASSIGN_OR_RETURN(const File source, File::Open(from, O_RDONLY));
  ASSIGN_OR_RETURN(const uint64_t size, source.Size());
  ASSIGN_OR_RETURN(const File copy,
                   File::Open(to, O_WRONLY | O_CREAT | O_EXCL));
  std::string piece;
  for (uint64_t done = 0; done < size; done += piece.size()) {
    piece.resize(std::min<uint64_t>(size - done, 1 << 20));
    RETURN_IF_ERROR(source.ReadAt(done, piece.data(), piece.size()));
    RETURN_IF_ERROR(copy.Write(piece));
  }
  return copy.Sync();
}

Status LinkOrCopyContent(const std::string& from, const std::string& to) {
  ASSIGN_OR_RETURN(const auto names, ListDirectory(from));
  for (const std::string& name : names) {
    const std::string source = fmt::format("{}/{}", from, name);
    const std::string copy = fmt::format("{}/{}", to, name);
    if (std::error_code error; std::filesystem::is_directory(source, error)) {
      RETURN_IF_ERROR(MakeDirectory(copy));
      RETURN_IF_ERROR(LinkOrCopyContent(source, copy));
    } else {
      RETURN_IF_ERROR(LinkOrCopy(source, copy));
    }
  }
  return SyncDirectory(to);
}

}  // namespace

StatusOr<FileFacts> FileFacts::At(const std::string& path) {
  struct stat info {};
  if (::stat(path.c_str(), &info) != 0)
    return ErrnoError(errno, "examine", path);
  return FileFacts{{info.st_dev, info.st_ino},
                   static_cast<uint64_t>(info.st_size)};
}

StatusOr<FileFacts> FileFacts::Of(int fd) {
  struct stat info {};
  if (::fstat(fd, &info) != 0) return ErrnoError(errno, "examine", "a file");
  return FileFacts{{info.st_dev, info.st_ino},
                   static_cast<uint64_t>(info.st_size)};
}

StatusOr<FileId> FileId::At(const std::string& path) {
  ASSIGN_OR_RETURN(const FileFacts facts, FileFacts::At(path));
  return facts.id;
}

StatusOr<FileId> FileId::Of(int fd) {
  ASSIGN_OR_RETURN(const FileFacts facts, FileFacts::Of(fd));
  return facts.id;
}

StatusOr<File> File::Open(const std::string& path, int flags) {
  if (path.find('\0') != std::string::npos) {
    return Invalid("the path {} holds a NUL byte", Quoted(path));
  }
  const int fd =
      TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (fd < 0) return ErrnoError(errno, "open", path);
  return File(fd, path);
}

StatusOr<File> File::Scratch(const std::string& folder) {
  ASSIGN_OR_RETURN(File file,
                   Open(PendingPathIn(folder), O_RDWR | O_CREAT | O_EXCL));
  ::unlink(file.path().c_str());
  return file;
}

File::~File() {
  if (fd_ >= 0) ::close(fd_);
}

StatusOr<uint64_t> File::Size() const {
  struct stat info {};
  if (::fstat(fd_, &info) != 0) return ErrnoError(errno, "examine", path_);
  return static_cast<uint64_t>(info.st_size);
}

StatusOr<size_t> File::ReadUpTo(uint64_t offset, char* out, size_t size) const {
  size_t done = 0;
  for (ssize_t count = 1; done < size && count > 0; done += count) {
    count = TEMP_FAILURE_RETRY(::pread(fd_, out + done, size - done,
                                       static_cast<off_t>(offset + done)));
    if (count < 0) return ErrnoError(errno, "read", path_);
  }
  return done;
}

Status File::ReadAt(uint64_t offset, char* out, size_t size) const {
  ASSIGN_OR_RETURN(const size_t done, ReadUpTo(offset, out, size));
  if (done == size) return OkStatus();
  return DataLoss("{} ends early, at byte {}", path_, offset + done);
}

StatusOr<bool> File::ReadIfCached(uint64_t offset, char* out,
                                  size_t size) const {
  const iovec buffer{out, size};
  const ssize_t count =
      ::preadv2(fd_, &buffer, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  if (std::cmp_equal(count, size)) return true;
  if (count >= 0 || errno == EAGAIN) {
    Prefetch(offset, size);
    return false;
  }
  // Some file systems cannot tell.
  RETURN_IF_ERROR(ReadAt(offset, out, size));
  return true;
}

void File::Prefetch(uint64_t offset, size_t size) const {
  ::posix_fadvise(fd_, static_cast<off_t>(offset), static_cast<off_t>(size),
                  POSIX_FADV_WILLNEED);
}

Status File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (count < 0) return ErrnoError(errno, "write", path_);
    bytes.remove_prefix(count);
  }
  return OkStatus();
}

Status File::Sync() const {
  if (::fsync(fd_) != 0) return ErrnoError(errno, "sync", path_);
  return OkStatus();
}

StatusOr<PendingFile> PendingFile::Create(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    return Invalid("{} is not a file name", Quoted(path));
  }
  struct stat old {};
  const bool replaces = ::stat(path.c_str(), &old) == 0;
  // Renaming over a device or a pipe would destroy it.
  if (replaces && !S_ISREG(old.st_mode)) {
    return Error(Code::kFailedPrecondition, "{} is not a regular file", path);
  }
  std::string final_path = path;
  StatusOr<File> file =
      StartPendingIn(ParentOf(path), [](const std::string& pending) {
        return File::Open(pending, O_RDWR | O_CREAT | O_EXCL);
      });
  if (!file.ok()) return At(path, file.status());
  // A private file stays private. Some file systems have no modes, and refuse.
  if (replaces) ::fchmod(file->fd(), old.st_mode & ACCESSPERMS);
  return PendingFile(*std::move(file), std::move(final_path));
}

PendingFile::~PendingFile() {
  if (temporary_path_.empty() || ::unlink(temporary_path_.c_str()) == 0) return;
  CatchAsStatus([this] { return RemoveTree(temporary_path_); }).IgnoreError();
}

Status PendingFile::Publish() {
  RETURN_IF_ERROR(file_.Sync());
  RETURN_IF_ERROR(PublishUnsynced());
  return SyncNameOf(file_.path());
}

Status PendingFile::PublishUnsynced() {
  if (::rename(temporary_path_.c_str(), file_.path().c_str()) != 0) {
    return ErrnoError(errno, "create", file_.path());
  }
  temporary_path_.clear();
  return OkStatus();
}

StatusOr<PendingFile> PendingFile::CreateFolder(const std::string& path) {
  const auto make = [](const std::string& pending) -> StatusOr<File> {
    while (true) {
      if (::mkdir(pending.c_str(), 0777) != 0) {
        return ErrnoError(errno, "create the directory", pending);
      }
      auto folder = File::Open(pending, O_RDONLY | O_DIRECTORY);
      if (!absl::IsNotFound(folder.status())) return folder;
    }
  };
  StatusOr<File> folder = StartPendingIn(ParentOf(path), make);
  if (!folder.ok()) return At(path, folder.status());
  return PendingFile(*std::move(folder), path);
}

bool IsPendingFileName(std::string_view name) {
  return name.starts_with(kPendingPrefix);
}

// Through readdir, since every new file comes here and the folder may be large.
void RemoveAbandonedFiles(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()),
                                                    ::closedir);
  if (listing == nullptr) return;
  while (const dirent* entry = ::readdir(listing.get())) {
    if (!IsPendingFileName(entry->d_name)) continue;
    const auto file = File::Open(fmt::format("{}/{}", folder, entry->d_name),
                                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (file.ok() && ::flock(file->fd(), LOCK_SH | LOCK_NB) == 0) {
      RemoveTree(file->path()).IgnoreError();
    }
  }
}

std::string ParentOf(const std::string& path) {
  std::filesystem::path whole(path);
  if (!whole.has_filename()) whole = whole.parent_path();  // "data/"
  return whole.has_parent_path() ? whole.parent_path().string() : ".";
}

Status SyncDirectory(const std::string& path) {
  ASSIGN_OR_RETURN(File directory, File::Open(path, O_RDONLY | O_DIRECTORY));
  return directory.Sync();
}

Status SyncNameOf(const std::string& path) {
  const auto parent = File::Open(ParentOf(path), O_RDONLY | O_DIRECTORY);
  if (parent.ok()) return parent->Sync();
  if (!absl::IsFailedPrecondition(parent.status())) return parent.status();
  // A folder that we may write to but not list is synced with its file system.
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  if (::syncfs(file.fd()) != 0) return ErrnoError(errno, "sync", path);
  return OkStatus();
}

Status AdoptDirectory(const std::string& path) {
  const std::string parent = ParentOf(path);
  // If we could not have made it, then no killed run of ours did.
  if (::faccessat(AT_FDCWD, parent.c_str(), R_OK | W_OK, AT_EACCESS) != 0) {
    return OkStatus();
  }
  Status synced = SyncDirectory(parent);
  const bool cannot =
      absl::IsFailedPrecondition(synced) || absl::IsInvalidArgument(synced);
  return cannot ? OkStatus() : synced;
}

Status MakeDirectory(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) != 0) {
    return errno == EEXIST ? OkStatus()
                           : ErrnoError(errno, "create the directory", path);
  }
  Status synced = SyncNameOf(path);
  // Or the next attempt would take it for durable.
  if (!synced.ok()) ::rmdir(path.c_str());
  return synced;
}

StatusOr<std::vector<std::string>> ListDirectory(const std::string& path) {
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

StatusOr<bool> PathExists(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT || errno == ENOTDIR) return false;
  return ErrnoError(errno, "examine", path);
}

uint64_t FreeBytes(const std::string& path) {
  std::error_code error;
  const std::filesystem::space_info disk = std::filesystem::space(path, error);
  if (error || disk.capacity == 0) return UINT64_MAX;
  return ::geteuid() == 0 ? disk.free : disk.available;
}

Status RemoveTree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) return ErrnoError(error.value(), "remove", path);
  return OkStatus();
}

Status MoveDirectory(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return SyncNameOf(to);
  if (errno != EXDEV) return ErrnoError(errno, "move", from);
  ASSIGN_OR_RETURN(PendingFile copy, PendingFile::CreateFolder(to));
  RETURN_IF_ERROR(LinkOrCopyContent(from, copy.temporary_path()));
  RETURN_IF_ERROR(copy.Publish());
  return RemoveTree(from);
}

}  // namespace stowtable
