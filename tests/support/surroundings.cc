#include "support/surroundings.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace stowtable::test {

Mount::Mount(const char* type, const std::string& options)
    : ok_(::unshare(CLONE_NEWNS) == 0 &&
          ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
          ::mount(type, folder_.path().c_str(), type, 0, options.c_str()) ==
              0) {}

Mount::~Mount() {
  if (ok_) ::umount2(folder_.path().c_str(), MNT_DETACH);
}

void Mount::MakeReadOnly() const {
  ASSERT_EQ(::mount(nullptr, folder_.path().c_str(), nullptr,
                    MS_REMOUNT | MS_RDONLY, nullptr),
            0);
}

DescriptorLimit::DescriptorLimit(rlim_t limit) {
  ::getrlimit(RLIMIT_NOFILE, &old_);
  const rlimit lower{limit, old_.rlim_max};
  EXPECT_EQ(::setrlimit(RLIMIT_NOFILE, &lower), 0);
}

DescriptorLimit::~DescriptorLimit() { ::setrlimit(RLIMIT_NOFILE, &old_); }

bool PassesUnprivileged(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    EXPECT_EQ(::syscall(SYS_capset, &header, none.data()), 0);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace stowtable::test
