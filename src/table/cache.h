// A dense table with its locks and its share of the store's memory budget.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/threads/mutex.h"
#include "dense/dense_table.h"
#include "stowtable/options.h"

namespace stowtable::internal {

class Cache;

// What the caches of one store may take together. Once it is used up, each
// cache is due a share in proportion to the keys lately asked of it. One that
// has its share evicts its own rows; one that has less grows, and Enforce then
// takes the excess from those furthest above theirs.
struct CacheBudget {
  bool limited() const { return limit != 0; }
  // With some slack, as shrinking a table is not cheap.
  bool exceeded() const { return limited() && used > limit + limit / 32; }
  void Enforce(std::span<Cache* const> caches) const;

  uint64_t limit = 0;
  std::atomic<uint64_t> used = 0;
  std::atomic<uint64_t> demand = 0;  // the sum of the caches'
};

// A cache is itself a lock, made of two. Whoever changes the table holds
// `change_`, and takes `access_` only to make the change visible, in short
// steps if it is a long one. Either is enough for reading. Neither is held
// across I/O, or for a pass over the table.
//
// Writes are grouped into epochs, each of which a fold ends. A row stays cached
// until the epoch of its last write is safe, which means folded.
class ABSL_LOCKABLE Cache {
 public:
  // Holds writers off, but no other reader.
  class ABSL_SCOPED_LOCKABLE ReadLock {
   public:
    explicit ReadLock(const Cache& cache)
        ABSL_SHARED_LOCK_FUNCTION(cache) ABSL_NO_THREAD_SAFETY_ANALYSIS
        : access_(cache.access_) {
      access_.lock(/*shared=*/true);
    }
    ~ReadLock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      access_.unlock(/*shared=*/true);
    }

   private:
    SharedMutex& access_;
  };
  struct GiveBack {
    void operator()(Cache* cache) const;
  };
  // Room for one write, which fills and evictions leave alone. One at a time.
  using Reservation = std::unique_ptr<Cache, GiveBack>;

  // What can move from one cache to another. Rows are marked with epochs.
  struct Rows {
    std::unique_ptr<DenseTable> dense = {};
    uint32_t epoch = 1;
    uint32_t safe_epoch = 0;
  };

  explicit Cache(CacheBudget& budget) : budget_(budget) {}
  ~Cache() {
    budget_.used -= bytes_;
    budget_.demand -= demand_;
  }

  // Runs `change` with the caches, which are in order of address, locked for
  // writing. No reader is held up while a slow holder of another is waited for.
  static void ChangeTogether(std::span<Cache* const> caches,
                             absl::FunctionRef<void()> change) noexcept;
  void Change(absl::FunctionRef<void()> change) noexcept {
    ChangeTogether(std::array{this}, change);
  }
  // For code that those two run.
  void AssertChanging() const ABSL_ASSERT_EXCLUSIVE_LOCK() {
    change_.AssertHeld();
  }

  const DenseTable& dense() const ABSL_SHARED_LOCKS_REQUIRED(this) {
    return *dense_;
  }
  uint32_t safe_epoch() const ABSL_SHARED_LOCKS_REQUIRED(this) {
    return safe_epoch_;
  }

