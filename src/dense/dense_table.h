// src/dense is the in-memory table: an index from tags to row numbers, and a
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
// 3. Apply cannot fail, as StagedBatch and MakeRoom have done the allocating.
// 4. The work of a call is bounded by its arguments, whatever the table's size.
//
// Not synchronized. Const calls may run together; the others run alone, except
// that lookups may run beside a call that takes an Exclusively, between its
// steps.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "dense/elastic_index.h"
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
    // Keep the epochs and recency bits that eviction needs.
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
  size_t bytes() const { return index_.bytes() + rows_.bytes(); }
  // How many entries have been evicted since the last call.
  uint64_t TakeEvictions() { return std::exchange(evictions_, 0); }

  uint64_t Tag(std::string_view key) const {
    if (rows_.holds_keys()) return Hash(key, seed_);
    return Scramble(seed_ ^ (key.size() == sizeof(uint64_t)
                                 ? Load<uint64_t>(key.data())
                                 : Load<uint32_t>(key.data())));
  }

  // Sets found[i] for every key, and the values of those that have rows. The
  // positions of keys with no entry at all are added to `unknown`, if given.
  void Find(const Column& keys, const Answers& answers,
            std::vector<uint32_t>* unknown) const;
  // Copies the value, of fixed width, unless `value` is null.
  Presence FindOne(std::string_view key, char* value) const {
    const Slot slot = FindSlot(Tag(key), key);
    if (!slot) return Presence::kUnknown;
    if (slot.removed()) return Presence::kAbsent;
    if (evictable_) slot.bucket->MarkRecent(slot.bit());
    if (value != nullptr) rows_.CopyValue(slot.row(), value);
    return Presence::kPresent;
  }
  // The same for a key of up to 8 bytes, given as a word, and a value of
  // `width` bytes. Each instruction counts: the fewer, the more calls the
  // processor has under way at once. So a key in an unusual place stays
  // unknown, and `is_complete` says whether one with no entry is absent.
  template <typename Width, typename IsComplete>
  [[gnu::always_inline]] Presence FindWord(uint64_t key, char* value,
                                           Width width,
                                           IsComplete is_complete) const {
    const uint64_t tag = Scramble(seed_ ^ key);
    if (index_.HasMoved(tag)) [[unlikely]]
      return Presence::kUnknown;
    const Bucket* bucket = index_.old().Home(tag);
    unsigned match = bucket->Match(tag);
    while (match == 0) [[unlikely]] {
        if (bucket->overflow == 0)
          return is_complete() ? Presence::kAbsent : Presence::kUnknown;
        if (++bucket == index_.old().end()) return Presence::kUnknown;
        match = bucket->Match(tag);
      }
    if ((bucket->removed & match) != 0) [[unlikely]]
      return Presence::kAbsent;
    if (evictable_) bucket->MarkRecent(match);
    std::memcpy(value, rows_.At(bucket->rows[std::countr_zero(match)]), width);
    return Presence::kPresent;
  }

  // Whether `count` more entries can be added, and the least memory that they
  // would take.
  bool HasRoom(size_t count) const;
  size_t BytesToAdd(size_t count) const;
  // Makes it so. The index grows no further than suits a table with
  // `allowance` bytes more than now, unless it must.
  void MakeRoom(size_t count, size_t allowance = SIZE_MAX,
                Exclusively exclusively = NoReaders);

  // Begins to grow the index to the size for so many entries in all.
  void Expect(size_t entries, Exclusively exclusively = NoReaders);

  // There must be room for the batch's new keys. A removal leaves an entry only
  // if `keep_removals`.
  void Apply(StagedBatch& staged, uint32_t epoch, bool keep_removals) noexcept;
  // Adds those of the first `count` rows whose keys have no entry. They are
  // safe in any epoch. `asked` says whether a lookup wanted them.
  void Fill(StagedBatch& staged, size_t count, bool asked) noexcept;

  // Evicts cold entries of epochs up to `safe_epoch` until `count` new ones
  // with `heap_bytes` of strings would take no new memory. False if it gave up.
  bool EvictFor(size_t count, size_t heap_bytes, uint32_t safe_epoch,
                Exclusively exclusively = NoReaders) noexcept;
  // The same, but only rows that no lookup has ever wanted may go.
  bool EvictUnaskedFor(size_t count, size_t heap_bytes,
                       Exclusively exclusively = NoReaders) noexcept;

  // Takes one step towards giving back the memory that removals have left, and
  // says whether more are to come. The index keeps room for `spare` more
  // entries. Unless the table is evictable, every removal counts as safe.
  bool Tidy(size_t spare, uint32_t safe_epoch,
            Exclusively exclusively = NoReaders);
  // Has the next steps of Tidy evict about `share` of the entries, and give
  // back all that the others do not need.
  void BeginShrinking(double share);
  // The part of Tidy that is right for any table: a step of the index's growth.
  bool GrowSome(Exclusively exclusively = NoReaders) noexcept;
  bool is_shrinking() const { return tidying_ && tidying_->ceiling; }

 private:
  class Finder;

  // What an evictable table keeps beside each row. Written rows have later
  // marks, in the order of their epochs.
  static constexpr uint32_t kUnasked = 0;
  static constexpr uint32_t kAsked = 1;
  static uint32_t MarkOf(uint32_t epoch) { return kAsked + epoch; }

  // Where Tidy has got to. Its passes come in this order.
  struct Tidying {
    enum class Pass { kEvict, kDropRemovals, kShrinkIndex, kPack, kTrim };
    Pass pass = Pass::kDropRemovals;
    size_t bucket = 0;
    // Only when shrinking: how many entries have yet to go, and how many rows
    // may stay.
    size_t to_evict = 0;
    std::optional<size_t> ceiling = {};
  };

  // Into the second level of cache, which can wait for more lines at once.
  [[gnu::always_inline]] static void Prefetch(const void* address) {
    __builtin_prefetch(address, 0, 2);
  }
  // A processor may drop part of a long burst of prefetches, above all when no
  // TLB miss paces them. So the loop that reads the lines asks for each again,
  // this many turns before it needs it.
  static constexpr size_t kAskAgainAhead = 32;
  Slot FindSlot(uint64_t tag, std::string_view key) const {
    return index_.For(tag).Find(tag, [&](uint32_t row) {
      return !rows_.holds_keys() || rows_.Key(row) == key;
    });
  }

  // dense_table.cc
  void TagAll(const Column& keys, uint64_t* tags) const;
  template <typename Visit>
  void VisitPrefetched(const Column& keys, Visit visit);
  Slot AddEntry(uint64_t tag, std::string_view key, Cell* key_cell);
  void EraseEntry(Slot slot);

  // growth.cc
  size_t EntriesIn(size_t buckets) const;
  size_t BucketsFor(size_t entries) const;
  size_t IndexRoom() const;
  size_t RoomForNow() const;
  size_t SpareRows() const;
  size_t GrownBuckets(size_t count, size_t allowance) const;
  void GrowTo(size_t buckets, Exclusively exclusively);
  size_t BucketsPerMove() const;
  void BeginMove(size_t buckets, Exclusively exclusively);
  void MoveIndex(size_t buckets, Exclusively exclusively) noexcept;

  // eviction.cc
  struct Victims {
    size_t count;
    size_t heap_bytes;
    uint32_t last_mark;
  };
  Victims VictimsFor(size_t count, size_t heap_bytes, uint32_t last_mark) const;
  size_t BucketsPerStep() const;
  bool IsAllPinned(uint32_t last_mark) const;
  bool Evict(const Victims& victims, size_t moves,
             Exclusively exclusively) noexcept;

  // tidy.cc
  bool IsWorthTidying(uint32_t safe_epoch) const;
  template <typename Visit>
  bool VisitSome(Exclusively exclusively, Visit visit);
  bool EvictSome(uint32_t safe_epoch, Exclusively exclusively);
  bool DropSomeRemovals(uint32_t safe_epoch, Exclusively exclusively);
  bool ShrinkIndex(size_t spare, Exclusively exclusively);
  bool PackSome(Exclusively exclusively);

  // A step with readers held off goes over about this much memory.
  static constexpr size_t kStepBytes = size_t{1} << 20;

  const bool evictable_;
  const uint64_t seed_ = RandomId();
  ElasticIndex index_;
  RowArray rows_;
  const double max_load_;
  const size_t initial_buckets_;
  size_t entries_ = 0;
  size_t removals_ = 0;

  uint64_t hand_ = 0;
  uint64_t evictions_ = 0;
  // Moves of the hand since it last found a victim, and the last mark that it
  // could take in those.
  size_t vain_moves_ = 0;
  uint32_t vain_mark_ = 0;

  std::optional<Tidying> tidying_;
  // The safe epoch when Tidy last began to drop removals.
  uint32_t dropped_up_to_ = 0;
};

}  // namespace stowtable
