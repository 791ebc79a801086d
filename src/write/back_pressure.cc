#include "write/back_pressure.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/checks.h"

namespace stowtable::internal {

constexpr absl::Duration kLongestDelay = absl::Milliseconds(100);
// A shorter sleep would take far longer than asked, so delays add up to this.
constexpr absl::Duration kShortestDelay = absl::Milliseconds(1);
constexpr absl::Duration kPollPeriod = absl::Milliseconds(20);
// How long a write waits for room while folds fail.
constexpr absl::Duration kPatience = absl::Seconds(5);

// When a write may go ahead. With the journal three quarters full, writers go
// just as fast as folds do; below that faster, and above it slower.
absl::Time BackPressure::TurnOf(uint64_t cost, absl::Time now) {
  const double fill =
      2 * static_cast<double>(bytes_) / static_cast<double>(bound_) - 1;
  if (fill <= 0) return now;
  const double brake = fill / std::max(1 - fill, 0.01);
  const absl::Duration delay =
      absl::Seconds(brake * static_cast<double>(cost) / fold_bytes_per_second_);
  last_turn_ = std::min(std::max(last_turn_, now) + delay, now + kLongestDelay);
  return last_turn_ - now < kShortestDelay ? now : last_turn_;
}

// Whether any write in the line before `end` lacks room.
bool BackPressure::IsHeld(std::list<uint64_t>::const_iterator end) const {
  return std::any_of(line_.begin(), end, [this](uint64_t cost) {
    return bytes_ > 0 && bytes_ + cost > bound_;
  });
}

Status BackPressure::Admit(uint64_t cost, absl::Time deadline,
                           absl::FunctionRef<Status()> poll) {
  if (bytes_ + cost <= bound_ / 2 && waiting_ == 0) return OkStatus();
  const absl::Time start = absl::Now();
  const MutexLock lock(mutex_);
  const absl::Time turn = std::min(TurnOf(cost, start), deadline);
  const auto place = line_.insert(line_.end(), cost);
  ++waiting_;
  const absl::Cleanup leave = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    line_.erase(place);
    --waiting_;
    changed_.NotifyAll();
  };
  Status status;
  absl::Time now = start;
  for (; status.ok(); now = absl::Now()) {
    // Behind whoever does not fit, or small writes would starve a large one.
    const bool is_held = IsHeld(std::next(place));
    if (!is_held && (now >= turn || bytes_ <= bound_ / 2)) break;
    if (now >= deadline) {
      status = absl::DeadlineExceededError(
          "the journal stayed full until the deadline; nothing was written");
    } else if (!fold_error_.ok() && fold_failed_at_ > start &&
               now - start > kPatience) {
      status =
          At("the journal is full and cannot be folded; nothing was written",
             fold_error_);
    } else {
      const uint64_t bytes_before = bytes_;
      // It may run a signal handler, which may write.
      status = WithoutLock(mutex_, poll);
      if (!status.ok() || bytes_ < bytes_before) continue;
      const absl::Duration wait = (is_held ? deadline : turn) - now;
      changed_.WaitFor(mutex_, std::min(wait, kPollPeriod));
    }
  }
  if (now > start) NoteStall(now - start);
  return status;
}

void BackPressure::NoteStall(absl::Duration took) {
  ++stalls_;
  stall_nanos_ += absl::ToInt64Nanoseconds(took);
}

void BackPressure::NoteFailedFold(const Status& error) {
  const MutexLock lock(mutex_);
  fold_error_ = error;
  fold_failed_at_ = absl::Now();
}

bool BackPressure::FoldIsDue() const {
  if (bytes_ == 0) return false;
  if (bytes_ >= bound_ / 2) return true;
  if (waiting_ == 0) return false;
  const MutexLock lock(mutex_);
  return IsHeld(line_.end());
}

void BackPressure::Remove(uint64_t cost) {
  const MutexLock lock(mutex_);
  STOWTABLE_ASSERT(bytes_ >= cost);
  bytes_ -= cost;
  if (cost > 0) fold_error_ = OkStatus();
  changed_.NotifyAll();
}

void BackPressure::NoteFold(uint64_t cost, absl::Duration took) {
  // A small fold's time is all fixed costs, and says little about a large
  // one's.
  if (cost < bound_ / 8) return;
  const MutexLock lock(mutex_);
  fold_bytes_per_second_ =
      static_cast<double>(cost) / std::max(absl::ToDoubleSeconds(took), 1e-6);
}

}  // namespace stowtable::internal
