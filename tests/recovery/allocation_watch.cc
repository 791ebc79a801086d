#include "recovery/allocation_watch.h"

#include <link.h>
#include <malloc.h>
#include <unwind.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace stowtable::test {
namespace {

thread_local AllocationWatch* current_watch = nullptr;

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

AddressRange FindRocksDb() {
  AddressRange range;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* out) {
        if (std::strstr(library->dlpi_name, "librocksdb") == nullptr) return 0;
        auto& found = *static_cast<AddressRange*>(out);
        found.begin = library->dlpi_addr;
        for (const auto& part :
             std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          found.end =
              std::max(found.end, found.begin + part.p_vaddr + part.p_memsz);
        }
        return 1;
      },
      &range);
  return range;
}

}  // namespace

bool IsInsideRocksDb() {
  static const AddressRange rocksdb = FindRocksDb();
  bool inside = false;
  // Unwinding is slow, and backtrace() cannot stop at the first frame found.
  ::_Unwind_Backtrace(
      [](_Unwind_Context* frame, void* out) {
        const uintptr_t address = ::_Unwind_GetIP(frame);
        if (address < rocksdb.begin || rocksdb.end <= address) {
          return _URC_NO_REASON;
        }
        *static_cast<bool*>(out) = true;
        return _URC_END_OF_STACK;
      },
      &inside);
  return inside;
}

AllocationWatch::AllocationWatch(Hook hook) : hook_(std::move(hook)) {
  current_watch = this;
}

AllocationWatch::~AllocationWatch() { current_watch = nullptr; }

void* AllocationWatch::Allocate(size_t size) {
  AllocationWatch* const watch = std::exchange(current_watch, nullptr);
  const absl::Cleanup resume = [watch] { current_watch = watch; };
  if (watch != nullptr && watch->hook_) watch->hook_(size);
  void* memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr) throw std::bad_alloc();
  if (watch != nullptr) {
    watch->bytes_ += static_cast<int64_t>(::malloc_usable_size(memory));
    watch->peak_bytes_ = std::max(watch->peak_bytes_, watch->bytes_);
  }
  return memory;
}

void AllocationWatch::Free(void* memory) {
  if (current_watch != nullptr) {
    current_watch->bytes_ -= static_cast<int64_t>(::malloc_usable_size(memory));
  }
  std::free(memory);
}

}  // namespace stowtable::test

// Out of line, or GCC takes free for the wrong partner of new.
[[gnu::noinline]] void* operator new(size_t size) {
  return stowtable::test::AllocationWatch::Allocate(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  stowtable::test::AllocationWatch::Free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept {
  stowtable::test::AllocationWatch::Free(memory);
}
