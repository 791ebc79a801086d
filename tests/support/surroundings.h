// Real mounts, limits and users, for tests of a store's surroundings.

#pragma once

#include <sys/resource.h>

#include <functional>
#include <string>

#include "support/support.h"

namespace stowtable::test {

// A file system that only this thread, and those that it starts, can see.
// Mounting takes privileges, so a test skips itself unless ok().
class Mount {
 public:
  Mount(const char* type, const std::string& options);
  Mount(const Mount&) = delete;
  Mount& operator=(const Mount&) = delete;
  ~Mount();

  bool ok() const { return ok_; }
  std::string operator/(std::string_view name) const { return folder_ / name; }
  void MakeReadOnly() const;

 private:
  const TempDir folder_;
  bool ok_ = false;
};

#define SKIP_UNLESS_MOUNTED(mount) \
  if (!(mount).ok()) GTEST_SKIP() << "needs the right to mount"

// Lowers the limit on open files while it lives.
class DescriptorLimit {
 public:
  explicit DescriptorLimit(rlim_t limit);
  DescriptorLimit(const DescriptorLimit&) = delete;
  DescriptorLimit& operator=(const DescriptorLimit&) = delete;
  ~DescriptorLimit();

 private:
  rlimit old_{};
};

// Runs `body` in a child process to which file modes apply, as they do not to
// root. Returns whether it passed.
bool PassesUnprivileged(const std::function<void()>& body);

}  // namespace stowtable::test
