// The files of one import as they lie on disk or come down a pipe.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/interrupt.h"
#include "stowtable/types.h"

namespace stowtable::formats {

// A file with no name in $TMPDIR, or in /tmp.
absl::StatusOr<File> OpenScratch();

class Sources;

// One file or pipe.
class Source {
 public:
  // Some bytes from `offset`, or none at the end. A pipe must be read in order,
  // though again from 0 if Sources has kept it.
  absl::StatusOr<size_t> Read(uint64_t offset, char* out, size_t size);
  // Unset for a pipe.
  std::optional<uint64_t> size() const { return size_; }
  // Of a source that has a size.
  const File& file() const { return *file_; }
  // The end of the latest read.
  uint64_t reached() const { return reached_; }
  // Counts bytes that were read some other way. CANCELLED if told to stop.
  absl::Status Report(size_t bytes);

 private:
  friend class Sources;
  absl::StatusOr<size_t> ReadPipe(char* out, size_t size);

  Sources* owner_ = nullptr;
  std::optional<File> file_;  // unset for standard input
  std::optional<uint64_t> size_;
  std::optional<File> copy_;  // of what a pipe has given
  uint64_t copied_bytes_ = 0;
  uint64_t reached_ = 0;
};

// Opens sources, which it must outlive, and reports how far they are read. It
// must be a local variable, as `progress` can interrupt all work while it
// lives.
class Sources {
 public:
  // `paths` give the total for `progress`.
  Sources(const std::vector<std::string>& paths, Progress progress);

  absl::StatusOr<std::shared_ptr<Source>> Open(const std::string& path);

  // While set, what pipes give is copied to scratch files, for Rewind.
  void KeepPipes(bool keep) { keep_pipes_ = keep; }
  // Prepares for reading everything once more.
  void Rewind() { done_bytes_ = 0; }
  bool can_rewind() const { return !lost_bytes_; }

 private:
  friend class Source;
  absl::Status Advance(size_t bytes);

  Progress progress_;
  int64_t total_bytes_ = 0;
  int64_t done_bytes_ = 0;
  bool keep_pipes_ = false;
  bool lost_bytes_ = false;
  std::map<std::string, std::shared_ptr<Source>> pipes_;
  std::optional<InterruptScope> interrupts_;
};

}  // namespace stowtable::formats
