#include "base/fork.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <vector>

#include "base/status.h"

namespace stowtable {
namespace {

struct HeldLocks {
  std::mutex mutex;
  std::vector<int> fds;
};

// Never destroyed: a store may still be open when statics are.
HeldLocks& Held() {
  static auto* const held = new HeldLocks;
  return *held;
}

}  // namespace

ProcessMark::ProcessMark() : made_at_(forks_) {
  [[maybe_unused]] static const int registered = ::pthread_atfork(
      [] { Held().mutex.lock(); }, [] { Held().mutex.unlock(); },
      [] {
        ++forks_;
        for (const int fd : Held().fds) ::close(fd);
        Held().fds.clear();
        Held().mutex.unlock();
      });
}

absl::Status ProcessMark::Refusal() {
  return absl::FailedPreconditionError(
      "the store was opened before fork(), and only the parent can use it; a "
      "child can read its snapshots");
}

absl::StatusOr<std::unique_ptr<DirectoryLock>> DirectoryLock::Try(
    const std::string& path, bool shared) {
  std::unique_ptr<DirectoryLock> lock(new DirectoryLock);
  {
    const std::lock_guard guard(Held().mutex);
    Held().fds.reserve(Held().fds.size() + 1);
    lock->fd_ = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock->fd_ < 0) return ErrnoError(errno, "open", path);
    Held().fds.push_back(lock->fd_);
  }
  if (::flock(lock->fd_, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) {
    return lock;
  }
  if (errno == EWOULDBLOCK) return nullptr;
  return ErrnoError(errno, "lock", path);
}

DirectoryLock::~DirectoryLock() {
  if (fd_ < 0 || mark_.forked()) return;
  const std::lock_guard guard(Held().mutex);
  // Closing is not enough while a new child has yet to close its copy.
  ::flock(fd_, LOCK_UN);
  ::close(fd_);
  std::erase(Held().fds, fd_);
}

}  // namespace stowtable
