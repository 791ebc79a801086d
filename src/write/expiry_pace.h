#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "base/hash.h"

namespace stowtable::internal {

// What the writers of a table with expiry and the Sweeper tell each other.
struct ExpiryPace {
  static constexpr int64_t kNever = INT64_MAX;
  static constexpr int64_t kUnknown = INT64_MIN;
  // Pacing a small table more finely would cost more than its rows do.
  static constexpr int64_t kFewRows = 1024;

  // For new content, of which the Sweeper knows nothing yet.
  void Reset(bool has_expiry) {
    wake_after = has_expiry ? added.load() : kNever;
    hold_after = has_expiry ? added + kFewRows : kNever;
    first_expiry_micros = has_expiry ? kUnknown : kNever;
  }

  // Rows that writes have added since the store was opened.
  std::atomic<int64_t> added = 0;
  // While any row has expired: once `added` passes the first, writers wake the
  // Sweeper, and past the second they wait for it.
  std::atomic<int64_t> wake_after = kNever;
  std::atomic<int64_t> hold_after = kNever;
  // As far as sweeps have seen, no row expires, or has expired, before this.
  std::atomic<int64_t> first_expiry_micros = kNever;
  // Whoever wants a sweep takes a number, and waits until that is served.
  std::atomic<uint64_t> requested = 0;
  std::atomic<uint64_t> served = 0;
};

// Which keys of a table may have been written since some moment: a bit for each
// hash.
class WrittenKeys {
 public:
  // If a third of `rows` are written, about one key in twelve is a false alarm.
  explicit WrittenKeys(int64_t rows)
      : bits_(4 * std::max<int64_t>(rows, 4096)) {}

  void Add(std::string_view key) { bits_[Hash(key) % bits_.size()] = true; }
  bool MayHold(std::string_view key) const {
    return bits_[Hash(key) % bits_.size()];
  }

 private:
  std::vector<bool> bits_;
};

}  // namespace stowtable::internal
