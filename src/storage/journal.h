// A table's recent batches, one RocksDB record each. RocksDB's cost is per key,
// so this is what makes a durable batch cheap.
//
// Records are numbered without gaps and each one's hash covers the one before,
// so a record that the WAL has lost or changed shows when the journal is read.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/arena.h"
#include "base/status.h"
#include "rows/sorted_rows.h"
#include "storage/catalog.h"

namespace stowtable {

// Starts each record. An encoded batch follows.
struct RecordHeader {
  TableState state;  // after the batch
  // The same in all the records of a commit to several tables; else 0.
  uint64_t commit = 0;
};
static_assert(sizeof(RecordHeader) == 56);

struct Record {
  RecordHeader header;
  // In a record that was read, this points into `encoded`. In one that is to be
  // written it is the caller's own batch, so nothing has to be decoded again.
  Batch batch;
  OwnedBytes encoded;  // the header and the batch
};

// The record that follows `header.state.position`. Its own header has the new
// position. `batch` must outlive it.
StatusOr<Record> MakeRecord(RecordHeader header, const Batch& batch);

// A record counts against the journal's bound as the memory needed to fold it.
inline uint64_t JournalCost(size_t bytes, size_t rows) {
  return bytes + rows * SortedRows::kBytesPerRow + SortedRows::kBytesPerBatch;
}

struct Append {
  const Family* family;
  const Record* record;
};
// All or none, in one write.
Status AppendRecords(Database& database, std::span<const Append> appends,
                     bool sync);

inline constexpr uint64_t kWholeJournal = UINT64_MAX;

// Visits the records after `after`, up to number `last`, checking each.
// DATA_LOSS at the first that is missing or changed. A null snapshot means now.
// A record's bytes last only for its visit, unless they go to an `arena`.
Status ReadJournal(const StoredTable& table, const RocksSnapshot& snapshot,
                   const Position& after, uint64_t last,
                   absl::FunctionRef<Status(const Record&)> visit,
                   Arena* arena = nullptr);

// The headers of the records that can still be read after number `after`, gaps
// or not, for salvage.
std::vector<RecordHeader> SurvivingHeaders(const StoredTable& table,
                                           uint64_t after);

// The state after the newest record, or `sealed` if there is none.
StatusOr<TableState> NewestState(const StoredTable& table,
                                 const RocksSnapshot& snapshot,
                                 const TableState& sealed);

// Deletes the records up to `last`, which a seal must cover.
Status TrimJournal(const Family& family, uint64_t last);

}  // namespace stowtable
