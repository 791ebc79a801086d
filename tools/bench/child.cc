#include "bench/child.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "absl/cleanup/cleanup.h"
#include "bench/must.h"

namespace stowtable::bench {

void RunInChild(const std::function<void()>& work, void* result, size_t size) {
  // A mapping cannot be empty.
  const size_t mapped = std::max<size_t>(size, 1);
  void* shared = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(shared != MAP_FAILED, "cannot share memory with a child");
  const absl::Cleanup unmap = [&] { munmap(shared, mapped); };

  std::fflush(stdout);
  const pid_t child = fork();
  Require(child >= 0, "cannot fork");
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      fmt::print(stderr, "stowtable_bench: {}\n", error.what());
      _exit(1);
    }
    if (size > 0) std::memcpy(shared, result, size);
    _exit(0);
  }
  int status = 0;
  Require(waitpid(child, &status, 0) == child, "cannot wait for a child");
  if (WIFSIGNALED(status)) {
    throw std::runtime_error(strsignal(WTERMSIG(status)));
  }
  Require(WEXITSTATUS(status) == 0, "a measure failed");
  if (size > 0) std::memcpy(result, shared, size);
}

}  // namespace stowtable::bench
