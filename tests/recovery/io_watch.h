// Sees, and can fail, the I/O that this process does below one directory.
//
// The library has no hooks for this. Instead the test program defines open,
// write, fsync and the rest (io_watch.cc), and both RocksDB and our own code
// link to those. No sync ever reaches the kernel: what a sync means is for
// DiskModel to say, and a killed process loses nothing without one.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace stowtable::test {

struct IoCall {
  enum class Kind {
    kRead,  // also opening a file without creating it
    kCreate,
    kCreateEmpty,  // with O_TRUNC
    kWrite,
    kTruncate,
    kHint,  // fallocate and sync_file_range, which make nothing durable
    kSync,
    kMakeDirectory,
    kRename,
    kLink,
    kRemove,
  };

  Kind kind = Kind::kRead;
  // Relative to the watched directory, which itself is "".
  std::string path = {};
  std::string new_path = {};
  uint64_t offset = 0;  // the new size, for kTruncate
  std::string bytes = {};
};

std::string Describe(const IoCall& call);

// The calls that succeeded and changed something, in order.
using Trace = std::vector<IoCall>;

// One at a time. Watched calls run one after another, whatever their threads.
class IoWatch {
 public:
  // Returns 0 to let a call through, or the errno to fail it with. A write that
  // fails leaves half its bytes behind.
  using Gate = std::function<int(const IoCall&)>;

  // `root` must be a canonical path.
  explicit IoWatch(const std::string& root);
  IoWatch(const IoWatch&) = delete;
  IoWatch& operator=(const IoWatch&) = delete;
  ~IoWatch();

  void SetGate(Gate gate);
  // The length of the trace so far.
  size_t position() const;
  Trace trace() const;

  struct Data;

 private:
  Data* data_;
};

}  // namespace stowtable::test
