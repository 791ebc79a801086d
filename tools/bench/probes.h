// Readings of the clock, the process and the machine. Linux only.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "bench/report.h"

namespace stowtable::bench {

inline constexpr double kMillion = 1e6;

inline double Millions(int64_t count) {
  return static_cast<double>(count) / kMillion;
}

class Stopwatch {
 public:
  double Seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

template <typename Work>
double SecondsFor(const Work& work) {
  const Stopwatch watch;
  work();
  return watch.Seconds();
}

// Resident memory that no file backs, once malloc has given back what is free.
int64_t PrivateBytes();
// The most that was ever resident, code and mapped files included.
int64_t PeakResidentBytes();

// Calls of operator new on this thread.
int64_t AllocationCount();
// Calls of fsync and fdatasync on any thread.
int64_t SyncCount();

// What this process has asked of the disk, on any thread. A page counts as
// written when it becomes dirty, even if its file goes before it is flushed.
int64_t BytesReadFromDisk();
int64_t BytesWrittenToDisk();

// The space that the files below `folder` take, with those that this process
// holds open there without a name.
int64_t DiskBytes(const std::string& folder);
// Writes out what the file system holds back, so the next measure does not pay.
void QuietDisk(const std::string& folder);
// Evicts the files below `folder` from the page cache, but for mapped pages.
void DropFromPageCache(const std::string& folder);

Facts DescribeMachine(const std::string& folder);

}  // namespace stowtable::bench
