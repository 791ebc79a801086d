#include "dense/dense_table.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace stowtable {

StagedBatch::StagedBatch(const Layout& layout, const Batch& batch)
    : batch_(batch) {
  const auto stage = [&](Cells& out, std::string_view Row::*field) {
    out.cells.reserve(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      out.cells.push_back(Cell::Of(batch[i].*field));
      heap_bytes_ += out.cells.back().heap_bytes();
    }
  };
  if (layout.key_width == kVariableWidth) stage(keys_, &Row::key);
  if (layout.value_width == kVariableWidth) stage(values_, &Row::value);
}

DenseTable::DenseTable(const Options& options)
    : layout_(options.layout),
      max_load_(std::clamp<double>(options.max_load_factor, 0.05, 0.95)),
      evictable_(options.evictable),
      index_(std::max<size_t>(
          1, (options.initial_slots + Bucket::kSlots - 1) / Bucket::kSlots)),
      rows_(options.layout) {}

DenseTable::~DenseTable() {
  if (rows_.heap_bytes() == 0) return;
  index_.ForEach(0, index_.buckets(),
                 [this](Slot slot) { rows_.Remove(slot.row()); });
}

size_t DenseTable::bytes() const {
  // Pages of the next index take memory only once they are written.
  const auto next = static_cast<size_t>(__uint128_t{next_.bytes()} * copied_ /
                                        index_.buckets());
  return index_.bytes() + next + rows_.touched() * rows_.bytes_per_row() +
         rows_.heap_bytes();
}

size_t DenseTable::IndexRoom() const {
  const auto limit =
      static_cast<size_t>(static_cast<double>(slots()) * max_load_);
  return limit - std::min(limit, entries_);
}

size_t DenseTable::BucketsFor(size_t entries) const {
  const double slots = static_cast<double>(entries) / max_load_;
  return static_cast<size_t>(slots / Bucket::kSlots) + 1;
}

// By halves rather than doubling, which keeps the index of int64 keys between
// 16 and 24 bytes a row.
size_t DenseTable::GrownBuckets(size_t count) const {
  return std::max(BucketsFor(entries_ + count),
                  index_.buckets() + index_.buckets() / 2);
}

bool DenseTable::HasRoom(size_t count) const {
  return count <= IndexRoom() && rows_.HasRoom(count);
}

size_t DenseTable::BytesToReserve(size_t count) const {
  // The whole new index, as the old one lives until that is built.
  const size_t buckets = count > IndexRoom() ? GrownBuckets(count) : 0;
  return buckets * sizeof(Bucket) +
         (count - std::min(count, rows_.free())) * rows_.bytes_per_row();
}

// Copying a large index takes seconds, so the writes that use up its last
// sixty-fourth each copy their share. Not so under a budget, which has no room
// for two, nor at the size that the user chose, which may be just enough.
void DenseTable::BuildAhead(size_t count) {
  const size_t room = IndexRoom();
  const size_t early = has_grown_ && !evictable_ ? entries_ / 64 : 0;
  // Removals have put the growth off.
  if (count + 4 * early < room) DropNext();
  if (count == 0 || count + early <= room) return;
  if (next_.buckets() < BucketsFor(entries_ + count)) {
    DropNext();
    next_ = Index(GrownBuckets(count));
  }
  const size_t left = index_.buckets() - copied_;
  const size_t end = copied_ + (count < room ? left * count / room : left);
  next_.Copy(index_, std::exchange(copied_, end), end);
}

Index DenseTable::Reserve(size_t count) {
  try {
    rows_.Reserve(count);
  } catch (const std::bad_alloc&) {
    DropNext();  // or it would take the memory that a smaller write needs
    throw;
  }
  if (count <= IndexRoom()) return {};
  copied_ = 0;
  has_grown_ = true;
  return std::exchange(index_, std::exchange(next_, {}));
}

void DenseTable::DropNext() noexcept {
  next_ = {};
  copied_ = 0;
}

// Calls visit(i, row, tag) on the first `count` rows of the batch, having
// fetched their buckets and the rows that they will probably overwrite.
template <typename Visit>
void DenseTable::VisitPrefetched(const Batch& batch, size_t count,
                                 Visit visit) {
  constexpr size_t kGroup = 64;
  std::array<uint64_t, kGroup> tags{};
  for (size_t first = 0; first < count; first += kGroup) {
    const size_t size = std::min(kGroup, count - first);
    for (size_t i = 0; i < size; ++i) {
      tags[i] = Tag(batch[first + i].key);
      __builtin_prefetch(index_.Home(tags[i]), 1);
    }
    for (size_t i = 0; i < size; ++i) {
      const Bucket& home = *index_.Home(tags[i]);
      const unsigned match = home.Match(tags[i]);
      if (match == 0) {
        __builtin_prefetch(index_.After(&home), 1);
      } else {
        __builtin_prefetch(rows_.At(home.rows[std::countr_zero(match)]), 1);
      }
    }
    for (size_t i = 0; i < size; ++i) {
      visit(first + i, batch[first + i], tags[i]);
    }
  }
}

Slot DenseTable::AddEntry(uint64_t tag, std::string_view key, Cell* key_cell) {
  ++entries_;
  const Slot slot = index_.Insert(tag, rows_.Add(key, key_cell));
  if (IsCopied(slot)) next_.Copy(slot);
  return slot;
}

void DenseTable::EraseEntry(Slot slot) {
  --entries_;
  if (slot.removed()) --removals_;
  rows_.Remove(slot.row());
  if (IsCopied(slot)) next_.Erase(next_.Twin(slot));
  index_.Erase(slot);
}

