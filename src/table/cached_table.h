// A table of an open store: a cache over a column family.
//
// 1. A write reaches the family before the cache.
// 2. What is written stays cached, removals too, until it has been folded. So a
//    key that is not cached needs only the folded rows.
// 3. The row count is exact. So when the cache has that many rows it has them
//    all, and a key that is not cached is absent.
// 4. A row read from RocksDB is cached only if no fold has ended since the read
//    began, and the key is still not cached. By 2, nobody has then written it.
// 5. A lookup takes its RocksDB snapshot after it has let go of the cache, but
//    before any later write is folded. So its hits and misses see one state.
//
// Locks are taken in this order: writer mutexes by address, the TableSet's,
// cache locks by address, then any other.

#ifndef STOWTABLE_TABLE_CACHED_TABLE_H_
#define STOWTABLE_TABLE_CACHED_TABLE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/interrupt.h"
#include "engine/open_table.h"
#include "storage/journal.h"
#include "stowtable/stats.h"
#include "table/cache.h"
#include "write/expiry_pace.h"
#include "write/write_queue.h"
#include "write/written_keys.h"

namespace stowtable::internal {

// Thread-safe. Once the table is dropped or closed, calls give the reason.
class CachedTable {
 public:
  struct Version {
    StoredTablePtr stored;
    TableState state;
    uint64_t journal_cost = 0;  // of the records not yet folded
    int64_t journal_rows = 0;   // changes in them
  };

  // `key` is the table's name, or one made up if it is private.
  CachedTable(TableName key, StoredTablePtr stored, CacheBudget& budget);
  // Caches the unfolded journal. For a table that is not new, before other
  // calls.
  absl::Status Replay();

  const TableName& key() const { return key_; }
  Chores& chores() { return chores_; }
  ExpiryPace& pace() { return pace_; }
  Cache& cache() { return cache_; }

  absl::StatusOr<Version> Current() const;
  // Writers' lookups are left out of the statistics, and one that wants no
  // values caches nothing.
  enum class Asker { kReader, kWriter };
  absl::Status Find(const Column& keys, const Answers& answers, Asker asker);
  absl::StatusOr<TableSourcePtr> Source() const;
  absl::StatusOr<TableStats> Stats(absl::Time now) const;

  // Held from reading what a write depends on until it is applied, and to drop
  // or replace the table.
  std::timed_mutex& writer() { return writer_; }
  WriteQueue& queue() { return queue_; }

  // Adds the keys of later writes to `keys`, while it lives and until the next
  // call. Needs the writer mutex.
  void NoteWritesIn(const std::shared_ptr<WrittenKeys>& keys) {
    written_ = keys;
  }

  // A write, in the steps of a commit. All need the writer mutex.
  struct Prepared {
    StagedBatch staged;
    Cache::Reservation room;
    TableState state;
    uint64_t cost;
  };
  // `record` must outlive the result.
  absl::StatusOr<Prepared> Prepare(const Record& record);
  // These need the cache's WriteLock too, and cannot fail.
  void Apply(Prepared& write) noexcept;
  // What a table held, to be freed outside the locks.
  struct Content {
    Version version;
    std::unique_ptr<DenseTable> dense;
  };
  Content NewContent(StoredTablePtr stored) const;
  void Replace(Content& content) noexcept;
  Content End(absl::Status reason) noexcept;

  // Folds all that has been applied, and returns the cost that this frees. One
  // fold at a time.
  absl::StatusOr<uint64_t> FoldJournal();

  // Only tables that somebody has opened are warmed. True the first time.
  bool WantWarm() { return !wants_warm_.exchange(true); }
  // Caches the next rows, and says whether more are to come. From one thread.
  bool WarmSome();
  absl::Status WaitUntilWarm(absl::Duration timeout);

 private:
  // What rule 4 compares.
  struct ReadMark {
    StoredTablePtr stored;
    uint32_t safe_epoch = 0;
  };

  // These need a cache lock.
  bool Resident() const {
    return static_cast<int64_t>(cache_.dense().rows()) == version_.state.rows;
  }
  ReadMark Mark() const { return {version_.stored, cache_.safe_epoch()}; }

  absl::Status FindMisses(const Column& keys, const Answers& answers,
                          const std::vector<uint32_t>& misses,
                          const ReadMark& mark, const RocksSnapshot& snapshot,
                          Holding holding);
  Cache::Filled Fill(Cache::FillKind kind, const Batch& rows,
                     const ReadMark& mark);
  absl::StatusOr<bool> WarmFrom(const ReadMark& mark, int64_t rows);
  void EndWarming(const ReadMark& mark, absl::Status status);
  void SetWarmResult(std::optional<absl::Status> result);

  const TableName key_;
  std::timed_mutex writer_;
  std::weak_ptr<WrittenKeys> written_;  // under `writer_`
  WriteQueue queue_;
  Cache cache_;
  // Changed under the cache's WriteLock.
  Version version_;
  absl::Status ended_;
  uint64_t folds_ = 0;

  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  Chores chores_;
  ExpiryPace pace_;

  std::atomic<bool> wants_warm_ = false;
  // The warming thread's own.
  uint64_t warming_generation_ = 0;
  std::string warming_from_;
  absl::Time warming_retry_;
  mutable std::mutex warm_mutex_;
  std::condition_variable warm_changed_;
  std::optional<absl::Status> warm_result_;
};

using CachedTablePtr = std::shared_ptr<CachedTable>;

}  // namespace stowtable::internal

#endif  // STOWTABLE_TABLE_CACHED_TABLE_H_
