#include "engine/auto_snapshots.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "snapshot/folder.h"
#include "snapshot/series.h"
#include "snapshot/snapshot_writer.h"
#include "view/view_state.h"

namespace stowtable::internal {
namespace {

// About a second, doubling to about five minutes.
constexpr int kFirstBackoffTicks = 10;
constexpr int kMaxBackoffTicks = 3000;

bool AnyWrittenBefore(const TableSources& tables, absl::Time time) {
  return std::any_of(tables.begin(), tables.end(), [time](const auto& table) {
    const int64_t written = table->state().written_micros;
    return written != kNeverWritten && written < absl::ToUnixMicros(time);
  });
}

}  // namespace

AutoSnapshots::AutoSnapshots(AutoSnapshotOptions options,
                             std::function<absl::Time()> clock, Events* events)
    : options_(std::move(options)),
      clock_(clock ? std::move(clock) : absl::Now),
      events_(events) {
  LookAtFolder();
  const bool has_snapshot = last_snapshot_time() != absl::InfinitePast();
  matched_time_ = has_snapshot ? last_snapshot_time() : clock_();
  first_look_ = !has_snapshot && options_.interval != absl::InfiniteDuration();
}

absl::Time AutoSnapshots::last_snapshot_time() const {
  const MutexLock lock(mutex_);
  return std::max(newest_in_folder_, newest_manual_);
}

void AutoSnapshots::NoteManual(absl::Time time) {
  const MutexLock lock(mutex_);
  newest_manual_ = std::max(newest_manual_, time);
}

void AutoSnapshots::LookAtFolder() {
  RemoveAbandonedFiles(options_.folder);
  const auto newest = snapshot::OpenNewest(options_.folder);
  const MutexLock lock(mutex_);
  newest_in_folder_ =
      newest.ok() ? newest->last().info.time : absl::InfinitePast();
}

Status AutoSnapshots::Tick(uint64_t changed_bytes,
                           absl::FunctionRef<StatusOr<View>()> get_view,
                           const Progress& progress) {
  if (ticks_to_wait_ > 0) {
    --ticks_to_wait_;
    return outcome_;
  }
  bool is_due = options_.changed_bytes > 0 &&
                changed_bytes - matched_bytes_ >= options_.changed_bytes;
  if (options_.interval != absl::InfiniteDuration()) {
    const absl::Time now = clock_();
    // A clock that steps back delays the next snapshot by one interval at most.
    matched_time_ = std::min(matched_time_, now);
    is_due = is_due || now - matched_time_ >= options_.interval;
  }
  if (!is_due && !first_look_) return outcome_;

  outcome_ = CatchAsStatus(
      [&] { return Attempt(changed_bytes, is_due, get_view, progress); });
  backoff_ticks_ = outcome_.ok()
                       ? 0
                       : std::clamp(2 * backoff_ticks_, kFirstBackoffTicks,
                                    kMaxBackoffTicks);
  ticks_to_wait_ = backoff_ticks_;
  return outcome_;
}

Status AutoSnapshots::Attempt(uint64_t changed_bytes, bool is_due,
                              absl::FunctionRef<StatusOr<View>()> get_view,
                              const Progress& progress) {
  const absl::Time now = clock_();
  {
    ASSIGN_OR_RETURN(const View view, get_view());
    // Rows from an earlier run that no snapshot holds do not wait, or a process
    // that never lasts a whole interval would never get one.
    if (is_due || AnyWrittenBefore(ContentOf(view)->tables, matched_time_)) {
      RETURN_IF_ERROR(WriteIfChanged(view, progress));
      matched_time_ = now;
      matched_bytes_ = changed_bytes;
      is_due = true;
    }
    first_look_ = false;
  }
  if (!is_due || !trim_due_) return OkStatus();
  ASSIGN_OR_RETURN(const auto series, snapshot::Series::List(options_.folder));
  Status trimmed = series.Trim(std::max(options_.chains_kept, 1), progress);
  // Damage stays until a newer chain outlives it, so looking again sooner would
  // only cost reads. It may be in the current chain, though.
  trim_due_ = !trimmed.ok() && !absl::IsDataLoss(trimmed);
  if (!trimmed.ok()) trusted_id_.clear();
  return trimmed;
}

Status AutoSnapshots::WriteIfChanged(const View& view,
                                     const Progress& progress) {
  const auto content = ContentOf(view);
  RETURN_IF_ERROR(MakeDirectory(options_.folder));
  LookAtFolder();
  ASSIGN_OR_RETURN(const auto series, snapshot::Series::List(options_.folder));
  if (series.empty() && content->tables.empty()) return OkStatus();

  ASSIGN_OR_RETURN(const auto last,
                   series.OpenSoundLast(trusted_id_, progress));
  if (last) {
    trusted_id_ = last->last().info.id;
    if (snapshot::Parent::Of(last->last()).Matches(content->tables))
      return OkStatus();
  }
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const SnapshotInfo info,
                   series.Add(content->tables, last, options_.deltas_per_chain,
                              {.time = content->time,
                               .whole_store = true,
                               .store_id = content->store_id,
                               .progress = progress}));
  trusted_id_ = info.id;
  trim_due_ = trim_due_ || info.parent_id.empty();
  if (events_ != nullptr) events_->NoteSnapshot(info, absl::Now() - start);
  const MutexLock lock(mutex_);
  newest_in_folder_ = info.time;
  return OkStatus();
}

}  // namespace stowtable::internal
