#include "table/cache.h"

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

#include "base/checks.h"
#include "schema/definition.h"

namespace stowtable::internal {
namespace {

auto StepsUnder(SharedMutex& access) {
  return [&access](absl::FunctionRef<void()> step) {
    const MutexLock lock(access);
    step();
  };
}

}  // namespace

void CacheBudget::Enforce(std::span<Cache* const> caches) const {
  std::vector<std::pair<uint64_t, Cache*>> excesses;
  for (Cache* cache : caches) {
    const uint64_t bytes = cache->bytes();
    const uint64_t share = cache->share();
    if (bytes > share) excesses.emplace_back(bytes - share, cache);
  }
  std::sort(excesses.rbegin(), excesses.rend());
  for (const auto& [excess, cache] : excesses) {
    const uint64_t now = used;
    if (now > limit) cache->Shrink(std::min(excess, now - limit));
  }
}

void Cache::ChangeTogether(std::span<Cache* const> caches,
                           absl::FunctionRef<void()> change) noexcept
    ABSL_NO_THREAD_SAFETY_ANALYSIS {
  STOWTABLE_ASSERT(std::ranges::is_sorted(caches));
  for (Cache* cache : caches) cache->change_.lock();
  for (Cache* cache : caches) cache->access_.lock();
  change();
  for (Cache* cache : caches) cache->access_.unlock();
  for (Cache* cache : caches) cache->change_.unlock();
}

void Cache::GiveBack::operator()(Cache* cache) const {
  const MutexLock lock(cache->change_);
  cache->reserved_ = 0;
}

std::unique_ptr<DenseTable> Cache::NewDense(const TableOptions& options) const {
  size_t slots = options.initial_num_buckets;
  // An empty index should not take more than a fifth of the budget.
  if (evicts()) slots = std::min<size_t>(slots, budget_.limit / 64);
  return std::make_unique<DenseTable>(DenseTable::Options{
      LayoutOf(options), slots, options.max_load_factor, evicts()});
}

void Cache::Swap(Rows& rows) noexcept {
  change_.AssertHeld();
  std::swap(dense_, rows.dense);
  std::swap(epoch_, rows.epoch);
  std::swap(safe_epoch_, rows.safe_epoch);
  missed_ = {};
  has_unasked_ = false;
  Account();
}

void Cache::Apply(StagedBatch& staged, Reservation room,
                  bool keep_removals) noexcept {
  change_.AssertHeld();
  STOWTABLE_ASSERT(room.get() == this && dense_->HasRoom(reserved_));
  dense_->Apply(staged, epoch_, keep_removals);
  // Given back here, since its deleter would take the lock that we hold.
  std::ignore = room.release();
  reserved_ = 0;
  Account();
}

bool Cache::TidyOnce(bool may_shrink) {
  const bool more =
      may_shrink ? dense_->Tidy(reserved_, safe_epoch_, StepsUnder(access_))
                 : dense_->GrowSome(StepsUnder(access_));
  Account();
  change_.Yield();
  return more;
}

bool Cache::Tidy(absl::FunctionRef<bool()> is_resident) {
  access_.bypass().PrepareIfWanted();
  const uint64_t hits = single_hits();
  NoteDemand(hits - std::exchange(single_hits_noted_, hits));

  // Some milliseconds, after which other tables have their turn.
  constexpr int kSteps = 32;
  const MutexLock lock(change_);
  for (int step = 0; step < kSteps; ++step) {
    // Without a budget, removals must hide the folded rows until the table is
    // resident, and the index is as large as it is on purpose.
    if (dense_ == nullptr || !TidyOnce(evicts() || is_resident())) return false;
  }
  return true;
}

void Cache::Account() {
  const uint64_t now = dense_ != nullptr ? dense_->bytes() + missed_.size() : 0;
  // Most writes change neither, and an atomic change is not free.
  if (now != bytes_) budget_.used += now - bytes_.exchange(now);
  const uint64_t evicted = dense_ != nullptr ? dense_->TakeEvictions() : 0;
  if (evicted > 0) evictions_ += evicted;
}

uint64_t Cache::share() const {
  const uint64_t all = std::max<uint64_t>(budget_.demand, 1);
  return static_cast<uint64_t>(__uint128_t{budget_.limit} *
                               std::min<uint64_t>(demand_, all) / all);
}

void Cache::HalveDemand() {
  const uint64_t half = demand_ / 2;
  demand_ -= half;
  budget_.demand -= half;
}

// How much more memory the cache may take.
uint64_t Cache::Allowance(Claim claim) const {
  if (!evicts()) return SIZE_MAX;
  const auto left = [](uint64_t most, uint64_t used) {
    return most - std::min(most, used);
  };
  return std::max(left(budget_.limit, budget_.used),
                  claim == Claim::kShare ? left(share(), bytes_) : 0);
}

bool Cache::Fits(size_t count, size_t heap_bytes, Claim claim) const {
  return !evicts() ||
         dense_->BytesToAdd(reserved_ + count) + heap_bytes <= Allowance(claim);
}

void Cache::Grow(size_t count, Claim claim) {
  const absl::Cleanup account = [this] {
    change_.AssertHeld();
    Account();
  };
  dense_->MakeRoom(reserved_ + count, Allowance(claim), StepsUnder(access_));
}

Cache::Reservation Cache::Reserve(size_t count, size_t heap_bytes) {
  const MutexLock lock(change_);
  STOWTABLE_ASSERT(reserved_ == 0);
  if (!Fits(count, heap_bytes, Claim::kShare))
    dense_->EvictFor(count, heap_bytes, safe_epoch_, StepsUnder(access_));
  Grow(count, Claim::kShare);
  reserved_ = count;
  return Reservation(this);
}

// `missed_` has a byte of each recent miss's hash. A scan meets each key once,
// so it gets almost none past this, and cannot push out the rows that are in
// use.
void Cache::KeepMissedBefore(const Batch& rows, BatchBuffer& out) {
  // About as many as the cache may come to hold.
  const auto wanted = std::max<size_t>({dense_->entries(), share() / 64, 64});
  if (missed_.size() < wanted / 2 || missed_.size() > wanted * 2) {
    missed_ = std::vector<uint8_t>(wanted);
    Account();
  }
  // First for all, with no branch, so that the cache misses overlap.
  std::vector<uint8_t> again(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint64_t tag = dense_->Tag(rows.keys[i]);
    const auto print = static_cast<uint8_t>((tag >> 24) % 255 + 1);
    const size_t slot = Index::HomeOf(tag, missed_.size());
    again[i] = std::exchange(missed_[slot], print) == print ? 1 : 0;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (again[i] != 0) out.Add(rows[i]);
  }
}

Cache::Filled Cache::AddWhatFits(StagedBatch& staged, FillKind kind,
                                 Claim claim) {
  Account();
  const size_t all = staged.batch().size();
  size_t count = all;
  while (count > 0 && !Fits(count, staged.heap_bytes() * count / all, claim)) {
    count /= 2;
  }
  if (count > 0) {
    Grow(count, claim);
    has_unasked_ |= kind == FillKind::kWarming;
    const MutexLock lock(access_);
    dense_->Fill(staged, count, /*asked=*/kind == FillKind::kMisses);
    Account();
  }
  return count == all ? Filled::kDone : Filled::kNoRoom;
}

Cache::Filled Cache::Fill(FillKind kind, const Layout& layout,
                          const Batch& rows,
                          absl::FunctionRef<bool()> is_current) {
  StagedBatch staged(layout, rows);
  const MutexLock lock(change_);
  if (!is_current()) return Filled::kStale;
  if (kind == FillKind::kWarming ||
      Fits(rows.size(), staged.heap_bytes(), Claim::kSpare)) {
    return AddWhatFits(staged, kind, Claim::kSpare);
  }
  // Even a row that has been asked for once is a better bet than those.
  if (has_unasked_) {
    has_unasked_ = dense_->EvictUnaskedFor(
        reserved_ + rows.size(), staged.heap_bytes(), StepsUnder(access_));
    return AddWhatFits(staged, kind, Claim::kSpare);
  }
  BatchBuffer repeated(layout);
  KeepMissedBefore(rows, repeated);
  if (repeated.size() == 0) return Filled::kNoRoom;
  StagedBatch admitted(layout, repeated.batch());
  if (!Fits(repeated.size(), admitted.heap_bytes(), Claim::kShare)) {
    dense_->EvictFor(reserved_ + repeated.size(), admitted.heap_bytes(),
                     safe_epoch_, StepsUnder(access_));
  }
  return AddWhatFits(admitted, kind, Claim::kShare);
}

void Cache::Expect(size_t rows) {
  const MutexLock lock(change_);
  if (evicts() || dense_ == nullptr || rows <= dense_->rows()) return;
  // With the room that growing would leave. A full index is slower, and would
  // be moved at the first new key.
  dense_->Expect(rows + rows / 2, StepsUnder(access_));
  Account();
}

void Cache::Shrink(uint64_t bytes) {
  const MutexLock lock(change_);
  if (dense_ == nullptr) return;
  const double part = static_cast<double>(bytes) / static_cast<double>(bytes_);
  dense_->BeginShrinking(part + 1.0 / 16);
  while (dense_ != nullptr && dense_->is_shrinking())
    TidyOnce(/*may_shrink=*/true);
}

}  // namespace stowtable::internal
