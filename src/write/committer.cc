#include "write/committer.h"

#include <algorithm>
#include <array>
#include <list>

#include "absl/container/inlined_vector.h"
#include "absl/time/clock.h"
#include "base/checks.h"
#include "base/hash.h"

namespace stowtable::internal {
namespace {

template <typename T>
using FewOf = absl::InlinedVector<T, 2>;

// One table's part in a commit.
struct TableWrite {
  TableWrite(TableWriter& of, const CachedTable::Version& version)
      : writer(of), rows_before(version.state.rows), draft(of.table, version) {}

  TableWriter& writer;
  const int64_t rows_before;
  Draft draft;
  std::optional<Record> record;  // none if nothing changes
  std::optional<CachedTable::PreparedWrite> prepared;
};

void TellSweep(TableWriter& writer, const Batch& changes) {
  writer.mutex.AssertHeld();
  const std::shared_ptr<WrittenKeys> written = writer.written.lock();
  for (size_t i = 0; written != nullptr && i < changes.size(); ++i)
    written->Add(changes[i].key);
}

}  // namespace

Status Committer::Write(TableWriter& writer, const Batch& changes,
                        const WriteOptions& options) {
  Latencies::Timer timer(latency_);
  timer.Start();
  const std::array writers = {&writer};
  RETURN_IF_ERROR(
      Admit(writers, {changes.bytes(), changes.size(), !changes.keys.empty()},
            options));
  const auto commit = [&](WriteQueue::Group group) {
    Durability durability = Durability::kProcessCrash;
    for (const WriteQueue::Write* write : group) {
      if (write->durability == Durability::kPowerLoss)
        durability = Durability::kPowerLoss;
    }
    const auto edit = [group](std::span<Draft* const> drafts) {
      for (const auto* write : group) drafts[0]->Borrow(write->changes);
      return OkStatus();
    };
    const auto lock = LockInterruptibly(writer.mutex);
    return CommitLocked(writers, edit, durability);
  };
  return writer.queue.Run({changes, DurabilityOf(options)}, commit);
}

Status Committer::Commit(Writers writers, const Size& size,
                         const WriteOptions& options, Edit edit) {
  Latencies::Timer timer(latency_);
  timer.Start();
  RETURN_IF_ERROR(Admit(writers, size, options));
  FewOf<std::unique_lock<Mutex>> locks;
  for (TableWriter* writer : writers)
    locks.push_back(LockInterruptibly(writer->mutex));
  return CommitLocked(writers, edit, options.durability);
}

Status Committer::CommitNothing(const WriteOptions& options) {
  if (DurabilityOf(options) == Durability::kProcessCrash ||
      !has_unsynced_writes_ || database_.is_synced()) {
    return OkStatus();
  }
  return database_.Sync();
}

Status Committer::CommitOne(TableWriter& writer, const Size& size,
                            const WriteOptions& options,
                            absl::FunctionRef<Status(Draft&)> edit) {
  return Commit(
      std::array{&writer}, size, options,
      [edit](std::span<Draft* const> drafts) { return edit(*drafts[0]); });
}

Status Committer::Admit(Writers writers, const Size& size,
                        const WriteOptions& options) {
  RETURN_IF_ERROR(gate_.Writable());
  for (const TableWriter* writer : writers) {
    if (size.may_add_rows)
      RETURN_IF_ERROR(WaitForExpiry(writer->pace, options.deadline));
  }
  const auto poll = [this] {
    settings_.wake_background();
    CheckInterrupt(Holding::kNothing);
    return gate_.Writable();
  };
  // After one huge write, a small one must not wait for an empty journal.
  const uint64_t guess =
      std::min(size.guessed_cost, back_pressure_.bound() / 16);
  return back_pressure_.Admit(JournalCost(size.bytes, size.rows) + guess,
                              options.deadline, poll);
}

Status Committer::WaitForExpiry(const ExpiryPace& pace, absl::Time deadline) {
  const auto is_past = [&](const std::atomic<int64_t>& mark) {
    return pace.added > mark && NowMicros() >= pace.first_expiry_micros;
  };
  if (is_past(pace.wake_after)) settings_.wake_sweeper();
  if (!is_past(pace.hold_after)) return OkStatus();
  const absl::Cleanup note = [this, start = absl::Now()] {
    back_pressure_.NoteStall(absl::Now() - start);
  };
  while (is_past(pace.hold_after)) {
    settings_.wake_sweeper();
    RETURN_IF_ERROR(gate_.Writable());
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(
          "expiry stayed behind the writes until the deadline; nothing was "
          "written");
    }
    CheckInterrupt(Holding::kNothing);
    absl::SleepFor(absl::Milliseconds(1));
  }
  return OkStatus();
}

Status Committer::CommitLocked(Writers writers, Edit edit,
                               std::optional<Durability> durability) {
  STOWTABLE_ASSERT(std::ranges::is_sorted(writers));
  // Again under the mutexes, which is what lets Close wait for writers.
  RETURN_IF_ERROR(gate_.Writable());
  std::list<TableWrite> writes;
  FewOf<Draft*> drafts;
  for (TableWriter* writer : writers) {
    ASSIGN_OR_RETURN(const auto version, writer->table.Current());
    drafts.push_back(&writes.emplace_back(*writer, version).draft);
  }
  RETURN_IF_ERROR(edit(drafts));

  const int64_t now = NowMicros();
  const uint64_t commit = writes.size() > 1 ? RandomId() : 0;
  FewOf<Append> appends;
  FewOf<Cache*> caches;
  uint64_t cost = 0;
  bool sync = false;
  const WriteOptions options{.durability = durability};
  for (TableWrite& write : writes) {
    ASSIGN_OR_RETURN(write.record, write.draft.ToRecord(now, commit));
    if (!write.record) continue;
    TellSweep(write.writer, write.record->batch);
    cost +=
        write.prepared.emplace(write.writer.table.Prepare(*write.record)).cost;
    const StoredTable& stored = write.draft.stored();
    appends.push_back({stored.family.get(), &*write.record});
    caches.push_back(&write.writer.table.cache());
    if (stored.options.is_private) continue;
    sync |= DurabilityOf(options) == Durability::kPowerLoss ||
            write.draft.requires_sync();
    if (!sync && !has_unsynced_writes_) has_unsynced_writes_ = true;
  }
  if (appends.empty()) return CommitNothing(options);

  RETURN_IF_ERROR(AppendRecords(database_, appends, sync));
  ReachSpot(Spot::kCommitWasLogged);
  back_pressure_.Add(cost);
  Cache::ChangeTogether(caches, [&writes] {
    for (TableWrite& write : writes) {
      if (!write.prepared) continue;
      write.writer.table.Apply(*write.prepared);
      write.writer.last_cost = write.prepared->cost;
      write.writer.pace.added +=
          std::max<int64_t>(write.prepared->state.rows - write.rows_before, 0);
    }
  });
  changed_bytes_ += cost;
  settings_.wake_background();
  return OkStatus();
}

}  // namespace stowtable::internal
