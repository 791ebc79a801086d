// A limit on a child's memory, page cache included: a cgroup of version 1 or 2.
// It lies inside the benchmark's own cgroup, whose limits therefore still hold.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace stowtable::bench {

class MemoryLimit {
 public:
  // The error says why this machine does not allow it.
  static absl::StatusOr<std::unique_ptr<MemoryLimit>> Create(int64_t bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  // Removes the cgroup, so the children that joined it must have ended.
  ~MemoryLimit();

  // For a child. Pages that are cached already do not count against the limit.
  absl::Status Join() const;

 private:
  explicit MemoryLimit(std::string parent);
  absl::Status HandDownController();

  std::string parent_;
  std::string cgroup_;
  std::string aside_;  // where this process waits, if it had to leave parent_
  bool handed_down_ = false;
};

}  // namespace stowtable::bench
