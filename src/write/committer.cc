#include "write/committer.h"

#include <list>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/time/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/status.h"

namespace stowtable::internal {
namespace {

template <typename T>
using FewOf = absl::InlinedVector<T, 2>;

struct TableWrite {
  CachedTable& table;
  Record record;
  std::optional<CachedTable::Prepared> prepared = {};
};

absl::Status WriteDrafts(Context& context, Drafts drafts) {
  // Everything that can fail, short of the disk, comes first.
  const int64_t now = context.NowMicros();
  const uint64_t commit = drafts.size() > 1 ? RandomId() : 0;
  std::list<TableWrite> writes;
  FewOf<Append> appends;
  uint64_t cost = 0;
  bool sync = false;
  for (const Draft* draft : drafts) {
    ASSIGN_OR_RETURN(std::optional<Record> record, draft->Seal(now, commit));
    if (!record) continue;
    writes.push_back({draft->table(), *std::move(record)});
    TableWrite& write = writes.back();
    ASSIGN_OR_RETURN(CachedTable::Prepared prepared,
                     write.table.Prepare(write.record));
    cost += write.prepared.emplace(std::move(prepared)).cost;
    appends.push_back({draft->stored().family.get(), &write.record});
    sync |= !draft->stored().options.is_private &&
            (context.durability == Durability::kPowerLoss ||
             draft->requires_sync());
  }
  if (writes.empty()) return absl::OkStatus();
  FewOf<Cache*> caches;
  for (TableWrite& write : writes) caches.push_back(&write.table.cache());
  FewOf<Cache::WriteLock> locks(caches.size());

  RETURN_IF_ERROR(AppendRecords(*context.database, appends, sync));

  context.back_pressure.Add(cost);
  Cache::WriteAll(caches, locks);
  for (TableWrite& write : writes) write.table.Apply(*write.prepared);
  locks.clear();
  context.changed_bytes += cost;
  if (context.back_pressure.FoldIsDue()) context.folder.Wake();
  if (context.budget.exceeded()) context.cacher.Wake();
  return absl::OkStatus();
}

absl::Status WaitForExpiry(Context& context, const ExpiryPace& pace,
                           absl::Time deadline) {
  const auto is_past = [&](const std::atomic<int64_t>& mark) {
    return pace.added > mark && context.NowMicros() >= pace.first_expiry_micros;
  };
  if (is_past(pace.wake_after)) context.sweeper.Wake();
  if (!is_past(pace.hold_after)) return absl::OkStatus();
  const absl::Cleanup note = [&context, start = absl::Now()] {
    context.back_pressure.NoteStall(absl::Now() - start);
  };
  while (is_past(pace.hold_after)) {
    context.sweeper.Wake();
    RETURN_IF_ERROR(context.Writable());
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(
          "expiry stayed behind the writes until the deadline; nothing was "
          "written");
    }
    CheckInterrupt(Holding::kNothing);
    absl::SleepFor(absl::Milliseconds(1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Admit(Context& context, std::span<CachedTable* const> growing,
                   size_t bytes, size_t rows, const WriteOptions& options) {
  RETURN_IF_ERROR(context.Writable());
  for (CachedTable* table : growing) {
    RETURN_IF_ERROR(WaitForExpiry(context, table->pace(), options.deadline));
  }
  return context.back_pressure.Admit(JournalCost(bytes, rows), options.deadline,
                                     [&] {
                                       context.folder.Wake();
                                       CheckInterrupt(Holding::kNothing);
                                       return context.Writable();
                                     });
}

absl::Status CommitTables(Context& context,
                          std::span<CachedTable* const> tables,
                          absl::FunctionRef<absl::Status(Drafts)> edit) {
  FewOf<std::unique_lock<std::timed_mutex>> writers;
  for (CachedTable* table : tables)
    writers.push_back(LockInterruptibly(table->writer()));
  return CommitLocked(context, tables, edit);
}

absl::Status CommitLocked(Context& context,
                          std::span<CachedTable* const> tables,
                          absl::FunctionRef<absl::Status(Drafts)> edit) {
  // Again under the mutexes, which is what lets Close wait for writers.
  RETURN_IF_ERROR(context.Writable());
  std::list<Draft> owned;
  FewOf<Draft*> drafts;
  for (CachedTable* table : tables) {
    ASSIGN_OR_RETURN(CachedTable::Version version, table->Current());
    drafts.push_back(&owned.emplace_back(*table, std::move(version)));
  }
  RETURN_IF_ERROR(edit(drafts));
  return WriteDrafts(context, drafts);
}

}  // namespace stowtable::internal
