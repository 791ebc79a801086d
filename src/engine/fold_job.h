// Decides which journal to fold next, and folds it. Thread-safe.

#pragma once

#include <atomic>

#include "engine/compactor.h"
#include "engine/table_set.h"

namespace stowtable::internal {

class FoldJob {
 public:
  FoldJob(TableSet& tables, Database& database, BackPressure& back_pressure,
          Compactor& compactor, Events& events)
      : tables_(tables),
        database_(database),
        back_pressure_(back_pressure),
        compactor_(compactor),
        events_(events) {}

  // The table with the longest journal of those that are due, or null.
  OpenTablePtr NextDue();
  // Whether a table that is not being written to should be folded.
  bool IsWorthFolding(const OpenTable& table,
                      const CachedTable::Version& version) const;
  // Also records the result, for Stats and for writers that wait.
  Status Fold(OpenTable& table);
  // For when the caches are over the budget and hold only unfolded rows.
  void MakeOneDue() { is_wanted_ = true; }

 private:
  TableSet& tables_;
  Database& database_;
  BackPressure& back_pressure_;
  Compactor& compactor_;
  Events& events_;
  // One fold at a time bounds the memory that folds take.
  Mutex mutex_{LockRank::kFold};
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace stowtable::internal
