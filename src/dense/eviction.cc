// Which entries a DenseTable evicts. It is CLOCK: an entry that was found since
// the hand last passed gets another round. The hand steps by the golden ratio.
// Sweeping in order would empty the buckets behind it and overfill those ahead.

#include <algorithm>

#include "dense/dense_table.h"

namespace stowtable {

// A step may move or free each row of its buckets, so wide rows make it short.
size_t DenseTable::BucketsPerStep() const {
  const size_t row_bytes = std::max<size_t>(rows_.mean_bytes(), 128);
  return std::max<size_t>(kStepBytes / (Bucket::kSlots * row_bytes), 1);
}

DenseTable::Victims DenseTable::VictimsFor(size_t count, size_t heap_bytes,
                                           uint32_t last_mark) const {
  const size_t room = std::min(SpareRows(), IndexRoom());
  return {count - std::min(count, room), heap_bytes, last_mark};
}

// The hand reaches every bucket within three rounds, and it takes two visits.
bool DenseTable::IsAllPinned(uint32_t last_mark) const {
  return entries_ == 0 ||
         (vain_mark_ == last_mark && vain_moves_ >= 6 * index_.buckets());
}

// Says whether all the victims were found within so many moves of the hand.
bool DenseTable::Evict(const Victims& victims, size_t moves,
                       Exclusively exclusively) noexcept {
  constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  constexpr uint64_t kAhead = 8;
  const size_t goal = entries_ - std::min(entries_, victims.count);
  const size_t heap_goal =
      rows_.heap_bytes() - std::min(rows_.heap_bytes(), victims.heap_bytes);
  const auto done = [&] {
    return entries_ <= goal && rows_.heap_bytes() <= heap_goal;
  };
  const auto visit = [&](Slot slot) {
    uint32_t& mark = rows_.Mark(slot.row());
    if ((slot.bucket->recent & slot.bit()) != 0) {
      if (mark == kUnasked) mark = kAsked;
      // A search for unasked rows costs the others nothing.
      if (victims.last_mark != kUnasked) slot.bucket->recent &= ~slot.bit();
    } else if (mark <= victims.last_mark && !done()) {
      EraseEntry(slot);
      ++evictions_;
      vain_moves_ = 0;
    }
  };
  if (vain_mark_ != victims.last_mark) vain_moves_ = 0;
  vain_mark_ = victims.last_mark;
  const auto goes_on = [&] { return !done() && !IsAllPinned(vain_mark_); };
  while (moves > 0 && goes_on()) {
    const size_t step = std::min(moves, BucketsPerStep());
    moves -= step;
    exclusively([&] {
      for (size_t i = 0; i < step && goes_on(); ++i) {
        hand_ += kStep;
        ++vain_moves_;
        __builtin_prefetch(index_.Home(hand_ + 2 * kAhead * kStep), 1);
        // Free slots too, which is cheaper than to ask.
        for (const uint32_t row : index_.Home(hand_ + kAhead * kStep)->rows)
          __builtin_prefetch(&rows_.Mark(row));
        Index::ForEachIn(index_.Home(hand_), visit);
      }
    });
  }
  return done();
}

// If nearly all is pinned or in use, the table goes past its budget for a while
// rather than hold a write up.
bool DenseTable::EvictFor(size_t count, size_t heap_bytes, uint32_t safe_epoch,
                          Exclusively exclusively) noexcept {
  return Evict(VictimsFor(count, heap_bytes, MarkOf(safe_epoch)),
               4096 + 32 * count + heap_bytes / 16, exclusively);
}

bool DenseTable::EvictUnaskedFor(size_t count, size_t heap_bytes,
                                 Exclusively exclusively) noexcept {
  return Evict(VictimsFor(count, heap_bytes, kUnasked), 64 + 4 * count,
               exclusively);
}

}  // namespace stowtable
