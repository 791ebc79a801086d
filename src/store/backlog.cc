#include "store/backlog.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"

namespace stowtable::internal {
namespace {

constexpr absl::Duration kLongestDelay = absl::Milliseconds(100);
// A shorter sleep would take far longer than asked, so delays add up to this.
constexpr absl::Duration kShortestDelay = absl::Milliseconds(1);
constexpr absl::Duration kPollPeriod = absl::Milliseconds(20);

}  // namespace

// Halfway through the second half, writers go as fast as folds do.
absl::Time Backlog::TurnOf(uint64_t cost, absl::Time now) {
  const double fill =
      2 * static_cast<double>(bytes_) / static_cast<double>(bound_) - 1;
  if (fill <= 0) return now;
  const double brake = fill / std::max(1 - fill, 0.01);
  const absl::Duration delay =
      absl::Seconds(brake * static_cast<double>(cost) / fold_bytes_per_second_);
  last_turn_ = std::min(std::max(last_turn_, now) + delay, now + kLongestDelay);
  return last_turn_ - now < kShortestDelay ? now : last_turn_;
}

absl::Status Backlog::Admit(uint64_t cost, absl::Time deadline,
                            absl::FunctionRef<absl::Status()> poll) {
  if (bytes_ + cost <= bound_ / 2) return absl::OkStatus();
  const auto full = [&] { return bytes_ > 0 && bytes_ + cost > bound_; };
  const absl::Time start = absl::Now();
  std::unique_lock lock(mutex_);
  const absl::Time turn = std::min(TurnOf(cost, start), deadline);
  absl::Status status;
  absl::Time now = start;
  for (; full() || (now < turn && bytes_ > bound_ / 2); now = absl::Now()) {
    if (now >= deadline) {
      status = absl::DeadlineExceededError(
          "the journal stayed full until the deadline; nothing was written");
      break;
    }
    const absl::Time until = full() ? deadline : turn;
    ++waiting_;
    status = poll();
    if (status.ok()) {
      shrunk_.wait_for(
          lock, absl::ToChronoNanoseconds(std::min(until - now, kPollPeriod)));
    }
    --waiting_;
    if (!status.ok()) break;
  }
  if (now > start || !status.ok()) {
    ++stalls_;
    stall_nanos_ += absl::ToInt64Nanoseconds(now - start);
  }
  return status;
}

void Backlog::Remove(uint64_t cost) {
  const std::lock_guard lock(mutex_);
  bytes_ -= cost;
  shrunk_.notify_all();
}

void Backlog::NoteFold(uint64_t cost, absl::Duration took) {
  // A small fold's time is all fixed costs, and says little about a large
  // one's.
  if (cost < bound_ / 8) return;
  const std::lock_guard lock(mutex_);
  fold_bytes_per_second_ =
      static_cast<double>(cost) / std::max(absl::ToDoubleSeconds(took), 1e-6);
}

}  // namespace stowtable::internal
