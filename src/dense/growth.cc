// How a DenseTable makes room.

#include <algorithm>
#include <utility>

#include "dense/dense_table.h"

namespace stowtable {

size_t DenseTable::EntriesIn(size_t buckets) const {
  return static_cast<size_t>(static_cast<double>(buckets * Bucket::kSlots) *
                             max_load_);
}

size_t DenseTable::BucketsFor(size_t entries) const {
  const double slots = static_cast<double>(entries) / max_load_;
  return static_cast<size_t>(slots / Bucket::kSlots) + 1;
}

// How many more entries the index takes before it must begin to grow.
size_t DenseTable::IndexRoom() const {
  const size_t limit = EntriesIn(index_.buckets());
  return limit - std::min(limit, entries_);
}

// How many it takes before its move must have ended. Until then the old index
// may be a little fuller than was asked, so that growth need not begin early.
size_t DenseTable::RoomForNow() const {
  if (!index_.moving()) return IndexRoom();
  const size_t buckets = index_.old().buckets();
  size_t limit = EntriesIn(buckets);
  limit += std::min(limit / 32, (buckets * Bucket::kSlots - limit) / 4);
  return std::min(IndexRoom(), limit - std::min(limit, entries_));
}

// The free rows, but for those that a shrinking is about to give back.
size_t DenseTable::SpareRows() const {
  if (!is_shrinking()) return rows_.free();
  const size_t ceiling = *tidying_->ceiling;
  return std::min(rows_.free(), ceiling - std::min(ceiling, entries_));
}

// By halves rather than doubling, which keeps the index of int64 keys between
// 16 and 24 bytes a row. The last growth under a budget is to the size at which
// the index and the rows use it up together.
size_t DenseTable::GrownBuckets(size_t count, size_t allowance) const {
  const size_t now = index_.buckets();
  const size_t least = std::max(BucketsFor(entries_ + count), now + now / 8);
  size_t wanted = now + now / 2;
  if (allowance != SIZE_MAX) {
    // Not quite full, as that would nearly double the search for a missing key.
    const double per_bucket = Bucket::kSlots * max_load_ * 0.9;
    const double bucket_bytes =
        sizeof(Bucket) + per_bucket * static_cast<double>(rows_.mean_bytes());
    const auto affordable = static_cast<size_t>(
        (static_cast<double>(bytes()) + static_cast<double>(allowance)) /
        bucket_bytes);
    if (affordable < wanted + wanted / 8) wanted = affordable;
  }
  return std::max(least, wanted);
}

bool DenseTable::HasRoom(size_t count) const {
  return count <= RoomForNow() && rows_.HasRoom(count);
}

size_t DenseTable::BytesToAdd(size_t count) const {
  const size_t buckets =
      count > IndexRoom() ? GrownBuckets(count, 0) - index_.buckets() : 0;
  return buckets * sizeof(Bucket) +
         (count - std::min(count, SpareRows())) * rows_.bytes_per_row();
}

void DenseTable::MakeRoom(size_t count, size_t allowance,
                          Exclusively exclusively) {
  if (!rows_.HasRoom(count)) exclusively([&] { rows_.Reserve(count); });
  if (count > IndexRoom()) {
    MoveIndex(index_.buckets_to_move(), exclusively);
    BeginMove(GrownBuckets(count, allowance), exclusively);
  }
  if (count == 0 || !index_.moving()) return;
  // Moving a large index takes seconds, so each write does its share.
  const size_t left = index_.buckets_to_move();
  const size_t room = RoomForNow();
  MoveIndex(count < room ? left * count / room + 1 : left, exclusively);
}

void DenseTable::Expect(size_t entries, Exclusively exclusively) {
  if (entries > EntriesIn(index_.buckets()))
    GrowTo(BucketsFor(entries), exclusively);
}

// The first batch in a large empty index would touch every page of it, which
// takes as long as a move. So rows go to a smaller one first, and the large one
// fills from the front as that does.
void DenseTable::GrowTo(size_t buckets, Exclusively exclusively) {
  constexpr size_t kFirstBuckets = (size_t{8} << 20) / sizeof(Bucket);
  const size_t first = buckets > 2 * kFirstBuckets ? kFirstBuckets : buckets;
  if (index_.buckets() < first) {
    MoveIndex(index_.buckets_to_move(), exclusively);
    BeginMove(first, exclusively);
    MoveIndex(index_.buckets_to_move(), exclusively);
  }
  if (index_.buckets() < buckets) {
    MoveIndex(index_.buckets_to_move(), exclusively);
    BeginMove(buckets, exclusively);
  }
}

bool DenseTable::GrowSome(Exclusively exclusively) noexcept {
  // An index with fewer entries than huge pages is left to take no memory.
  if (!index_.moving() || entries_ < index_.bytes() / Mapping::kHugePageBytes)
    return false;
  MoveIndex(BucketsPerMove(), exclusively);
  return true;
}

// Of the old index, but so that a step is short in the new one too.
size_t DenseTable::BucketsPerMove() const {
  const size_t ratio = index_.buckets() / index_.old().buckets();
  return kStepBytes / sizeof(Bucket) / std::max<size_t>(ratio, 1) + 1;
}

void DenseTable::BeginMove(size_t buckets, Exclusively exclusively) {
  Index to(buckets);
  exclusively([&] { index_.BeginMove(std::move(to)); });
  if (tidying_) tidying_->bucket = 0;
}

void DenseTable::MoveIndex(size_t buckets, Exclusively exclusively) noexcept {
  while (buckets > 0 && index_.moving()) {
    const size_t step = std::min(buckets, BucketsPerMove());
    buckets -= step;
    if (entries_ > 0) index_.PrepareToMove(step);
    Index old;  // freed after the lock
    exclusively([&] { old = index_.Move(step); });
    index_.ReleaseMoved();
    // The hand may have missed tags that lay across the frontier.
    vain_moves_ = 0;
  }
}

}  // namespace stowtable
