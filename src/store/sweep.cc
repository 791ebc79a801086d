#include "store/sweep.h"

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "store/commit.h"

namespace stowtable::internal {
namespace {

constexpr size_t kSweepBatchBytes = size_t{64} << 10;
constexpr size_t kSweepStepBytes = size_t{1} << 20;
// A long transaction on one table must not hold up the sweeps of the others.
constexpr std::chrono::milliseconds kSweepLockWait(20);

// Writers have not been held off since the scan, so each time is read again.
absl::Status RemoveIfStillExpired(Draft& draft, const Column& keys,
                                  absl::Time now) {
  // A replacement may have changed it.
  const absl::Time cutoff = now - draft.stored().options.time_to_live;
  std::vector<uint8_t> found(keys.size());
  std::vector<int64_t> times(keys.size());
  RETURN_IF_ERROR(
      draft.Find(keys, {.found = found.data(), .times = times.data()}));
  ColumnBuffer expired(keys.width());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (found[i] != 0 && absl::FromUnixMicros(times[i]) <= cutoff) {
      expired.Add(keys[i]);
    }
  }
  draft.RemovePresent(expired.column());
  return absl::OkStatus();
}

}  // namespace

Sweep::Sweep(Context& context, LiveTable& table, const StoredTable& stored)
    : context_(context),
      table_(table),
      time_to_live_(stored.options.time_to_live),
      oldest_(context.clock()),
      expired_(stored.layout.key_width) {}

absl::StatusOr<bool> Sweep::Step() {
  if (!has_read_all_ && expired_.bytes() < kSweepBatchBytes) {
    const absl::Time start = absl::Now();
    RETURN_IF_ERROR(ReadSome());
    reading_time_ += absl::Now() - start;
  } else {
    RETURN_IF_ERROR(RemoveExpired());
  }
  return !has_read_all_ || expired_.size() > 0;
}

absl::Status Sweep::ReadSome() {
  if (rows_ == nullptr) {
    ASSIGN_OR_RETURN(const auto source, table_.Source());
    ASSIGN_OR_RETURN(rows_, source->Scan());
  }
  // Taken anew at each step, as rows go on expiring during a long sweep.
  const absl::Time cutoff = context_.clock() - time_to_live_;
  for (size_t bytes = 0;
       bytes < kSweepStepBytes && expired_.bytes() < kSweepBatchBytes;) {
    ASSIGN_OR_RETURN(const Row* row, rows_->Next());
    if (row == nullptr) {
      has_read_all_ = true;
      rows_.reset();
      break;
    }
    ++rows_read_;
    bytes += sizeof(Row) + row->key.size() + row->value.size();
    const absl::Time written = absl::FromUnixMicros(row->time);
    if (written <= cutoff) {
      expired_.Add(row->key);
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
  LiveTable* const only = &table_;
  RETURN_IF_ERROR(CommitLocked(context_, {&only, 1}, [this](Drafts drafts) {
    return RemoveIfStillExpired(*drafts[0], expired_.column(),
                                context_.clock());
  }));
  expired_.Clear();
  return absl::OkStatus();
}

}  // namespace stowtable::internal
