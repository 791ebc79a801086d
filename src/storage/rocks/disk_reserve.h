// A file that holds disk space back. Opening a database, dropping a table and
// closing all write a little, so without it a store on a full disk could never
// free its own space. Thread-safe.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/status.h"
#include "base/threads/mutex.h"

namespace stowtable {

class DiskReserve {
 public:
  struct TakeBack {
    void operator()(DiskReserve* reserve) const;
  };
  // While one lives the space is free for use, and Fill fails.
  using Loan = std::unique_ptr<DiskReserve, TakeBack>;

  // Until this has been called, the other calls do nothing.
  Status Open(const std::string& path);
  // For when nothing else uses it. An open file would keep its space if
  // deleted.
  void Close() { file_.reset(); }
  // RocksDB writes the options of every family each time that one is dropped.
  void SetFamilies(size_t families);
  // Takes as much of the space as there is. RESOURCE_EXHAUSTED unless that is
  // all of it, and then nothing else should be written. Cheap once it is full.
  Status Fill();

  // Null if the disk has as much room again, unless it is to be lent `always`.
  Loan Lend(bool always = false);

 private:
  int Allocate(uint64_t offset, uint64_t bytes) const;
  uint64_t HeldBytes() const;
  void Truncate(uint64_t bytes) const;
  int FillLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::optional<File> file_;
  uint64_t wanted_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int loans_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> full_ = true;
};

// RESOURCE_EXHAUSTED if the disk is known not to have `bytes` free and a little
// to spare. `purpose` is for the message.
Status CheckFreeSpace(const std::string& folder, uint64_t bytes,
                      std::string_view purpose);

}  // namespace stowtable
