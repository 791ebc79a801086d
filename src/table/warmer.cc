// The part of CachedTable that fills its cache after opening. It is filling
// misses, by the same rule, for every row in turn.

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/folded_rows.h"
#include "table/cached_table.h"

namespace stowtable::internal {

bool CachedTable::WarmSome() {
  if (!wants_warm_) return false;
  if (const std::lock_guard lock(warm_mutex_); warm_result_) {
    // Damage stays, but a failure to read or to allocate may pass.
    if (warm_result_->ok() || absl::IsDataLoss(*warm_result_) ||
        absl::Now() < warming_retry_) {
      return false;
    }
  }
  Cache::ReadLock lock = cache_.Read();
  if (!ended_.ok()) return false;
  const ReadMark mark = Mark();
  const int64_t rows = version_.state.rows;
  const bool resident = Resident();
  lock.unlock();

  const absl::StatusOr<bool> more =
      resident ? false : CatchAsStatus([&] { return WarmFrom(mark, rows); });
  if (more.ok() && *more) return true;
  warming_retry_ = absl::Now() + absl::Seconds(1);
  EndWarming(mark, more.status());
  return false;
}

absl::StatusOr<bool> CachedTable::WarmFrom(const ReadMark& mark, int64_t rows) {
  const uint64_t generation = mark.stored->family->generation();
  if (std::exchange(warming_generation_, generation) != generation) {
    warming_from_.clear();
    cache_.Expect(rows);
  }
  std::string next = warming_from_;
  BatchBuffer read(mark.stored->layout);
  RETURN_IF_ERROR(ReadFoldedRows(*mark.stored, {}, next, read));
  if (read.size() == 0) return false;
  const Cache::Filled filled =
      Fill(Cache::FillKind::kWarming, read.batch(), mark);
  if (filled == Cache::Filled::kDone) warming_from_ = std::move(next);
  return filled != Cache::Filled::kNoRoom;
}

void CachedTable::EndWarming(const ReadMark& mark, absl::Status status) {
  const auto is_current = [&] { return version_.stored == mark.stored; };
  const bool is_whole = status.ok() && !cache_.evicts();
  if (is_whole) cache_.DropRemovals([&] { return is_current() && Resident(); });
  const Cache::ReadLock lock = cache_.Read();
  if (!is_current()) return;
  if (is_whole && !Resident()) {
    status = DataLoss("found {} of its {} rows", cache_.dense().rows(),
                      version_.state.rows);
  }
  SetWarmResult(At(*mark.stored, status));
}

void CachedTable::SetWarmResult(std::optional<absl::Status> result) {
  const std::lock_guard lock(warm_mutex_);
  warm_result_ = std::move(result);
  warm_changed_.notify_all();
}

absl::Status CachedTable::WaitUntilWarm(absl::Duration timeout) {
  if (const Cache::ReadLock lock = cache_.Read(); !ended_.ok() || Resident()) {
    return ended_;
  }
  // Far enough, and safe from overflow in the clock's arithmetic.
  timeout = std::clamp(timeout, absl::ZeroDuration(), absl::Hours(24 * 3650));
  std::unique_lock lock(warm_mutex_);
  if (!warm_changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout),
                              [this] { return warm_result_.has_value(); })) {
    return absl::DeadlineExceededError("the table is still warming");
  }
  return *warm_result_;
}

}  // namespace stowtable::internal
