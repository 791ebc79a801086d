#include "base/fork.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/file.h"
#include "base/threads/mutex.h"

namespace stowtable {
namespace {

struct HeldLocks {
  Mutex mutex;
  std::vector<int> fds ABSL_GUARDED_BY(mutex);
};

// Never destroyed: a store may still be open when statics are.
HeldLocks& Held() {
  static auto* const held = new HeldLocks;
  return *held;
}

}  // namespace

ProcessMark::ProcessMark() : made_at_(forks_) {
  static HeldLocks& held = Held();
  [[maybe_unused]] static const int registered = ::pthread_atfork(
      []() ABSL_EXCLUSIVE_LOCK_FUNCTION(held.mutex) { held.mutex.lock(); },
      []() ABSL_UNLOCK_FUNCTION(held.mutex) { held.mutex.unlock(); },
      []() ABSL_UNLOCK_FUNCTION(held.mutex) {
        ++forks_;
        for (const int fd : held.fds) ::close(fd);
        held.fds.clear();
        held.mutex.unlock();
      });
}

Status ProcessMark::Refusal() {
  return absl::FailedPreconditionError(
      "the store was opened before fork(), and only the parent can use it; a "
      "child can follow its feed, or read its snapshots");
}

StatusOr<std::unique_ptr<DirectoryLock>> DirectoryLock::Try(
    const std::string& path, bool shared) {
  std::unique_ptr<DirectoryLock> lock(new DirectoryLock);
  int error = 0;
  {
    const MutexLock guard(Held().mutex);
    Held().fds.reserve(Held().fds.size() + 1);
    const int fd = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return ErrnoError(errno, "open", path);
    if (::flock(fd, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) {
      lock->fd_ = Held().fds.emplace_back(fd);
      return lock;
    }
    error = errno;
    ::close(fd);
  }
  if (error == EWOULDBLOCK) return nullptr;
  return ErrnoError(error, "lock", path);
}

bool DirectoryLock::IsHeldHere(const std::string& path) {
  const StatusOr<FileId> id = FileId::At(path);
  const MutexLock guard(Held().mutex);
  return id.ok() && std::ranges::any_of(Held().fds, [&id](int fd) {
           return FileId::Of(fd) == id;
         });
}

DirectoryLock::~DirectoryLock() {
  if (fd_ < 0 || mark_.forked()) return;
  const MutexLock guard(Held().mutex);
  // Closing is not enough while a new child has yet to close its copy.
  ::flock(fd_, LOCK_UN);
  ::close(fd_);
  std::erase(Held().fds, fd_);
}

}  // namespace stowtable
