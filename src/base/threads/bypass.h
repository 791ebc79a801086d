// A way round a SharedMutex for very short reads.
//
// Taking a shared lock is an atomic change to one counter. Readers fight over
// its cache line, and even alone it makes the processor finish one lookup's
// cache misses before it starts on the next's. Here a reader only stores to a
// slot of its own, with no fence. The writer pays instead: it closes the
// bypass, has the kernel run a fence on every thread (membarrier), and waits
// until no slot shows a reader. That takes microseconds, so the bypass opens
// again only after many reads with no write between them.
//
// The idea is BRAVO's (Dice and Kogan). Where the kernel refuses, and for
// threads beyond the slots, the bypass simply stays closed.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "stowtable/types.h"

namespace stowtable {

class Bypass {
 public:
  // A stay inside, if the bypass is open. `reader` is the thread's
  // reader_number. It must take no lock meanwhile.
  class Visit {
   public:
    [[gnu::always_inline]] Visit(const Bypass& bypass, uint32_t reader) {
      Slots* const slots = bypass.open_.load(std::memory_order_acquire);
      if (slots == nullptr || reader >= kSlots) [[unlikely]]
        return;
      std::atomic<uint64_t>& count = (*slots)[reader].count;
      after_ = count.load(std::memory_order_relaxed);
      count.store(after_ + 1, std::memory_order_release);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (bypass.open_.load(std::memory_order_acquire) != nullptr) [[likely]] {
        count_ = &count;
      } else {
        count.store(after_, std::memory_order_release);
      }
    }
    Visit(const Visit&) = delete;
    [[gnu::always_inline]] ~Visit() {
      if (count_ != nullptr) count_->store(after_, std::memory_order_release);
    }

    explicit operator bool() const { return count_ != nullptr; }
    // Adds one to Bypass::count().
    void Count() { after_ += 2; }

   private:
    std::atomic<uint64_t>* count_ = nullptr;
    uint64_t after_ = 0;
  };

  Bypass() = default;
  Bypass(const Bypass&) = delete;
  ~Bypass() { delete slots_.load(); }

  // With the lock shared, by a reader that found the bypass closed.
  void Knock();
  // With the lock held alone. Returns once no reader is inside.
  void Close() {
    knocks_.store(0, std::memory_order_relaxed);
    if (open_.load(std::memory_order_relaxed) != nullptr) DriveOut();
  }
  // Now and then from one background thread, with no lock. The bypass can open
  // only after this has seen that it is wanted, as the set-up can be slow.
  void PrepareIfWanted();

  uint64_t count() const;

 private:
  static constexpr uint32_t kSlots = 128;
  static constexpr uint32_t kKnocksToOpen = 256;

  // Twice the visits that counted, and one more during a visit.
  struct alignas(64) Slot {
    std::atomic<uint64_t> count = 0;
  };
  using Slots = std::array<Slot, kSlots>;
  class ThreadNumber;

  void DriveOut();

  std::atomic<Slots*> open_ = nullptr;  // `slots_`, or null while closed
  std::atomic<Slots*> slots_ = nullptr;
  std::atomic<uint32_t> knocks_ = 0;
  std::atomic<bool> wanted_ = false;
};

}  // namespace stowtable
