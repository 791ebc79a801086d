#include "base/threads/bypass.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "absl/time/clock.h"

namespace stowtable {
namespace {

constexpr uint32_t kNotNumbered = UINT32_MAX;

bool Membarrier(int command) {
  return ::syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace

constinit thread_local uint32_t internal::reader_number = kNotNumbered;

// Holds the lowest free number for as long as its thread lives.
class Bypass::ThreadNumber {
 public:
  ThreadNumber() {
    uint32_t number = 0;
    while (number < kSlots && taken_[number].exchange(true)) ++number;
    internal::reader_number = number;
  }
  ThreadNumber(const ThreadNumber&) = delete;
  ~ThreadNumber() {
    if (internal::reader_number < kSlots)
      taken_[internal::reader_number] = false;
    internal::reader_number = kSlots;
  }

 private:
  static inline std::array<std::atomic<bool>, kSlots> taken_ = {};
};

void Bypass::Knock() {
  if (internal::reader_number == kNotNumbered) {
    static thread_local const ThreadNumber number;
  }
  // Two readers may lose each other's knock, which only delays the opening.
  const uint32_t knocks = knocks_.load(std::memory_order_relaxed);
  if (knocks < kKnocksToOpen) {
    knocks_.store(knocks + 1, std::memory_order_relaxed);
  } else if (Slots* const slots = slots_; slots == nullptr) {
    if (!wanted_) wanted_ = true;
  } else if (open_ == nullptr) {
    open_ = slots;
  }
}

void Bypass::PrepareIfWanted() {
  if (!wanted_ || slots_ != nullptr) return;
  if (Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
    slots_ = new Slots;
  } else {
    wanted_ = false;
  }
}

void Bypass::DriveOut() {
  Slots* const slots = open_.exchange(nullptr);
  // After this, each reader either shows in its slot or sees the closing.
  // Should a sandbox have been tightened since, any store is visible long
  // before this wait ends.
  if (!Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    absl::SleepFor(absl::Milliseconds(10));
  for (const Slot& slot : *slots) {
    // A reader that takes long has lost its processor.
    for (int looks = 0; slot.count % 2 != 0; ++looks) {
      if (looks > 2000) absl::SleepFor(absl::Microseconds(20));
    }
  }
}

uint64_t Bypass::count() const {
  const Slots* const slots = slots_;
  if (slots == nullptr) return 0;
  uint64_t visits = 0;
  for (const Slot& slot : *slots) visits += slot.count / 2;
  return visits;
}

}  // namespace stowtable
