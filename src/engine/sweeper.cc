#include "engine/sweeper.h"

#include <algorithm>

namespace stowtable::internal {
namespace {

int64_t PartOf(int64_t rows, int64_t divisor) {
  return std::max(rows / divisor, ExpiryPace::kFewRows);
}

bool Expires(const StatusOr<CachedTable::Version>& version) {
  return version.ok() && HasExpiry(version->stored->options);
}

std::optional<TableName> ExpiresWith(
    const StatusOr<CachedTable::Version>& version) {
  if (!version.ok()) return std::nullopt;
  const TableOptions& options = version->stored->options;
  const auto owner = options.attributes.find(kExpiresWithAttribute);
  if (owner == options.attributes.end()) return std::nullopt;
  return TableName{options.container, owner->second};
}

}  // namespace

bool Sweeper::Step(const std::vector<OpenTablePtr>& tables) {
  std::map<TableName, std::vector<TableWriter*>> dependents;
  for (const OpenTablePtr& table : tables) {
    const auto version = table->cached.Current();
    if (Expires(version)) schedules_.try_emplace(table);
    if (const auto owner = ExpiresWith(version); owner && owner != table->key)
      dependents[*owner].push_back(&table->writer);
  }
  bool more = false;
  for (auto entry = schedules_.begin(); entry != schedules_.end();) {
    auto& [table, schedule] = *entry;
    if (const auto version = table->cached.Current(); Expires(version)) {
      more |= StepTable(*table, *version, dependents[table->key], schedule);
      ++entry;
      continue;
    }
    table->writer.pace.Reset(/*has_expiry=*/false);
    table->sweeps.NoteResult(OkStatus());
    entry = schedules_.erase(entry);
  }
  return more;
}

bool Sweeper::StepTable(OpenTable& table, const CachedTable::Version& version,
                        std::span<TableWriter* const> dependents,
                        Schedule& schedule) {
  ExpiryPace& pace = table.writer.pace;
  const StoredTable& stored = *version.stored;
  if (schedule.generation != stored.family->generation() ||
      schedule.time_to_live != stored.options.time_to_live) {
    schedule.generation = stored.family->generation();
    schedule.time_to_live = stored.options.time_to_live;
    schedule.sweep.reset();
    schedule.rest_until = absl::InfinitePast();
    // Lateness counts from now, until the sweep meets an older row.
    pace.first_expiry_micros = absl::ToUnixMicros(clock_());
  }
  if (!schedule.sweep) {
    if (!IsDue(table, schedule)) return false;
    schedule.started = clock_();
    schedule.added = pace.added;
    schedule.rows = version.state.rows;
    schedule.request = pace.requested;
    schedule.sweep.emplace(committer_, table.writer, clock_, version);
  }
  pace.wake_after = ExpiryPace::kNever;
  pace.hold_after = schedule.added + PartOf(schedule.rows, 8) +
                    schedule.sweep->rows_read() / 4;
  const StatusOr<bool> more =
      CatchAsStatus([&] { return schedule.sweep->Step(dependents); });
  pace.first_expiry_micros =
      std::min<int64_t>(pace.first_expiry_micros,
                        absl::ToUnixMicros(schedule.sweep->longest_expired()));
  if (!more.value_or(false)) {
    Finish(table, stored.options.time_to_live, more.status(), schedule);
  }
  return true;
}

bool Sweeper::IsDue(OpenTable& table, const Schedule& schedule) const {
  const ExpiryPace& pace = table.writer.pace;
  if (pace.requested > pace.served) return true;
  if (schedule.rest_until == absl::InfinitePast()) return true;
  if (!table.sweeps.IsRested()) return false;
  const absl::Time now = clock_();
  return absl::ToUnixMicros(now) >= pace.first_expiry_micros &&
         (pace.added > pace.wake_after || now >= schedule.rest_until);
}

void Sweeper::Finish(OpenTable& table, absl::Duration time_to_live,
                     const Status& status, Schedule& schedule) {
  ExpiryPace& pace = table.writer.pace;
  if (status.ok()) {
    pace.wake_after = schedule.added + PartOf(schedule.rows, 4);
    pace.hold_after = pace.wake_after + PartOf(schedule.rows, 8);
    // Where the writes leave a choice, reading gets a tenth of the time.
    const absl::Duration rest = 9 * schedule.sweep->reading_time();
    pace.first_expiry_micros =
        absl::ToUnixMicros(schedule.sweep->first_expiry());
    schedule.rest_until = schedule.started +
                          std::clamp(rest, time_to_live / 16, time_to_live / 2);
  } else {
    // Writers must not wait for sweeps that fail.
    pace.hold_after = ExpiryPace::kNever;
    schedule.rest_until = schedule.started;
    table.sweeps.RestAfter(schedule.sweep->reading_time());
  }
  schedule.sweep.reset();
  table.sweeps.NoteResult(UnlessDropped(status));
  pace.served = schedule.request;
}

Status SweepNow(OpenTable& table, Worker& thread, const Gate& gate) {
  if (!Expires(table.cached.Current())) return OkStatus();
  const uint64_t request = ++table.writer.pace.requested;
  thread.Wake();
  while (table.writer.pace.served < request &&
         Expires(table.cached.Current())) {
    RETURN_IF_ERROR(gate.Writable());
    CheckInterrupt();
    absl::SleepFor(absl::Microseconds(500));
  }
  return table.sweeps.result();
}

}  // namespace stowtable::internal
