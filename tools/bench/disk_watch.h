// What some work costs the disk, from this object's making to Finish.

#pragma once

#include <cstdint>
#include <future>
#include <string>

#include "absl/synchronization/notification.h"

namespace stowtable::bench {

struct DiskUse {
  int64_t peak_bytes = 0;     // of the folder
  int64_t written_bytes = 0;  // by the whole process; 0 on a disk in memory
};

class DiskWatch {
 public:
  explicit DiskWatch(const std::string& folder);
  DiskWatch(const DiskWatch&) = delete;
  DiskWatch& operator=(const DiskWatch&) = delete;
  ~DiskWatch();

  // Call it once.
  DiskUse Finish();

 private:
  int64_t written_before_;
  absl::Notification stop_;
  std::future<int64_t> peak_;
};

}  // namespace stowtable::bench
