#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <string>

#include "base/file.h"
#include "base/status.h"
#include "base/threads/mutex.h"

namespace stowtable {

// A file for reading that keeps its descriptor only while the process can spare
// one. All of these together, whichever stores they belong to, keep at most a
// quarter of RLIMIT_NOFILE. Past that, those not lately used are closed, and
// opened again when next needed. Thread-safe.
class PooledFile {
 public:
  static StatusOr<std::unique_ptr<PooledFile>> Open(std::string path);
  PooledFile(const PooledFile&) = delete;
  PooledFile& operator=(const PooledFile&) = delete;
  ~PooledFile();

  // The file stays open while the result is held. NOT_FOUND if it had been
  // closed, and its path no longer leads to it.
  StatusOr<std::shared_ptr<const File>> Get();
  // As posix_fadvise for the whole file, now and after each reopening.
  void Advise(int advice);

 private:
  struct Pool;
  explicit PooledFile(std::string path);
  StatusOr<std::shared_ptr<const File>> Reopen();

  Pool& pool_;
  const std::string path_;
  FileId id_;  // set by the first opening
  std::atomic<int> advice_;
  std::atomic<bool> used_ = false;
  // The two below change under the pool's mutex and then this one.
  Mutex mutex_;
  std::shared_ptr<const File> file_ ABSL_GUARDED_BY(mutex_);
  std::list<PooledFile*>::iterator place_;  // in the pool, if `file_` is set
};

}  // namespace stowtable
