#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "schema/definition.h"
#include "storage/runs/run.h"

namespace stowtable {

// The keys that journal records (since, last] changed.
struct ChangeList {
  uint64_t since = 0;
  uint64_t last = 0;
  uint64_t weight = 0;  // keys and records, which is what the cap counts
  uint64_t chunks = 0;
};

// Says which runs a table has, and how much of the journal they hold. It is
// ingested with them or after them, so it never names one that is not there.
struct Seal {
  // If its number is 0, the rest is stale or unset: see StoredTable::initial.
  TableState state = {};
  // Oldest first, without gaps, and ending at `state`.
  std::vector<ChangeList> change_lists = {};
  RunsPtr runs = std::make_shared<Runs>();
};

std::string EncodeSeal(const Seal& seal);

// Reads the stored seal, once for each table that is opened. DATA_LOSS if the
// journal was trimmed past it, which shows that an ingestion was lost.
StatusOr<Seal> ReadSeal(const SegmentHomePtr& home, const TableState& initial);

// The ids of the segments that the stored seal names.
StatusOr<std::set<uint64_t>> SealedSegments(const Family& family);

}  // namespace stowtable
