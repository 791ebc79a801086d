// Decides when to give back the disk space of trimmed journals and stale rows.

#pragma once

#include <atomic>

#include "engine/open_table.h"

namespace stowtable::internal {

// Compacts what is overdue, or anything at all if the table is idle. While
// users are `compacting_now`, it leaves the rows to them.
void CompactIfDue(OpenTable& table, const std::atomic<int>& compacting_now);

// Both end with CANCELLED soon after `*stop` is set.
Status CompactNow(OpenTable& table, unsigned threads, std::atomic<bool>* stop);
Status ClearTrimmedJournal(OpenTable& table, std::atomic<bool>* stop = nullptr);

}  // namespace stowtable::internal
