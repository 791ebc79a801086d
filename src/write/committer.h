// src/write is the one write path. Every write is a commit of one or more
// drafts (draft.h), which goes to RocksDB as one and then to the caches as one.
//
// Invariants:
// 1. A table's writer mutex is held from reading what a write depends on until
//    the write has been applied, and to drop or replace the table.
// 2. All that can fail, short of the disk, is done before RocksDB is written,
//    and nothing after it can. So no write is half applied.
// 3. A writer that must wait for folds or for expiry does so first, holding no
//    lock, and so holds nobody up.
//
// Any thread may commit, unless it is inside a callback of the same store.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "write/back_pressure.h"
#include "write/draft.h"
#include "write/expiry_pace.h"
#include "write/gate.h"
#include "write/write_queue.h"

namespace stowtable::internal {

using StoreClock = std::function<absl::Time()>;

// What the writers of one table share.
struct TableWriter {
  explicit TableWriter(CachedTable& cached) : table(cached) {}

  CachedTable& table;
  Mutex mutex{LockRank::kWriter};
  WriteQueue queue;
  ExpiryPace pace;
  // The journal cost of the latest write, which stands in for that of the next
  // if it is not known beforehand.
  std::atomic<uint64_t> last_cost = 0;
  // While a sweep keeps it alive, the keys of all writes are added to this.
  std::weak_ptr<WrittenKeys> written ABSL_GUARDED_BY(mutex);
};

class Committer {
 public:
  struct Settings {
    Durability durability;
    StoreClock clock;
    // The first wakes whichever threads the journal and the caches call for.
    std::function<void()> wake_background;
    std::function<void()> wake_sweeper;
  };
  // As much of a write as is known before it is admitted.
  struct Size {
    size_t bytes = 0;
    size_t rows = 0;
    bool may_add_rows = true;
    uint64_t guessed_cost = 0;  // of the rest
  };
  // Distinct, and in order of address.
  using Writers = std::span<TableWriter* const>;
  // Gets a draft for each writer, in their order.
  using Edit = absl::FunctionRef<Status(std::span<Draft* const>)>;

  Committer(const Gate& gate, Database& database, BackPressure& back_pressure,
            Settings settings)
      : gate_(gate),
        database_(database),
        back_pressure_(back_pressure),
        settings_(std::move(settings)) {}

  // A plain insert or removal. Those that queue for a table share one commit.
  Status Write(TableWriter& writer, const Batch& changes,
               const WriteOptions& options);
  // Admit, and then CommitLocked with the writer mutexes held.
  Status Commit(Writers writers, const Size& size, const WriteOptions& options,
                Edit edit);
  Status CommitOne(TableWriter& writer, const Size& size,
                   const WriteOptions& options,
                   absl::FunctionRef<Status(Draft&)> edit);

  // Waits for expiry to keep up, and for room in the journal.
  Status Admit(Writers writers, const Size& size, const WriteOptions& options);
  Status CommitLocked(Writers writers, Edit edit,
                      std::optional<Durability> durability = {});
  // For a write that finds nothing to change. What it found may be the work of
  // a write that was less durable.
  Status CommitNothing(const WriteOptions& options);

  // The journal cost of all that has been committed.
  uint64_t changed_bytes() const { return changed_bytes_; }
  const Latencies& latency() const { return latency_; }

 private:
  Status WaitForExpiry(const ExpiryPace& pace, absl::Time deadline);
  Durability DurabilityOf(const WriteOptions& options) const {
    return options.durability.value_or(settings_.durability);
  }
  int64_t NowMicros() const { return absl::ToUnixMicros(settings_.clock()); }

  const Gate& gate_;
  Database& database_;
  BackPressure& back_pressure_;
  const Settings settings_;
  std::atomic<uint64_t> changed_bytes_ = 0;
  std::atomic<bool> has_unsynced_writes_ = false;  // or has ever had
  Latencies latency_;
};

}  // namespace stowtable::internal
