// Sees, and can fail or hold up, one thread's allocations. The test program
// defines operator new for this, so RocksDB's are seen too.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace stowtable::test {

// Watches the thread that makes it, for as long as it lives.
class AllocationWatch {
 public:
  // Called with the size before each allocation but its own. It may throw.
  using Hook = std::function<void(size_t)>;

  explicit AllocationWatch(Hook hook = nullptr);
  AllocationWatch(const AllocationWatch&) = delete;
  AllocationWatch& operator=(const AllocationWatch&) = delete;
  ~AllocationWatch();

  // The most by which the thread's allocations have exceeded what it freed.
  int64_t peak_bytes() const { return peak_bytes_; }

  // For operator new and operator delete.
  static void* Allocate(size_t size);
  static void Free(void* memory);

 private:
  const Hook hook_;
  int64_t bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

// Whether RocksDB is among the callers.
bool IsInsideRocksDb();

}  // namespace stowtable::test
