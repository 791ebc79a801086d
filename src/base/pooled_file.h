#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>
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
  // What a pinned file had when it was opened stays readable after it has been
  // deleted. Before it gives up its descriptor it maps the file, which holds it
  // just as well.
  enum class Hold { kByName, kPinned };

  static StatusOr<std::shared_ptr<PooledFile>> Open(std::string path,
                                                    Hold hold = Hold::kByName);
  PooledFile(const PooledFile&) = delete;
  PooledFile& operator=(const PooledFile&) = delete;
  ~PooledFile();

  // As it was when opened.
  const FileFacts& facts() const { return facts_; }

  // These are File's. NOT_FOUND if the file had been closed, is not pinned, and
  // its path no longer leads to it.
  StatusOr<size_t> ReadUpTo(uint64_t offset, char* out, size_t size);
  Status ReadAt(uint64_t offset, char* out, size_t size);
  StatusOr<bool> ReadIfCached(uint64_t offset, char* out, size_t size);
  void Prefetch(uint64_t offset, size_t size);
  // As posix_fadvise for the whole file, now and after each reopening.
  void Advise(int advice);

 private:
  struct Pool;
  PooledFile(std::string path, Hold hold);
  // The file stays open while the result is held.
  StatusOr<std::shared_ptr<const File>> Get();
  StatusOr<std::shared_ptr<const File>> Reopen();
  void LeavePool();
  StatusOr<size_t> ReadMapped(uint64_t offset, char* out, size_t size) const;

  Pool& pool_;
  const std::string path_;
  const Hold hold_;
  FileFacts facts_;  // set by the first opening
  std::atomic<int> advice_;
  std::atomic<bool> used_ = false;
  std::atomic<char*> mapping_ = nullptr;  // of `facts_.size` bytes
  // The two below change under the pool's mutex and then this one.
  Mutex mutex_;
  std::shared_ptr<const File> file_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::list<PooledFile*>::iterator> place_;  // in the pool
};

}  // namespace stowtable
