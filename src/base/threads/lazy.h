#pragma once

#include <atomic>
#include <memory>

namespace stowtable {

// A value made on first use. Threads that race each make one, and the first is
// kept. Nobody ever waits, so fork() cannot leave a child stuck.
template <typename T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(std::memory_order_relaxed); }

  // Null until it is set.
  const T* get() const { return value_.load(std::memory_order_acquire); }
  const T* Set(std::unique_ptr<T> value) const {
    const T* first = nullptr;
    return value_.compare_exchange_strong(first, value.get()) ? value.release()
                                                              : first;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace stowtable
