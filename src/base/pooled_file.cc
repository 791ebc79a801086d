#include "base/pooled_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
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
        oldest.LeavePool();
        open.pop_front();
      }
    }
  }

  const ProcessMark process;
  Mutex mutex{LockRank::kFilePool};
  std::list<PooledFile*> open ABSL_GUARDED_BY(mutex);
};

PooledFile::PooledFile(std::string path, Hold hold)
    : pool_(Pool::OfThisProcess()),
      path_(std::move(path)),
      hold_(hold),
      advice_(POSIX_FADV_NORMAL) {}

StatusOr<std::shared_ptr<PooledFile>> PooledFile::Open(std::string path,
                                                       Hold hold) {
  std::shared_ptr<PooledFile> file(new PooledFile(std::move(path), hold));
  RETURN_IF_ERROR(file->Reopen().status());
  return file;
}

PooledFile::~PooledFile() {
  {
    const MutexLock pool_lock(pool_.mutex);
    if (place_) pool_.open.erase(*place_);
  }
  if (mapping_ != nullptr) ::munmap(mapping_, facts_.size);
}

// Under the pool's mutex.
void PooledFile::LeavePool() {
  const MutexLock lock(mutex_);
  place_.reset();
  if (hold_ == Hold::kPinned && mapping_ == nullptr) {
    void* const mapping =
        ::mmap(nullptr, facts_.size, PROT_READ, MAP_SHARED, file_->fd(), 0);
    // Then only the descriptor can hold the file.
    if (mapping == MAP_FAILED) return;
    mapping_ = static_cast<char*>(mapping);
  }
  file_.reset();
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
  ASSIGN_OR_RETURN(const FileFacts facts, FileFacts::Of(opened->fd()));
  if (facts_ == FileFacts()) facts_ = facts;
  if (facts_.id != facts.id)
    return Error(Code::kNotFound, "{} has been replaced", path_);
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

StatusOr<size_t> PooledFile::ReadMapped(uint64_t offset, char* out,
                                        size_t size) const {
  if (offset >= facts_.size) return 0;
  size = std::min<uint64_t>(size, facts_.size - offset);
  const size_t lead = offset % static_cast<size_t>(::getpagesize());
  char* const pages = mapping_ + (offset - lead);
  // From Linux 5.14 on, this makes a failing disk an error and not a signal.
  constexpr int kPopulateRead = 22;
  if (::madvise(pages, lead + size, kPopulateRead) != 0 && errno == EFAULT)
    return ErrnoError(EIO, "read", path_);
  std::memcpy(out, pages + lead, size);
  // So that a scan does not swell the resident set.
  ::madvise(pages, lead + size, MADV_DONTNEED);
  return size;
}

StatusOr<size_t> PooledFile::ReadUpTo(uint64_t offset, char* out, size_t size) {
  const auto file = Get();
  if (file.ok()) return (*file)->ReadUpTo(offset, out, size);
  return mapping_ != nullptr ? ReadMapped(offset, out, size) : file.status();
}

Status PooledFile::ReadAt(uint64_t offset, char* out, size_t size) {
  ASSIGN_OR_RETURN(const size_t done, ReadUpTo(offset, out, size));
  if (done == size) return OkStatus();
  return DataLoss("{} ends early, at byte {}", path_, offset + done);
}

StatusOr<bool> PooledFile::ReadIfCached(uint64_t offset, char* out,
                                        size_t size) {
  if (const auto file = Get(); file.ok())
    return (*file)->ReadIfCached(offset, out, size);
  RETURN_IF_ERROR(ReadAt(offset, out, size));
  return true;
}

void PooledFile::Prefetch(uint64_t offset, size_t size) {
  if (const auto file = Get(); file.ok()) (*file)->Prefetch(offset, size);
}

void PooledFile::Advise(int advice) {
  advice_ = advice;
  if (const auto file = Get(); file.ok()) {
    ::posix_fadvise((*file)->fd(), 0, 0, advice);
  }
}

}  // namespace stowtable