void DenseTable::SetRemoved(Slot slot, bool removed) {
  if (slot.removed() == removed) return;
  removals_ = removed ? removals_ + 1 : removals_ - 1;
  slot.bucket->removed ^= slot.bit();
  if (IsCopied(slot)) {
    const Slot twin = next_.Twin(slot);
    twin.bucket->removed ^= twin.bit();
  }
}

void DenseTable::Apply(StagedBatch& staged, uint32_t epoch,
                       bool keep_removals) noexcept {
  const Batch& batch = staged.batch();
  VisitPrefetched(batch, batch.size(),
                  [&](size_t i, const Row& row, uint64_t tag) {
                    Slot slot = FindSlot(tag, row.key);
                    if (row.removed && !keep_removals) {
                      if (slot) EraseEntry(slot);
                      return;
                    }
                    if (!slot) {
                      slot = AddEntry(tag, row.key, staged.keys_.At(i));
                    }
                    SetRemoved(slot, row.removed);
                    rows_.SetValue(slot.row(), row, staged.values_.At(i));
                    if (evictable_) rows_.Epoch(slot.row()) = epoch;
                  });
}

void DenseTable::Fill(StagedBatch& staged, size_t count) noexcept {
  all_pinned_at_.reset();
  VisitPrefetched(
      staged.batch(), count, [&](size_t i, const Row& row, uint64_t tag) {
        if (FindSlot(tag, row.key)) return;
        const Slot slot = AddEntry(tag, row.key, staged.keys_.At(i));
        rows_.SetValue(slot.row(), row, staged.values_.At(i));
        if (evictable_) rows_.Epoch(slot.row()) = 0;
      });
}

// A step may move or free each row of its buckets, so wide rows make it short.
size_t DenseTable::BucketsPerStep() const {
  constexpr size_t kStepBytes = size_t{1} << 20;
  const size_t row_bytes =
      rows_.bytes_per_row() + rows_.heap_bytes() / (entries_ + 1);
  return std::clamp<size_t>(kStepBytes / (Bucket::kSlots * row_bytes), 1, 512);
}

template <typename Visit>
void DenseTable::VisitInSteps(Exclusively exclusively, Visit visit) {
  for (size_t first = 0, end = 0; first < index_.buckets(); first = end) {
    end = std::min(first + BucketsPerStep(), index_.buckets());
    exclusively([&] { index_.ForEach(first, end, visit); });
  }
}

void DenseTable::DropRemovals(Exclusively exclusively) noexcept {
  if (removals_ == 0) return;
  VisitInSteps(exclusively, [this](Slot slot) {
    if (slot.removed()) EraseEntry(slot);
  });
}

// CLOCK: an entry that was found since the hand last passed gets another round.
// The hand steps by the golden ratio. Sweeping in order would empty the buckets
// behind it and overfill those ahead.
template <typename Done>
size_t DenseTable::EvictUntil(Done done, uint32_t safe_epoch,
                              Exclusively exclusively) {
  constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  constexpr uint64_t kAhead = 8;
  if (all_pinned_at_ == safe_epoch) return 0;
  const size_t before = entries_;
  const auto move_hand = [&] {
    hand_ += kStep;
    __builtin_prefetch(index_.Home(hand_ + kAhead * kStep), 1);
    Index::ForEachIn(index_.Home(hand_), [&](Slot slot) {
      if ((slot.bucket->recent & slot.bit()) != 0) {
        slot.bucket->recent &= ~slot.bit();
      } else if (rows_.Epoch(slot.row()) <= safe_epoch && !done()) {
        EraseEntry(slot);
      }
    });
  };
  // Such moves reach every bucket within three rounds, and it takes two visits.
  for (size_t left = 6 * index_.buckets(); left > 0 && !done();) {
    const size_t moves = std::min(left, BucketsPerStep());
    left -= moves;
    exclusively([&] {
      for (size_t i = 0; i < moves && !done(); ++i) move_hand();
    });
  }
  if (!done()) all_pinned_at_ = safe_epoch;
  return before - entries_;
}

size_t DenseTable::EvictFor(size_t count, size_t heap_bytes,
                            uint32_t safe_epoch,
                            Exclusively exclusively) noexcept {
  const size_t heap_goal =
      rows_.heap_bytes() - std::min(rows_.heap_bytes(), heap_bytes);
  return EvictUntil(
      [&] {
        return entries_ == 0 ||
               (count <= rows_.free() && count <= IndexRoom() &&
                rows_.heap_bytes() <= heap_goal);
      },
      safe_epoch, exclusively);
}

size_t DenseTable::Shrink(double share, size_t spare, uint32_t safe_epoch,
                          Exclusively exclusively) {
  DropNext();
  const auto goal = static_cast<size_t>(static_cast<double>(rows_.touched()) *
                                        std::max(0.0, 1 - share));
  const size_t evicted =
      EvictUntil([&] { return entries_ <= goal; }, safe_epoch, exclusively);
  if (rows_.free() > 0) {
    rows_.BeginPacking();
    VisitInSteps(exclusively,
                 [this](Slot slot) { slot.row() = rows_.Pack(slot.row()); });
    rows_.EndPacking();
  }
  const size_t buckets = BucketsFor(entries_ + spare);
  if (buckets < index_.buckets()) {
    Index smaller(buckets);
    smaller.Copy(index_, 0, index_.buckets());
    exclusively([&] { std::swap(index_, smaller); });
  }
  return evicted;
}

}  // namespace stowtable
