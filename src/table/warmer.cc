#include "table/warmer.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "rows/merge.h"

namespace stowtable::internal {

// These bound how long one fill holds the table's lock.
constexpr size_t kBytesPerFill = size_t{256} << 10;
constexpr size_t kRowsPerFill = 16384;
// Each step finds its place anew, so that nothing keeps the runs in between.
constexpr int kFillsPerStep = 32;

bool Warmer::Step() {
  if (!wanted_) return false;
  const auto start = table_.StartRead();
  if (!start.ok()) return false;
  const uint64_t generation = start->stored->family->generation();
  const bool is_new = std::exchange(generation_, generation) != generation;
  if (is_new) {
    from_.clear();
    rest_until_ = absl::InfinitePast();
  }
  if (absl::Now() < rest_until_) return false;
  const StatusOr<bool> more = CatchAsStatus([&] {
    if (is_new) table_.cache().Expect(start->rows);
    return ReadSome(*start);
  });
  if (more.value_or(false)) return true;

  const Status result = At(*start->stored, more.status());
  // Damage stays, but a failure to read or to allocate may pass.
  rest_until_ = result.ok() || absl::IsDataLoss(result)
                    ? absl::InfiniteFuture()
                    : absl::Now() + absl::Seconds(1);
  const MutexLock lock(mutex_);
  result_generation_ = generation;
  result_ = result;
  ended_.NotifyAll();
  return false;
}

StatusOr<bool> Warmer::ReadSome(const CachedTable::ReadStart& start) {
  const Layout& layout = start.stored->layout;
  const BatchSourcePtr source =
      start.cached_rows == start.rows
          ? NoRows()
          : WithoutRemovals(MergeLayers(layout, ScanEach(*start.runs, from_)));
  BatchBuffer rows(layout);
  for (int fills = 1;; ++fills) {
    for (rows.Clear();
         rows.bytes() < kBytesPerFill && rows.size() < kRowsPerFill;) {
      ASSIGN_OR_RETURN(const Batch batch, source->Next());
      if (batch.size() == 0) break;
      rows.Add(batch);
    }
    if (rows.size() == 0) break;
    const Cache::Filled filled =
        table_.Fill(Cache::FillKind::kWarming, rows.batch(), start);
    if (filled != Cache::Filled::kDone) return filled == Cache::Filled::kStale;
    // The smallest key that is greater.
    from_.assign(LastKey(rows.batch())).push_back('\0');
    if (fills == kFillsPerStep) return true;
  }
  // Without a budget, the cache must now hold every row.
  const auto now = table_.StartRead();
  const bool is_same = now.ok() && now->stored == start.stored;
  if (!is_same || table_.cache().evicts() || now->cached_rows == now->rows)
    return false;
  return DataLoss("found {} of its {} rows", now->cached_rows, now->rows);
}

Status Warmer::Wait(absl::Duration timeout) const {
  // It looks again now and then, as the table may be dropped or replaced.
  for (const absl::Time deadline = absl::Now() + timeout;;) {
    ASSIGN_OR_RETURN(auto now, table_.StartRead());
    if (now.cached_rows == now.rows) return OkStatus();
    // Let go of, so that waiting does not keep a dropped table on the disk.
    const uint64_t generation =
        std::exchange(now, {}).stored->family->generation();
    const MutexLock lock(mutex_);
    if (result_generation_ == generation) return result_;
    const absl::Duration left = deadline - absl::Now();
    if (left <= absl::ZeroDuration())
      return absl::DeadlineExceededError("the table is still warming");
    ended_.WaitFor(mutex_, std::min(left, kInterruptibleWait));
  }
}

}  // namespace stowtable::internal
