// One cached table under a budget, with a way to write to it.

#pragma once

#include <optional>

#include "absl/time/clock.h"
#include "storage/fixture.h"
#include "write/committer.h"

namespace stowtable::test {

using internal::CachedTable;

class CachedTableTest : public StorageTest {
 protected:
  // Its rows start out folded, and none is cached.
  void Make(const Words& rows, uint64_t budget = 1 << 20) {
    budget_.limit = budget;
    writer_.emplace(table_.emplace(NewTable("t", rows), budget_, finds_));
  }
  Status Write(const Words& changes) {
    return committer_.Write(*writer_, BatchOf(changes).batch(), {});
  }
  Words Find(const Words& asked) {
    return LookUp(asked, [this](const Column& keys, const Answers& answers) {
      return table_->Find(keys, answers, CachedTable::Asker::kReader);
    });
  }
  void EvictAllThatMayGo() { table_->cache().Shrink(table_->cache().bytes()); }
  int64_t CachedRows() const { return Must(table_->Stats()).resident_rows; }

  internal::CacheBudget budget_;
  Latencies finds_;
  std::optional<CachedTable> table_;
  std::optional<internal::TableWriter> writer_;
  internal::Gate gate_{*database_};
  internal::BackPressure back_pressure_{1 << 30};
  internal::Committer committer_{
      gate_,
      *database_,
      back_pressure_,
      {Durability::kProcessCrash, absl::Now, [] {}, [] {}}};
};

// The keys from `first` up to `end`, each with `value`.
inline Words Numbered(int first, int end, const std::string& value) {
  Words rows;
  for (; first < end; ++first) rows[std::to_string(first)] = value;
  return rows;
}

}  // namespace stowtable::test
