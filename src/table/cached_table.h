// src/table is one table of an open store: a cache over a column family. It
// answers lookups, takes writes that are already in RocksDB, and folds.
//
// Invariants:
// 1. A write reaches the family before the cache.
// 2. What is written stays cached, removals too, until it has been folded. So a
//    key that is not cached needs only the folded rows.
// 3. The row count is exact. So when the cache has that many rows it has them
//    all (it is resident), and a key that is not cached is absent.
// 4. A row read from RocksDB is cached only if no fold has ended since the read
//    began, and the key is still not cached. By 2, nobody has then written it.
// 5. A lookup takes the table's runs while it holds the cache, and runs never
//    change. So its hits and misses see one state.
//
// Any thread may read. The caller sees to it that only one writes at a time,
// and only one folds. Once the table is dropped or closed, calls give the
// reason.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/status.h"
#include "base/threads/latencies.h"
#include "base/threads/tally.h"
#include "storage/journal.h"
#include "stowtable/stats.h"
#include "table/cache.h"

namespace stowtable::internal {

class CachedTable {
 public:
  // The table after its latest write.
  struct Version {
    StoredTablePtr stored = {};
    TableState state = {};
    uint64_t journal_cost = 0;  // of the records not yet folded
    int64_t journal_rows = 0;   // changes in them
  };

  CachedTable(StoredTablePtr stored, CacheBudget& budget, Latencies& finds);
  // Caches the unfolded journal. For a table that is not new, before other
  // calls.
  Status Replay();

  Cache& cache() { return cache_; }
  StatusOr<Version> Current() const;

  // Writers' lookups are left out of the statistics. A lookup that wants no
  // values caches nothing.
  enum class Asker { kReader, kWriter };
  Status Find(const Column& keys, const Answers& answers, Asker asker);
  // See Cache::FindOne.
  Presence FindOne(std::string_view key, char* value) {
    return cache_.FindOne(
        key, value,
        [this]() ABSL_SHARED_LOCKS_REQUIRED(cache_) { return Resident(); });
  }
  // See Cache::FindWord.
  template <typename Width>
  [[gnu::always_inline]] Presence FindWord(uint64_t key, char* value,
                                           Width width, uint32_t reader) const {
    return cache_.FindWord(
        key, value, width, reader,
        [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return Resident(); });
  }
  // The table as it is now, read from RocksDB alone.
  StatusOr<TableSourcePtr> Source() const;
  StatusOr<TableStats> Stats() const;

  // A write has two steps, between which it goes to RocksDB. The first does all
  // that can fail, and the second runs within Cache::Change.
  struct PreparedWrite {
    StagedBatch staged;
    Cache::Reservation room;
    TableState state;
    uint64_t cost;
  };
  // The rows of `record` must outlive the result.
  PreparedWrite Prepare(const Record& record);
  void Apply(PreparedWrite& write) noexcept;

  // All that a table holds. Replacing or ending the table swaps it, within
  // Cache::Change, so that the old can be freed outside the locks.
  struct Content {
    Status ended = {};  // if it is not OK, the rest is empty
    Version version = {};
    Cache::Rows rows = {};
  };
  Content NewContent(StoredTablePtr stored) const;
  void Swap(Content& content) noexcept;

  // Folds all that has been applied, and returns the journal cost that it
  // frees. If there is anything to fold, it first calls `prepare`.
  StatusOr<uint64_t> FoldJournal(absl::FunctionRef<Status()> prepare = [] {
    return OkStatus();
  });

  // The table as it was just before a read of its folded rows began. Fill
  // compares this with the present, to tell whether those rows may be stale.
  struct ReadStart {
    StoredTablePtr stored = {};
    RunsPtr runs = {};
    uint32_t safe_epoch = 0;
    int64_t rows = 0;
    int64_t cached_rows = 0;
  };
  StatusOr<ReadStart> StartRead() const;
  Cache::Filled Fill(Cache::FillKind kind, const Batch& rows,
                     const ReadStart& start);
  // See Cache::Tidy.
  bool Tidy();

 private:
  void SampleFind(size_t keys, Latencies::Timer& timer) const;
  ReadStart Start() const ABSL_SHARED_LOCKS_REQUIRED(cache_);
  int64_t CachedRows() const ABSL_SHARED_LOCKS_REQUIRED(cache_) {
    return static_cast<int64_t>(cache_.dense().rows());
  }
  bool Resident() const ABSL_SHARED_LOCKS_REQUIRED(cache_) {
    return ended_.ok() && CachedRows() == version_.state.rows;
  }

  Cache cache_;
  Version version_ ABSL_GUARDED_BY(cache_);
  Status ended_ ABSL_GUARDED_BY(cache_);
  uint64_t folds_ ABSL_GUARDED_BY(cache_) = 0;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  Tally write_misses_;
  Latencies& finds_;
};

}  // namespace stowtable::internal
