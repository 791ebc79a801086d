#ifndef STOWTABLE_STORE_EXPIRY_PACE_H_
#define STOWTABLE_STORE_EXPIRY_PACE_H_

#include <atomic>
#include <cstdint>

namespace stowtable::internal {

// What the writers of a table with expiry and the Sweeper tell each other.
struct ExpiryPace {
  static constexpr int64_t kNever = INT64_MAX;

  // Forgets what sweeps have found, and lets the writers go.
  void Reset(int64_t expiry_micros) {
    wake_after = kNever;
    hold_after = kNever;
    first_expiry_micros = expiry_micros;
  }

  // Rows that writes have added since the store was opened.
  std::atomic<int64_t> added = 0;
  // Once `added` passes the first, writers wake the Sweeper. Past the second,
  // they wait for it.
  std::atomic<int64_t> wake_after = kNever;
  std::atomic<int64_t> hold_after = kNever;
  // No row expires, or has expired, before this time.
  std::atomic<int64_t> first_expiry_micros = kNever;
  // Whoever wants a sweep takes a number, and waits until that is served.
  std::atomic<uint64_t> requested = 0;
  std::atomic<uint64_t> served = 0;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_STORE_EXPIRY_PACE_H_
