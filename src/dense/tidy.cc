// How a DenseTable gives memory back, in short steps between which readers and
// writers go on. No pass has to be exact: a write may put a row behind one, and
// that only leaves a little for the next round.
//
// Each of the passes below takes one step, and says whether it has more.

#include <algorithm>

#include "dense/dense_table.h"

namespace stowtable {

// A round goes over the whole index, so it waits until a quarter can go.
bool DenseTable::IsWorthTidying(uint32_t safe_epoch) const {
  constexpr size_t kLeastBytes = size_t{256} << 10;
  constexpr size_t kIndexBytesPerRow = 16;
  const bool may_drop = !evictable_ || safe_epoch != dropped_up_to_;
  const size_t waste = rows_.free() + (may_drop ? removals_ : 0);
  return waste > rows_.touched() / 4 &&
         waste * (rows_.bytes_per_row() + kIndexBytesPerRow) >= kLeastBytes;
}

template <typename Visit>
bool DenseTable::VisitSome(Exclusively exclusively, Visit visit) {
  const Index& index = index_.old();
  const size_t first = tidying_->bucket;
  tidying_->bucket = std::min(first + BucketsPerStep(), index.buckets());
  exclusively([&] { index.ForEach(first, tidying_->bucket, visit); });
  return tidying_->bucket < index.buckets();
}

bool DenseTable::EvictSome(uint32_t safe_epoch, Exclusively exclusively) {
  const size_t before = entries_;
  const bool done = Evict({tidying_->to_evict, 0, MarkOf(safe_epoch)},
                          BucketsPerStep(), exclusively);
  tidying_->to_evict -= before - entries_;
  // Writers could go on feeding it victims one at a time.
  tidying_->bucket += BucketsPerStep();
  return !done && !IsAllPinned(MarkOf(safe_epoch)) &&
         tidying_->bucket < 6 * index_.buckets();
}

bool DenseTable::DropSomeRemovals(uint32_t safe_epoch,
                                  Exclusively exclusively) {
  if (tidying_->bucket == 0) dropped_up_to_ = safe_epoch;
  return removals_ > 0 && VisitSome(exclusively, [&](Slot slot) {
           // Erasing may bring another entry into the slot.
           while (slot.removed() && (!evictable_ || rows_.Mark(slot.row()) <=
                                                        MarkOf(safe_epoch))) {
             EraseEntry(slot);
           }
         });
}

bool DenseTable::ShrinkIndex(size_t spare, Exclusively exclusively) {
  const size_t now = index_.buckets();
  size_t wanted = 0;
  if (tidying_->ceiling) {
    wanted = BucketsFor(entries_ + entries_ / 32 + spare);
    if (wanted >= now - now / 32) return false;
  } else {
    // As roomy as growth leaves it, and only if that saves half.
    wanted =
        std::max(BucketsFor(entries_ + entries_ / 2 + spare), initial_buckets_);
    if (wanted > now / 2) return false;
  }
  // A write that fills the new index has to finish the move. So that is never
  // much smaller than the old.
  BeginMove(std::max(wanted, now / 4), exclusively);
  return true;
}

bool DenseTable::PackSome(Exclusively exclusively) {
  return rows_.free() > 0 && VisitSome(exclusively, [this](Slot slot) {
           slot.row() = rows_.Pack(slot.row());
         });
}

bool DenseTable::Tidy(size_t spare, uint32_t safe_epoch,
                      Exclusively exclusively) {
  using Pass = Tidying::Pass;
  if (!tidying_) {
    if (!IsWorthTidying(safe_epoch)) return GrowSome(exclusively);
    tidying_ = Tidying{};
  }
  if (index_.moving()) {
    MoveIndex(BucketsPerMove(), exclusively);
    return true;
  }
  const auto go_on_to = [this](Pass pass) {
    tidying_->pass = pass;
    tidying_->bucket = 0;
  };
  switch (tidying_->pass) {
    case Pass::kEvict:
      if (!EvictSome(safe_epoch, exclusively)) go_on_to(Pass::kShrinkIndex);
      break;
    case Pass::kDropRemovals:
      if (!DropSomeRemovals(safe_epoch, exclusively))
        go_on_to(Pass::kShrinkIndex);
      break;
    case Pass::kShrinkIndex:
      if (!ShrinkIndex(spare, exclusively)) go_on_to(Pass::kPack);
      break;
    case Pass::kPack:
      if (!PackSome(exclusively)) go_on_to(Pass::kTrim);
      break;
    case Pass::kTrim:
      if (!rows_.TrimSome()) tidying_.reset();
      break;
  }
  return tidying_.has_value();
}

void DenseTable::BeginShrinking(double share) {
  const auto ceiling = static_cast<size_t>(
      static_cast<double>(rows_.touched()) * std::max(0.0, 1 - share));
  tidying_ = {.pass = Tidying::Pass::kEvict,
              .to_evict = entries_ - std::min(entries_, ceiling),
              .ceiling = ceiling};
}

}  // namespace stowtable
