// Fills a table's cache after it has been opened or replaced. This is filling
// misses, by the same rule, for every row in turn.

#pragma once

#include <atomic>
#include <string>

#include "table/cached_table.h"

namespace stowtable::internal {

class Warmer {
 public:
  explicit Warmer(CachedTable& table) : table_(table) {}

  // Only tables that somebody has opened are warmed. True the first time.
  bool Want() { return !wanted_.exchange(true); }
  // Caches the next rows, and says whether more are to come. From one thread.
  bool Step();
  // How warming ended, or DEADLINE_EXCEEDED. From any thread.
  Status Wait(absl::Duration timeout) const;

 private:
  StatusOr<bool> ReadSome(const CachedTable::ReadStart& start);

  CachedTable& table_;
  std::atomic<bool> wanted_ = false;

  // Step's own: which content it is reading, from which key on, and when it may
  // start again after it has ended.
  uint64_t generation_ = 0;
  std::string from_;
  absl::Time rest_until_;

  mutable Mutex mutex_;
  mutable CondVar ended_;
  uint64_t result_generation_ ABSL_GUARDED_BY(mutex_) = 0;
  Status result_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable::internal
