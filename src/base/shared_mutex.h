#ifndef STOWTABLE_BASE_SHARED_MUTEX_H_
#define STOWTABLE_BASE_SHARED_MUTEX_H_

#include <pthread.h>

#include <mutex>
#include <shared_mutex>

namespace stowtable {

// A std::shared_mutex whose writers cannot starve: glibc's default lets
// overlapping readers hold a writer off for ever. The price is that a thread
// must not take it twice, even shared.
class SharedMutex {
 public:
  SharedMutex() = default;
  SharedMutex(const SharedMutex&) = delete;
  SharedMutex& operator=(const SharedMutex&) = delete;
  ~SharedMutex() { pthread_rwlock_destroy(&lock_); }

  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  void lock() { pthread_rwlock_wrlock(&lock_); }
  void unlock() { pthread_rwlock_unlock(&lock_); }
  void lock_shared() { pthread_rwlock_rdlock(&lock_); }
  void unlock_shared() { pthread_rwlock_unlock(&lock_); }
  // NOLINTEND(readability-identifier-naming)

 private:
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};

}  // namespace stowtable

#endif  // STOWTABLE_BASE_SHARED_MUTEX_H_