  // These four must run within Change.
  void Swap(Rows& rows) noexcept;
  void Apply(StagedBatch& staged, Reservation room,
             bool keep_removals) noexcept;
  // Returns the epoch of the writes so far; later ones get the next.
  uint32_t EndEpoch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) { return epoch_++; }
  void set_safe_epoch(uint32_t epoch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    safe_epoch_ = epoch;
  }

  // These take the locks themselves, and call their functions under one.

  // Room for `count` new entries, even past the budget.
  Reservation Reserve(size_t count, size_t heap_bytes);
  enum class FillKind {
    kWarming,  // evicts nothing
    kMisses,   // evicts rows that nobody has asked for, and others only for
               // keys that have missed before
  };
  enum class Filled { kDone, kStale, kNoRoom };
  // Caches rows that were read from RocksDB, if `is_current`.
  Filled Fill(FillKind kind, const Layout& layout, const Batch& rows,
              absl::FunctionRef<bool()> is_current);
  // Gives back some of the memory that removed rows have left, and says whether
  // there is more to do. Also does what FindOne has no time for. From one
  // thread.
  bool Tidy(absl::FunctionRef<bool()> is_resident);
  // Looks for one key, and copies its value, of fixed width, unless `value` is
  // null.
  template <typename IsResident>
  Presence FindOne(std::string_view key, char* value, IsResident is_resident) {
    const auto look = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      if (dense_ == nullptr) return Presence::kUnknown;
      const Presence presence = dense_->FindOne(key, value);
      return presence == Presence::kUnknown && is_resident() ? Presence::kAbsent
                                                             : presence;
    };
    if (Bypass::Visit visit(access_.bypass(), reader_number); visit)
      return Counted(look(), visit);
    const ReadLock lock(*this);
    access_.bypass().Knock();
    const Presence presence = look();
    if (presence != Presence::kUnknown) ++locked_hits_;
    return presence;
  }
  // See DenseTable::FindWord. It tries only the bypass, as that `reader`.
  template <typename Width, typename IsResident>
  [[gnu::always_inline]] Presence FindWord(uint64_t key, char* value,
                                           Width width, uint32_t reader,
                                           IsResident is_resident) const {
    Bypass::Visit visit(access_.bypass(), reader);
    if (!visit || dense_ == nullptr) [[unlikely]]
      return Presence::kUnknown;
    return Counted(dense_->FindWord(key, value, width, is_resident), visit);
  }
  // Without a budget, sizes the index for `rows`.
  void Expect(size_t rows);
  // Gives back at least about `bytes`, as far as rows have been folded.
  void Shrink(uint64_t bytes);

  // These need no lock.

  bool evicts() const { return budget_.limited(); }
  std::unique_ptr<DenseTable> NewDense(const TableOptions& options) const;
  uint64_t bytes() const { return bytes_; }
  uint64_t evictions() const { return evictions_; }
  // How many keys FindOne has answered for.
  uint64_t single_hits() const {
    return locked_hits_ + access_.bypass().count();
  }
  uint64_t share() const;
  void NoteDemand(size_t keys) {
    if (!evicts()) return;
    budget_.demand += keys;
    demand_ += keys;
  }
  // From one thread, about once a second, so that old lookups count for less.
  void HalveDemand();

 private:
  // What new rows may take: only memory that the budget has spare, or also up
  // to this cache's share of it, at the cost of other caches.
  enum class Claim { kSpare, kShare };

  static Presence Counted(Presence presence, Bypass::Visit& visit) {
    if (presence != Presence::kUnknown) visit.Count();
    return presence;
  }
  bool Fits(size_t count, size_t heap_bytes, Claim claim) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);
  uint64_t Allowance(Claim claim) const;
  void Grow(size_t count, Claim claim) ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);
  void KeepMissedBefore(const Batch& rows, BatchBuffer& out)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);
  Filled AddWhatFits(StagedBatch& staged, FillKind kind, Claim claim)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);
  bool TidyOnce(bool may_shrink) ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);
  void Account() ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_);

  CacheBudget& budget_;
  YieldingMutex change_{LockRank::kCacheChange};
  mutable SharedMutex access_{LockRank::kCacheAccess};

  // Changed under both locks and read under either, which no annotation can
  // say. The accessors above are annotated in their place.
  std::unique_ptr<DenseTable> dense_;
  uint32_t epoch_ = 1;
  uint32_t safe_epoch_ = 0;

  size_t reserved_ ABSL_GUARDED_BY(change_) = 0;
  std::vector<uint8_t> missed_ ABSL_GUARDED_BY(change_);
  // Whether rows from warming may be left that no lookup has wanted.
  bool has_unasked_ ABSL_GUARDED_BY(change_) = false;

  std::atomic<uint64_t> locked_hits_ = 0;
  uint64_t single_hits_noted_ = 0;  // as demand, by Tidy
  std::atomic<uint64_t> evictions_ = 0;
  std::atomic<uint64_t> demand_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace stowtable::internal
