// Counts allocations and syncs by standing in for the functions that make them,
// in this program and in the libraries that it loads.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "bench/probes.h"

namespace {

thread_local int64_t allocation_count = 0;
std::atomic<int64_t> sync_count = 0;

void* CountedAllocation(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  ++allocation_count;
  return memory;
}

int CountedSync(int call, int fd) {
  ++sync_count;
  return static_cast<int>(syscall(call, fd));
}

}  // namespace

void* operator new(size_t bytes) {
  return CountedAllocation(std::malloc(bytes));
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return CountedAllocation(
      std::aligned_alloc(static_cast<size_t>(alignment), bytes));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept {
  std::free(memory);
}

extern "C" int fsync(int fd) { return CountedSync(SYS_fsync, fd); }
extern "C" int fdatasync(int fd) { return CountedSync(SYS_fdatasync, fd); }

namespace stowtable::bench {

int64_t AllocationCount() { return allocation_count; }
int64_t SyncCount() { return sync_count; }

}  // namespace stowtable::bench
