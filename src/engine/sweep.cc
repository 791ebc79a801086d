#include "engine/sweep.h"

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "write/committer.h"

namespace stowtable::internal {
namespace {

constexpr size_t kSweepBatchBytes = size_t{64} << 10;
// A long transaction on one table must not hold up the sweeps of the others.
constexpr std::chrono::milliseconds kSweepLockWait(20);

}  // namespace

Sweep::Sweep(Context& context, CachedTable& table,
             const CachedTable::Version& version)
    : context_(context),
      table_(table),
      time_to_live_(version.stored->options.time_to_live),
      oldest_(context.clock()),
      generation_(version.stored->family->generation()),
      written_(std::make_shared<WrittenKeys>(version.state.rows)),
      expired_(version.stored->layout.key_width) {}

absl::StatusOr<bool> Sweep::Step() {
  if (has_read_all_ || expired_.bytes() >= kSweepBatchBytes) {
    RETURN_IF_ERROR(RemoveExpired());
  } else {
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(rows_ == nullptr ? Begin() : ReadSome());
    reading_time_ += absl::Now() - start;
  }
  return !has_read_all_ || expired_.size() > 0;
}

// Each write is then either in the view or in `written_`.
absl::Status Sweep::Begin() {
  auto writer = TryLockFor(table_.writer(), kSweepLockWait);
  if (!writer.owns_lock()) return absl::OkStatus();
  table_.NoteWritesIn(written_);
  writer.unlock();
  ASSIGN_OR_RETURN(const auto source, table_.Source());
  ASSIGN_OR_RETURN(rows_, source->Scan());
  return absl::OkStatus();
}

absl::Status Sweep::ReadSome() {
  // Taken anew at each step, as rows go on expiring during a long sweep.
  const absl::Time cutoff = context_.clock() - time_to_live_;
  RETURN_IF_ERROR(batch_.Refill(*rows_));
  has_read_all_ = batch_.done();
  if (has_read_all_) rows_.reset();
  for (; !batch_.done() && expired_.bytes() < kSweepBatchBytes;
       batch_.Advance()) {
    const Row row = batch_.row();
    ++rows_read_;
    const absl::Time written = absl::FromUnixMicros(row.stamp);
    if (written <= cutoff) {
      expired_.Add(row.key);
      oldest_expired_ = std::min(oldest_expired_, written);
    } else {
      oldest_ = std::min(oldest_, written);
    }
  }
  return absl::OkStatus();
}

absl::Status Sweep::RemoveExpired() {
  RETURN_IF_ERROR(Admit(context_, {}, expired_.bytes(), expired_.size(), {}));
  const auto writer = TryLockFor(table_.writer(), kSweepLockWait);
  if (!writer.owns_lock()) return absl::OkStatus();
  CachedTable* const only = &table_;
  RETURN_IF_ERROR(CommitLocked(context_, {&only, 1}, [this](Drafts drafts) {
    return RemoveIfStillExpired(*drafts[0]);
  }));
  expired_.Clear();
  return absl::OkStatus();
}

// Writers have not been held off since the scan. But looking each key up again
// would cost more than all the rest, so only those that they may have written
// are.
absl::Status Sweep::RemoveIfStillExpired(Draft& draft) const {
  const StoredTable& stored = draft.stored();
  // The rows that have replaced these get a sweep of their own.
  if (stored.family->generation() != generation_) return absl::OkStatus();
  ColumnBuffer certain(stored.layout.key_width);
  ColumnBuffer doubtful(stored.layout.key_width);
  for (size_t i = 0; i < expired_.size(); ++i) {
    const std::string_view key = expired_.column()[i];
    (written_->MayHold(key) ? doubtful : certain).Add(key);
  }
  std::vector<uint8_t> found(doubtful.size());
  std::vector<int64_t> times(doubtful.size());
  RETURN_IF_ERROR(draft.Find(doubtful.column(),
                             {.found = found.data(), .stamps = times.data()}));
  const absl::Time cutoff = context_.clock() - time_to_live_;
  for (size_t i = 0; i < doubtful.size(); ++i) {
    if (found[i] != 0 && absl::FromUnixMicros(times[i]) <= cutoff) {
      certain.Add(doubtful.column()[i]);
    }
  }
  draft.RemovePresent(certain.column());
  return absl::OkStatus();
}

}  // namespace stowtable::internal
