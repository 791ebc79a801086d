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
      index_(std::max<size_t>(
          1, (options.initial_slots + Bucket::kSlots - 1) / Bucket::kSlots)),
      rows_(options.layout, /*marked=*/options.evictable),
      max_load_(std::clamp<double>(options.max_load_factor, 0.05, 0.95)),
      initial_buckets_(index_.buckets()) {}

DenseTable::~DenseTable() {
  if (rows_.heap_bytes() == 0) return;
  index_.ForEach([this](Slot slot) { rows_.Remove(slot.row()); });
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
        __builtin_prefetch(&home + 1, 1);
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
  const auto apply = [&](size_t i, const Row& row, uint64_t tag) {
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
  VisitPrefetched(staged.batch(), staged.batch().size(), apply);
}

void DenseTable::Fill(StagedBatch& staged, size_t count, bool asked) noexcept {
  vain_moves_ = 0;
  VisitPrefetched(
      staged.batch(), count, [&](size_t i, const Row& row, uint64_t tag) {
        if (FindSlot(tag, row.key)) return;
        const Slot slot = AddEntry(tag, row.key, staged.keys_.At(i));
        rows_.SetValue(slot.row(), row, staged.values_.At(i));
        if (evictable_) rows_.Mark(slot.row()) = asked ? kAsked : kUnasked;
      });
}

}  // namespace stowtable
