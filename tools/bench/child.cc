#include "bench/child.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "bench/must.h"

namespace stowtable::bench {

Child::Child(const std::function<void()>& work)
    : pid_((std::fflush(stdout), fork())) {
  Require(pid_ >= 0, "cannot fork");
  if (pid_ > 0) return;
  try {
    work();
  } catch (const std::exception& error) {
    fmt::print(stderr, "stowtable_bench: {}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

Child::~Child() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool Child::HasEnded() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

void Child::Wait() {
  int status = 0;
  Require(waitpid(std::exchange(pid_, 0), &status, 0) > 0,
          "cannot wait for a child");
  if (WIFSIGNALED(status)) {
    throw std::runtime_error(strsignal(WTERMSIG(status)));
  }
  Require(WEXITSTATUS(status) == 0, "a measure failed");
}

void RunInChild(const std::function<void()>& work, void* result, size_t size) {
  // A mapping cannot be empty.
  const size_t mapped = std::max<size_t>(size, 1);
  void* shared = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(shared != MAP_FAILED, "cannot share memory with a child");
  const absl::Cleanup unmap = [&] { munmap(shared, mapped); };

  Child([&] {
    work();
    if (size > 0) std::memcpy(shared, result, size);
  }).Wait();
  if (size > 0) std::memcpy(result, shared, size);
}

}  // namespace stowtable::bench
