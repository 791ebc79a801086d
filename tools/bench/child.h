// Work in a child process, whose heap and peak of memory are its own. The
// caller must have no other threads, and so no open database.

#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <type_traits>

namespace stowtable::bench {

// Work that goes on beside the caller's. It is killed unless it is waited for.
class Child {
 public:
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  ~Child();

  // Throws if the work fails.
  void Wait();
  // Whether it has ended, in which case Wait returns at once.
  bool HasEnded() const;

 private:
  pid_t pid_;
};

// Waits for `work`, and throws if it fails. The `size` bytes at `result` come
// back as the child left them.
void RunInChild(const std::function<void()>& work, void* result = nullptr,
                size_t size = 0);

// What `work` returns in a child.
template <typename Work>
auto FromChild(const Work& work) {
  decltype(work()) result = {};
  static_assert(std::is_trivially_copyable_v<decltype(result)>);
  RunInChild([&] { result = work(); }, &result, sizeof(result));
  return result;
}

}  // namespace stowtable::bench
