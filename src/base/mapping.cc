#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace stowtable {
namespace {

// Below this, rounding up to a huge page would waste more than it saves.
constexpr size_t kSmallestHugeMapping = 4 * Mapping::kHugePageBytes;

size_t RoundUp(size_t number, size_t unit) {
  return (number + unit - 1) / unit * unit;
}

size_t PageBytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

char* MapAligned(size_t size, size_t alignment) {
  const size_t slack = alignment - PageBytes();
  void* mapping = ::mmap(nullptr, size + slack, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t before = RoundUp(address, alignment) - address;
  char* start = static_cast<char*>(mapping) + before;
  if (before > 0) ::munmap(mapping, before);
  if (slack > before) ::munmap(start + size, slack - before);
  return start;
}

}  // namespace

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void Mapping::Grow(size_t bytes) {
  if (bytes <= size_) return;
  const bool huge = bytes >= kSmallestHugeMapping;
  const size_t unit = huge ? kHugePageBytes : PageBytes();
  const size_t size = RoundUp(bytes, unit);
  char* start = MapAligned(size, unit);
  if (data_ != nullptr &&
      ::mremap(data_, size_, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) ==
          MAP_FAILED) {
    // The kernel may have unmapped `start` already, and another thread may own
    // it by now. It was never touched, so leaving it costs only addresses.
    throw std::bad_alloc();
  }
  if (huge) ::madvise(start, size, MADV_HUGEPAGE);
  data_ = start;
  size_ = size;
}

void Mapping::Populate(size_t first, size_t end) {
  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr int kPopulateWrite = 23;
  first -= first % PageBytes();
  if (first < end) ::madvise(data_ + first, end - first, kPopulateWrite);
}

void Mapping::Release(size_t first, size_t end) {
  first = RoundUp(first, PageBytes());
  if (first < end) ::madvise(data_ + first, end - first, MADV_DONTNEED);
}

void AdviseHugePages(void* start, size_t bytes) {
  if (bytes < kSmallestHugeMapping) return;
  const auto address = reinterpret_cast<uintptr_t>(start);
  const size_t before = RoundUp(address, Mapping::kHugePageBytes) - address;
  ::madvise(
      static_cast<char*>(start) + before,
      (bytes - before) / Mapping::kHugePageBytes * Mapping::kHugePageBytes,
      MADV_HUGEPAGE);
}

}  // namespace stowtable
