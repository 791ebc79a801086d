// A dense table with its locks and its share of the store's memory budget.

#ifndef STOWTABLE_TABLE_CACHE_H_
#define STOWTABLE_TABLE_CACHE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/shared_mutex.h"
#include "dense/dense_table.h"
#include "stowtable/options.h"

namespace stowtable::internal {

// What the caches of one store may take together. Once it is used up, each
// cache is due a share in proportion to the keys lately asked of it. One that
// has its share evicts its own rows; one that has less grows, and the
// background takes the excess from those furthest above theirs.
struct CacheBudget {
  bool limited() const { return limit != 0; }
  // With some slack, as shrinking a table is not cheap.
  bool exceeded() const { return limited() && used > limit + limit / 32; }

  uint64_t limit = 0;
  std::atomic<uint64_t> used = 0;
  std::atomic<uint64_t> demand = 0;  // the sum of the caches'
};

// Two locks. Whoever changes the table holds `change`, so can build a bigger
// index while readers go on, and takes `access` only to make the change
// visible, in short steps if it is a long one. Either is enough for reading.
// Neither is held across I/O or a call into RocksDB.
class Cache {
 public:
  using ReadLock = std::shared_lock<SharedMutex>;
  struct WriteLock {
    std::unique_lock<std::mutex> change;
    std::unique_lock<SharedMutex> access;
  };
  struct GiveBack {
    void operator()(Cache* cache) const;
  };
  struct CountDown {
    void operator()(std::atomic<int>* count) const { --*count; }
  };
  // While it lives, no fold ingests a write that its holder has not seen.
  using FoldDelay = std::unique_ptr<std::atomic<int>, CountDown>;
  // Room for one write, which fills leave alone. One at a time.
  using Reservation = std::unique_ptr<Cache, GiveBack>;

  explicit Cache(CacheBudget& budget) : budget_(budget) {}
  ~Cache() {
    Reset(nullptr);
    budget_.demand -= demand_;
  }

  bool evicts() const { return budget_.limited(); }
  std::unique_ptr<DenseTable> NewDense(const TableOptions& options) const;

  ReadLock Read() const { return ReadLock(access_); }
  WriteLock Write() {
    return {std::unique_lock(change_), std::unique_lock(access_)};
  }
  // Locks several caches, given in order of address, into `locks`, which has
  // room. No reader is held up while another cache is waited for.
  static void WriteAll(std::span<Cache* const> caches,
                       std::span<WriteLock> locks);

  // These need a lock.
  FoldDelay DelayFolds() const {
    std::atomic<int>& count = fold_delays_[epoch_ % 2];
    ++count;
    return FoldDelay(&count);
  }
  const DenseTable& dense() const { return *dense_; }
  // Writes of epochs up to this have been folded, so their rows may be evicted.
  uint32_t safe_epoch() const { return safe_epoch_; }

  // These need a WriteLock.
  std::unique_ptr<DenseTable> Reset(std::unique_ptr<DenseTable> dense) noexcept;
  void Apply(StagedBatch& staged, Reservation room,
             bool keep_removals) noexcept;
  // Returns the epoch of the writes so far; later ones get the next.
  uint32_t EndEpoch() { return epoch_++; }
  void set_safe_epoch(uint32_t epoch) { safe_epoch_ = epoch; }

  // The rest take the locks themselves.

  // Waits out the FoldDelays of an epoch that has just ended.
  void WaitToFold(uint32_t epoch) const;
  // Forgets the removals if `may`, which is called under a lock.
  void DropRemovals(absl::FunctionRef<bool()> may);
  // Room for `count` new entries, even past the budget.
  Reservation Reserve(size_t count, size_t heap_bytes);

  enum class FillKind {
    kWarming,  // evicts nothing
    kMisses,   // evicts for keys that have missed before
  };
  enum class Filled { kDone, kStale, kNoRoom };
  // Caches rows read from RocksDB if `is_current`, which is called under a
  // lock.
  Filled Fill(FillKind kind, const Layout& layout, const Batch& rows,
              absl::FunctionRef<bool()> is_current);
  // Without a budget, sizes the table for `rows` in one step.
  void Expect(size_t rows);
  // Gives back at least about `bytes`, as far as rows have been folded.
  void Shrink(uint64_t bytes);
  // These need no lock.
  uint64_t bytes() const { return bytes_; }
  uint64_t evictions() const { return evictions_; }
  uint64_t share() const;
  void NoteDemand(size_t keys) {
    if (!evicts()) return;
    budget_.demand += keys;
    demand_ += keys;
  }
  // From one thread, about once a second.
  void HalveDemand();

 private:
  // Rows that may never be asked for again get only memory that is spare.
  enum class Claim { kSpare, kShare };
  bool Fits(size_t count, size_t heap_bytes, Claim claim) const;
  void Evict(size_t count, size_t heap_bytes);
  void Grow(size_t count);
  bool MissedBefore(std::string_view key);
  Filled AddWhatFits(StagedBatch& staged, Claim claim);
  void Account();

  CacheBudget& budget_;
  std::mutex change_;
  mutable SharedMutex access_;
  std::unique_ptr<DenseTable> dense_;
  uint32_t epoch_ = 1;
  uint32_t safe_epoch_ = 0;
  // Under `change_`.
  size_t reserved_ = 0;
  std::vector<uint8_t> missed_;

  // For odd and even epochs, so that new delays cannot starve a fold.
  mutable std::array<std::atomic<int>, 2> fold_delays_{};
  std::atomic<uint64_t> evictions_ = 0;
  std::atomic<uint64_t> demand_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_TABLE_CACHE_H_
