#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/time/time.h"
#include "base/mapping.h"

namespace stowtable {

// Memory that one arena leaves to the next. The kernel must zero a fresh page,
// which costs several times what filling it does. Thread-safe.
class SpareChunks {
 public:
  // Empty if there is none.
  Mapping Take();
  void Give(Mapping chunk) noexcept;
  // Frees them all, unless one has come within this time.
  void ReleaseIfIdle(absl::Duration time);

 private:
  std::mutex mutex_;
  std::vector<Mapping> chunks_;
  absl::Time given_at_;
};

// Hands out 8-byte aligned memory that is all freed together. Once there is
// much of it, it lies on huge pages, for those who read it at random.
class Arena {
 public:
  // Uses the spare chunks, and adds its own to them, for as long as they exist.
  explicit Arena(std::weak_ptr<SpareChunks> spares = {})
      : spares_(std::move(spares)) {}
  Arena(Arena&&) = default;
  ~Arena();

  char* Allocate(size_t bytes);

 private:
  std::weak_ptr<SpareChunks> spares_;
  std::vector<std::unique_ptr<char[]>> first_;
  std::vector<Mapping> chunks_;
  size_t used_ = 0;  // of the last chunk
  size_t total_ = 0;
};

}  // namespace stowtable
