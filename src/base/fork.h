// Living with fork(). A child has its parent's memory and descriptors but none
// of its threads, so it must neither use an open store nor keep its lock.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/status.h"

namespace stowtable {

// Remembers the process that it was made in, more cheaply than getpid().
class ProcessMark {
 public:
  ProcessMark();

  bool forked() const {
    return forks_.load(std::memory_order_relaxed) != made_at_;
  }
  Status Check() const { return forked() ? Refusal() : OkStatus(); }

 private:
  static Status Refusal();

  static inline std::atomic<unsigned> forks_{0};
  unsigned made_at_;
};

// Owns an object with threads or locks. A child leaks it, since its destructor
// would wait for threads that are not there.
template <typename T>
std::shared_ptr<T> OwnedByThisProcess(T* object) {
  return {object, [mark = ProcessMark()](T* owned) {
            if (!mark.forked()) delete owned;
          }};
}

// flock(2) on a directory, so that no spelling of its path, and no copying or
// deleting of files in it, gets around the lock. Children do not inherit it.
class DirectoryLock {
 public:
  // Null if the lock is held in a way that excludes this one.
  static StatusOr<std::unique_ptr<DirectoryLock>> Try(const std::string& path,
                                                      bool shared);

  // Whether this process holds a lock on the directory. A pid cannot say, as
  // each container numbers its processes for itself.
  static bool IsHeldHere(const std::string& path);

  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  DirectoryLock() = default;

  ProcessMark mark_;
  int fd_ = -1;
};

}  // namespace stowtable
