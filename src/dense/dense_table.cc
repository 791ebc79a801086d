#include "dense/dense_table.h"

#include <algorithm>
#include <array>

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
    : evictable_(options.evictable),
      index_(1),
      rows_(options.layout, /*marked=*/options.evictable),
      max_load_(std::clamp<double>(options.max_load_factor, 0.05, 0.95)),
      initial_buckets_((options.initial_slots + Bucket::kSlots - 1) /
                       Bucket::kSlots) {
  GrowTo(initial_buckets_, NoReaders);
}

DenseTable::~DenseTable() {
  if (rows_.heap_bytes() == 0) return;
  index_.ForEach([this](Slot slot) { rows_.Remove(slot.row()); });
}

void DenseTable::TagAll(const Column& keys, uint64_t* tags) const {
  const auto tag_words = [=, seed = seed_, data = keys.data()](auto word) {
    for (size_t i = 0; i < keys.size(); ++i)
      tags[i] = Scramble(seed ^ Load<decltype(word)>(data + i * sizeof word));
  };
  if (rows_.holds_keys()) {
    for (size_t i = 0; i < keys.size(); ++i) tags[i] = Hash(keys[i], seed_);
  } else if (keys.width() == sizeof(uint64_t)) {
    tag_words(uint64_t{});
  } else {
    tag_words(uint32_t{});
  }
}

// Calls visit(i, tag) on each key, having fetched its bucket, and the row that
// it will probably overwrite or else the bucket that it may overflow into. As
// in find.cc, the prefetches have loops to themselves.
template <typename Visit>
void DenseTable::VisitPrefetched(const Column& keys, Visit visit) {
  constexpr size_t kGroup = 256;
  std::array<uint64_t, kGroup> tags;
  std::array<const Bucket*, kGroup> homes;
  std::array<const void*, kGroup> next;
  for (size_t first = 0; first < keys.size(); first += kGroup) {
    const size_t size = std::min(kGroup, keys.size() - first);
    TagAll(keys.Slice(first, first + size), tags.data());
    for (size_t i = 0; i < size; ++i) homes[i] = index_.Home(tags[i]);
    for (size_t i = 0; i < size; ++i) Prefetch(homes[i]);
    size_t wanted = 0;
    for (size_t i = 0; i < size; ++i) {
      if (i + kAskAgainAhead < size) Prefetch(homes[i + kAskAgainAhead]);
      const Bucket& home = *homes[i];
      if (const unsigned match = home.Match(tags[i]); match != 0) {
        next[wanted++] = rows_.At(home.rows[std::countr_zero(match)]);
      } else {
        next[wanted] = &home + 1;
        wanted += (home.overflow | (home.used + 1U) >> Bucket::kSlots) != 0;
      }
    }
    for (size_t i = 0; i < wanted; ++i) Prefetch(next[i]);
    for (size_t i = 0; i < size; ++i) {
      if (i + kAskAgainAhead < wanted) Prefetch(next[i + kAskAgainAhead]);
      visit(first + i, tags[i]);
    }
  }
}

Slot DenseTable::AddEntry(uint64_t tag, std::string_view key, Cell* key_cell) {
  ++entries_;
  return index_.For(tag).Insert(tag, rows_.Add(key, key_cell));
}

void DenseTable::EraseEntry(Slot slot) {
  --entries_;
  if (slot.removed()) --removals_;
  rows_.Remove(slot.row());
  index_.For(slot.tag()).Erase(slot);
}

void DenseTable::Apply(StagedBatch& staged, uint32_t epoch,
                       bool keep_removals) noexcept {
  const Batch& batch = staged.batch();
  const auto apply = [&](size_t i, uint64_t tag) {
    const Row row = batch[i];
    Slot slot = FindSlot(tag, row.key);
    if (row.removed && !keep_removals) {
      if (slot) EraseEntry(slot);
      return;
    }
    if (!slot) slot = AddEntry(tag, row.key, staged.keys_.At(i));
    if (slot.removed() != row.removed) {
      removals_ = row.removed ? removals_ + 1 : removals_ - 1;
      slot.bucket->removed ^= slot.bit();
    }
    rows_.SetValue(slot.row(), row, staged.values_.At(i));
    if (evictable_) rows_.Mark(slot.row()) = MarkOf(epoch);
  };
  size_t first = 0;
  for (const Column& keys : {batch.keys, batch.removals}) {
    VisitPrefetched(keys,
                    [&](size_t i, uint64_t tag) { apply(first + i, tag); });
    first += keys.size();
  }
}

void DenseTable::Fill(StagedBatch& staged, size_t count, bool asked) noexcept {
  vain_moves_ = 0;
  const Batch& batch = staged.batch();
  VisitPrefetched(batch.keys.Slice(0, count), [&](size_t i, uint64_t tag) {
    const Row row = batch[i];
    if (FindSlot(tag, row.key)) return;
    const Slot slot = AddEntry(tag, row.key, staged.keys_.At(i));
    rows_.SetValue(slot.row(), row, staged.values_.At(i));
    if (evictable_) rows_.Mark(slot.row()) = asked ? kAsked : kUnasked;
  });
}

}  // namespace stowtable
