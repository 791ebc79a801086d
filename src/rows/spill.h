// Sorted rows that wait in a scratch file because they do not fit in memory.

#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/file.h"
#include "rows/source.h"

namespace stowtable {

// Filled in key order, flushed, and then read. Many may share one file, and
// each holds one small batch in memory.
class SpilledRows {
 public:
  SpilledRows(std::shared_ptr<const File> file, const Layout& layout)
      : file_(std::move(file)), layout_(layout), waiting_(layout) {}

  Status Add(const Row& row) {
    waiting_.Add(row);
    return waiting_.full() ? Flush() : OkStatus();
  }
  Status Flush();

  // The result may outlive this object.
  BatchSourcePtr Read() const;

 private:
  // An encoded batch in the file.
  struct Piece {
    uint64_t offset;
    size_t bytes;
    uint64_t checksum;
  };

  std::shared_ptr<const File> file_;
  Layout layout_;
  BatchBuffer waiting_;
  std::vector<Piece> pieces_;
};

}  // namespace stowtable
