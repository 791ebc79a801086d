#include "base/pooled_file.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "base/fork.h"

namespace stowtable {

struct PooledFile::Pool {
  // Never destroyed. A child of fork() starts its own, since the mutex of its
  // parent's may be held for ever.
  static Pool& OfThisProcess() {
    static std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool != nullptr && !pool->process.forked()) return *pool;
    auto fresh = std::make_unique<Pool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release()
                                                              : *pool;
  }

  // Read each time, as the program may change it.
  static size_t Capacity() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 1 << 16);
  }

  // CLOCK: a file that was used since its last turn gets one more.
  void CloseDownTo(size_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    for (size_t reprieves = open.size(); open.size() > count;) {
      PooledFile& oldest = *open.front();
      if (reprieves > 0 && oldest.used_.exchange(false)) {
        --reprieves;
        open.splice(open.end(), open, open.begin());
      } else {
        const MutexLock lock(oldest.mutex_);
        oldest.file_.reset();
        open.pop_front();
      }
    }
  }

  const ProcessMark process;
  Mutex mutex{LockRank::kFilePool};
  std::list<PooledFile*> open ABSL_GUARDED_BY(mutex);
};

PooledFile::PooledFile(std::string path)
    : pool_(Pool::OfThisProcess()),
      path_(std::move(path)),
      advice_(POSIX_FADV_NORMAL) {}

StatusOr<std::unique_ptr<PooledFile>> PooledFile::Open(std::string path) {
  std::unique_ptr<PooledFile> file(new PooledFile(std::move(path)));
  RETURN_IF_ERROR(file->Reopen().status());
  return file;
}

PooledFile::~PooledFile() {
  const MutexLock pool_lock(pool_.mutex);
  const MutexLock lock(mutex_);
  if (file_ != nullptr) pool_.open.erase(place_);
}

StatusOr<std::shared_ptr<const File>> PooledFile::Get() {
  used_.store(true, std::memory_order_relaxed);
  if (const MutexLock lock(mutex_); file_ != nullptr) return file_;
  return Reopen();
}

StatusOr<std::shared_ptr<const File>> PooledFile::Reopen() {
  StatusOr<File> opened = File::Open(path_, O_RDONLY);
  if (absl::IsResourceExhausted(opened.status())) {
    // The rest of the program needs more descriptors than were left to it.
    const MutexLock lock(pool_.mutex);
    pool_.CloseDownTo(pool_.open.size() / 2);
    opened = File::Open(path_, O_RDONLY);
  }
  RETURN_IF_ERROR(opened.status());
  ASSIGN_OR_RETURN(const FileId id, FileId::Of(opened->fd()));
  if (id_ == FileId()) id_ = id;
  if (id_ != id) return Error(Code::kNotFound, "{} has been replaced", path_);
  if (const int advice = advice_; advice != POSIX_FADV_NORMAL) {
    ::posix_fadvise(opened->fd(), 0, 0, advice);
  }
  auto file = std::make_shared<const File>(*std::move(opened));

  const size_t capacity = Pool::Capacity();
  const MutexLock pool_lock(pool_.mutex);
  pool_.CloseDownTo(capacity - 1);
  const MutexLock lock(mutex_);
  if (file_ == nullptr) {
    place_ = pool_.open.insert(pool_.open.end(), this);
    file_ = std::move(file);
  }
  return file_;
}

void PooledFile::Advise(int advice) {
  advice_ = advice;
  if (const auto file = Get(); file.ok()) {
    ::posix_fadvise((*file)->fd(), 0, 0, advice);
  }
}

}  // namespace stowtable
