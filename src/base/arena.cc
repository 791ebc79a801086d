#include "base/arena.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/time/clock.h"

namespace stowtable {

constexpr size_t kArenaChunkBytes = 4 * Mapping::kHugePageBytes;

// Take and Give never wait, since fork() may have copied the lock while held.
Mapping SpareChunks::Take() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || chunks_.empty()) return {};
  Mapping chunk = std::move(chunks_.back());
  chunks_.pop_back();
  return chunk;
}

void SpareChunks::Give(Mapping chunk) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  try {
    chunks_.push_back(std::move(chunk));
    given_at_ = absl::Now();
  } catch (const std::bad_alloc&) {
    // The chunk goes back to the kernel.
  }
}

void SpareChunks::ReleaseIfIdle(absl::Duration time) {
  std::vector<Mapping> released;
  const std::lock_guard lock(mutex_);
  if (absl::Now() - given_at_ >= time) released.swap(chunks_);
}

Arena::~Arena() {
  const std::shared_ptr<SpareChunks> spares = spares_.lock();
  for (Mapping& chunk : chunks_) {
    if (spares != nullptr && chunk.size() == kArenaChunkBytes)
      spares->Give(std::move(chunk));
  }
}

char* Arena::Allocate(size_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  total_ += bytes;
  if (total_ <= kArenaChunkBytes) {
    return first_.emplace_back(std::make_unique_for_overwrite<char[]>(bytes))
        .get();
  }
  if (chunks_.empty() || bytes > chunks_.back().size() - used_) {
    const std::shared_ptr<SpareChunks> spares = spares_.lock();
    Mapping chunk = spares != nullptr ? spares->Take() : Mapping();
    chunk.Grow(std::max(bytes, kArenaChunkBytes));
    chunks_.push_back(std::move(chunk));
    used_ = 0;
  }
  return chunks_.back().data() + std::exchange(used_, used_ + bytes);
}

}  // namespace stowtable
