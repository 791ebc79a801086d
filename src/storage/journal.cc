#include "storage/journal.h"

#include <rocksdb/write_batch.h>

#include <cstring>

#include "base/hash.h"
#include "base/interrupt.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"

namespace stowtable {
namespace {

// The hash of the whole record with the previous hash in the place of its own,
// which it leaves there.
uint64_t ChainHash(Record& record, uint64_t previous) {
  RecordHeader hashed = record.header;
  hashed.state.position.chain = previous;
  std::memcpy(record.encoded.bytes.data(), &hashed, sizeof hashed);
  return Hash(record.encoded.view());
}

StatusOr<RecordHeader> HeaderOf(const rocksdb::Slice& stored) {
  if (stored.size() < sizeof(RecordHeader))
    return DataLoss("a journal record is cut");
  return Load<RecordHeader>(stored.data());
}

}  // namespace

StatusOr<Record> MakeRecord(RecordHeader header, const Batch& batch) {
  Record record{header, batch, {}};
  ASSIGN_OR_RETURN(record.encoded, EncodeBatch(batch, sizeof header));
  Position& position = record.header.state.position;
  ++position.number;
  position.chain = ChainHash(record, position.chain);
  std::memcpy(record.encoded.bytes.data(), &record.header, sizeof header);
  return record;
}

Status AppendRecords(Database& database, std::span<const Append> appends,
                     bool sync) {
  ASSIGN_OR_RETURN(const auto open, database.KeepOpen());
  size_t bytes = 0;
  for (const Append& append : appends) {
    bytes += append.record->encoded.bytes.size() + 48;
  }
  if (bytes > 2 * kMaxBatchBytes) {
    return Invalid("a commit of {} bytes is past the limit of {}", bytes,
                   2 * kMaxBatchBytes);
  }
  RETURN_IF_ERROR(database.reserve().Fill());
  rocksdb::WriteBatch batch(bytes);
  for (const auto& [family, record] : appends) {
    RETURN_IF_ERROR(FromRocks(batch.Put(
        family->handle(), JournalKey(record->header.state.position.number),
        record->encoded.view())));
  }
  return database.Write(batch, sync);
}

Status ReadJournal(const StoredTable& table, const RocksSnapshot& snapshot,
                   const Position& after, uint64_t last,
                   absl::FunctionRef<Status(const Record&)> visit,
                   Arena* arena) {
  ASSIGN_OR_RETURN(const auto range, KeyRange::Open(*table.family, snapshot,
                                                    kJournalPrefix, kTrimKey));
  rocksdb::Iterator& stored = range->iterator();
  Position at = after;
  ByteBuffer reused;
  for (stored.Seek(JournalKey(at.number + 1));
       at.number < last && stored.Valid(); stored.Next()) {
    CheckInterrupt();
    if (stored.key() != JournalKey(++at.number)) {
      return DataLoss("write {} is missing from its journal", at.number);
    }
    ASSIGN_OR_RETURN(const RecordHeader header, HeaderOf(stored.value()));
    // A copy, which is aligned as DecodeBatch needs.
    const size_t size = stored.value().size();
    reused.Clear();
    char* copy = arena != nullptr ? arena->Allocate(size) : reused.Extend(size);
    std::memcpy(copy, stored.value().data(), size);
    Record record{header, {}, {.bytes = {copy, size}}};
    at.chain = ChainHash(record, at.chain);
    if (header.state.position != at) {
      return DataLoss("write {} in its journal is damaged", at.number);
    }
    ASSIGN_OR_RETURN(
        record.batch,
        DecodeBatch(record.encoded.view().substr(sizeof header), table.layout));
    RETURN_IF_ERROR(visit(record));
  }
  if (at.number == last) return OkStatus();
  RETURN_IF_ERROR(FromRocks(stored.status()));
  if (last == kWholeJournal) return OkStatus();
  return DataLoss("write {} is missing from its journal", at.number + 1);
}

std::vector<RecordHeader> SurvivingHeaders(const StoredTable& table,
                                           uint64_t after) {
  std::vector<RecordHeader> headers;
  const auto range =
      KeyRange::Open(*table.family, {}, kJournalPrefix, kTrimKey);
  if (!range.ok()) return headers;
  rocksdb::Iterator& stored = (*range)->iterator();
  for (stored.Seek(JournalKey(after + 1)); stored.Valid(); stored.Next()) {
    const auto header = HeaderOf(stored.value());
    if (header.ok()) headers.push_back(*header);
  }
  return headers;
}

StatusOr<TableState> NewestState(const StoredTable& table,
                                 const RocksSnapshot& snapshot,
                                 const TableState& sealed) {
  ASSIGN_OR_RETURN(
      const auto range,
      KeyRange::Open(*table.family, snapshot,
                     JournalKey(sealed.position.number + 1), kTrimKey));
  rocksdb::Iterator& stored = range->iterator();
  stored.SeekToLast();
  RETURN_IF_ERROR(FromRocks(stored.status()));
  if (!stored.Valid()) return sealed;
  ASSIGN_OR_RETURN(const RecordHeader header, HeaderOf(stored.value()));
  return header.state;
}

Status TrimJournal(const Family& family, uint64_t last) {
  ASSIGN_OR_RETURN(const auto open, family.database().KeepOpen());
  rocksdb::WriteBatch batch;
  // From 0, which also clears what a crash before an earlier trim left.
  RETURN_IF_ERROR(FromRocks(
      batch.DeleteRange(family.handle(), JournalKey(0), JournalKey(last + 1))));
  RETURN_IF_ERROR(
      FromRocks(batch.Put(family.handle(), kTrimKey, BytesOf(last))));
  return open->Write(batch, /*sync=*/false);
}

}  // namespace stowtable
