#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/status.h"
#include "snapshot/format.h"

namespace stowtable::snapshot {

// Writes a header and then blocks. One thread at a time.
class BlockWriter {
 public:
  // Fills in the magic and the checksum of `header`.
  BlockWriter(PendingFile file, Header header);

  uint64_t salt() const { return salt_; }
  // Where the next block will start.
  uint64_t offset() const { return written_ + buffer_.size(); }

  StatusOr<Extent> Add(BlockKind kind, std::string_view payload);
  Status Publish();

 private:
  Status Write(size_t bytes);

  PendingFile file_;
  uint64_t salt_;
  uint64_t written_ = 0;
  std::string buffer_;
};

}  // namespace stowtable::snapshot
