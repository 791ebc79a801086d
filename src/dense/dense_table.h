// src/dense is the in-memory table: an Index from tags to row numbers, and a
// RowArray.
//
// A key of up to 8 bytes is its own tag, scrambled one to one, so equal tags
// mean equal keys and a hit costs two cache misses: bucket, then value. A
// longer key's tag is its hash, and the row holds the key. Both are seeded at
// random, so no pattern of keys is slower than another.
//
// Invariants:
// 1. An entry is a row or a removal, which records that a key is absent.
// 2. An entry is evicted only once the caller says that the epoch of its last
//    write is safe elsewhere. The table knows no more of disks than that.
// 3. Apply cannot fail, as StagedBatch and Reserve have done the allocating.
//
// Not synchronized. Const calls may run together; the others run alone, except
// that Find may run beside BuildAhead, and beside a call that takes an
// Exclusively, between its steps.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "dense/index.h"
#include "dense/row_array.h"
#include "rows/batch.h"

namespace stowtable {

// A batch, with the memory that its strings will need in a table. It must not
// outlive the batch's bytes.
class StagedBatch {
 public:
  StagedBatch(const Layout& layout, const Batch& batch);

  const Batch& batch() const { return batch_; }
  size_t heap_bytes() const { return heap_bytes_; }

 private:
  friend class DenseTable;
  struct Cells {
    Cells() = default;
    Cells(Cells&&) = default;
    ~Cells() {
      for (Cell& cell : cells) cell.Free();
    }
    Cell* At(size_t i) { return cells.empty() ? nullptr : &cells[i]; }
    std::vector<Cell> cells;
  };

  Batch batch_;
  Cells keys_;
  Cells values_;
  size_t heap_bytes_ = 0;
};

class DenseTable {
 public:
  struct Options {
    Layout layout = {};
    size_t initial_slots = 0;
    float max_load_factor = 0.8F;
    // Keep the epochs and recency bits that Evict needs.
    bool evictable = false;
  };

  // Runs one short step of a long pass with readers held off.
  using Exclusively = absl::FunctionRef<void(absl::FunctionRef<void()>)>;
  static void NoReaders(absl::FunctionRef<void()> step) { step(); }

  explicit DenseTable(const Options& options);
  DenseTable(const DenseTable&) = delete;
  DenseTable& operator=(const DenseTable&) = delete;
  ~DenseTable();

  size_t rows() const { return entries_ - removals_; }
  size_t entries() const { return entries_; }
  size_t slots() const { return index_.buckets() * Bucket::kSlots; }
  size_t bytes() const;

  uint64_t Tag(std::string_view key) const {
    if (rows_.holds_keys()) return Hash(key, seed_);
    return key.size() == sizeof(uint64_t)
               ? ShortTag<uint64_t>(key.data(), seed_)
               : ShortTag<uint32_t>(key.data(), seed_);
  }

  // Sets found[i] for every key, and the values of those that have rows. The
  // positions of keys with no entry at all are added to `unknown`, if given.
  void Find(const Column& keys, const Answers& answers,
            std::vector<uint32_t>* unknown) const;

  // Making room for `count` more entries takes BuildAhead and then, unless
  // there is room, Reserve. BuildAhead is the slow part, and may run beside
  // Find. Reserve returns the old index, to be freed outside any lock.
  bool HasRoom(size_t count) const;
  size_t BytesToReserve(size_t count) const;
  void BuildAhead(size_t count);
  Index Reserve(size_t count);

  // There must be room for the batch's new keys. A removal leaves an entry only
  // if `keep_removals`.
  void Apply(StagedBatch& staged, uint32_t epoch, bool keep_removals) noexcept;
  // Adds those of the first `count` rows whose keys have no entry, in epoch 0.
  void Fill(StagedBatch& staged, size_t count) noexcept;
  void DropRemovals(Exclusively exclusively = NoReaders) noexcept;

  // Evicts cold entries of epochs up to `safe_epoch` until `count` new ones
  // with `heap_bytes` of strings would take no new memory, or no more can go.
  // Returns how many went.
  size_t EvictFor(size_t count, size_t heap_bytes, uint32_t safe_epoch,
                  Exclusively exclusively = NoReaders) noexcept;
  // Evicts about `share` of the entries, and gives back all memory but what the
  // others and `spare` more need.
  size_t Shrink(double share, size_t spare, uint32_t safe_epoch,
                Exclusively exclusively = NoReaders);

 private:
  class Finder;

  // Each step is one to one. The index uses the high bits, which depend on all.
  template <typename Word>
  static uint64_t ShortTag(const char* key, uint64_t seed) {
    uint64_t x = Load<Word>(key) ^ seed;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return (x ^ x >> 32) * 0xd6e8feb86659fd93;
  }
  Slot FindSlot(uint64_t tag, std::string_view key) const {
    return index_.Find(tag, [&](uint32_t row) {
      return !rows_.holds_keys() || rows_.Key(row) == key;
    });
  }
  size_t IndexRoom() const;
  size_t BucketsFor(size_t entries) const;
  size_t GrownBuckets(size_t count) const;
  void DropNext() noexcept;
  bool IsCopied(Slot slot) const { return index_.BucketOf(slot) < copied_; }
  template <typename Visit>
  void VisitPrefetched(const Batch& batch, size_t count, Visit visit);
  Slot AddEntry(uint64_t tag, std::string_view key, Cell* key_cell);
  void EraseEntry(Slot slot);
  void SetRemoved(Slot slot, bool removed);
  size_t BucketsPerStep() const;
  template <typename Visit>
  void VisitInSteps(Exclusively exclusively, Visit visit);
  template <typename Done>
  size_t EvictUntil(Done done, uint32_t safe_epoch, Exclusively exclusively);

  const Layout layout_;
  const double max_load_;
  const bool evictable_;
  const uint64_t seed_ = RandomId();
  Index index_;
  // The index that will take over. It has the entries of the first `copied_`
  // buckets of `index_`, and is kept in step with them. Find never reads it.
  Index next_;
  size_t copied_ = 0;
  bool has_grown_ = false;
  RowArray rows_;
  size_t entries_ = 0;
  size_t removals_ = 0;
  uint64_t hand_ = 0;
  // The safe epoch at which nothing more could be evicted, so as not to look
  // again.
  std::optional<uint32_t> all_pinned_at_;
};

}  // namespace stowtable
