#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/mapping.h"

namespace stowtable {

// Hands out 8-byte aligned memory that is all freed together. Once there is
// much of it, it lies on huge pages, for those who read it at random.
class Arena {
 public:
  char* Allocate(size_t bytes) {
    bytes = (bytes + 7) / 8 * 8;
    total_ += bytes;
    if (total_ <= kChunkBytes)
      return first_.emplace_back(std::make_unique_for_overwrite<char[]>(bytes))
          .get();
    if (chunks_.empty() || bytes > chunks_.back().size() - used_) {
      Mapping chunk;
      chunk.Grow(std::max(bytes, kChunkBytes));
      chunks_.push_back(std::move(chunk));
      used_ = 0;
    }
    return chunks_.back().data() + std::exchange(used_, used_ + bytes);
  }

 private:
  static constexpr size_t kChunkBytes = 4 * Mapping::kHugePageBytes;

  std::vector<std::unique_ptr<char[]>> first_;
  std::vector<Mapping> chunks_;
  size_t used_ = 0;  // of the last chunk
  size_t total_ = 0;
};

}  // namespace stowtable
