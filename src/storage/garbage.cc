#include "storage/garbage.h"

#include <rocksdb/convenience.h>

#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "storage/keys.h"
#include "storage/rocks/ingestion.h"
#include "storage/rocks/settings.h"
#include "storage/seal.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

// Its first key, and one past its last.
std::pair<std::string, std::string> KeysOfSegment(uint64_t id) {
  if (id == kFormat1Segment)
    return {std::string(kRowPrefix), std::string(kPastRows)};
  return {SegmentKey(id), SectionKey(id, UINT32_MAX) + '\0'};
}

// Each segment's id, and whether any of its values lie in blob files.
using SegmentFiles = std::map<uint64_t, bool>;

// As the first and last keys of the family's files show them.
SegmentFiles SegmentsOnDisk(const Family& family) {
  rocksdb::ColumnFamilyMetaData files;
  family.database().db().GetColumnFamilyMetaData(family.handle(), &files);
  SegmentFiles segments;
  for (const auto& level : files.levels) {
    for (const auto& file : level.files) {
      const bool has_blobs = file.oldest_blob_file_number != 0;
      for (const std::string_view key : {file.smallestkey, file.largestkey}) {
        if (key.starts_with(kRowPrefix) || key == kPastRows)
          segments[kFormat1Segment] |= has_blobs;
        if (key.starts_with(kSectionPrefix))
          segments[SortPrefix(key.substr(1))] |= has_blobs;
      }
    }
  }
  return segments;
}

// It writes nothing but a line of the MANIFEST, so it works on a full disk.
//
// It must spare files that point into blob files. RocksDB would delete those
// too without recording it, and then miss them when it is next opened.
Status DeleteWholeFiles(const Family& family, const std::set<uint64_t>& ids) {
  Database& database = family.database();
  return database.WithReserve([&] {
    for (const auto& [id, has_blobs] : SegmentsOnDisk(family)) {
      if (has_blobs || !ids.contains(id)) continue;
      RETURN_IF_ERROR(database.Writable());
      const auto [first, end] = KeysOfSegment(id);
      const rocksdb::Slice from = first;
      const rocksdb::Slice to = end;
      const Status status = FromRocks(rocksdb::DeleteFilesInRange(
          &database.db(), family.handle(), &from, &to));
      // RocksDB does not report this failure of its MANIFEST to its listeners.
      if (!status.ok()) database.StopWrites(status);
      RETURN_IF_ERROR(status);
    }
    return OkStatus();
  });
}

// For files that cannot be deleted whole: those of RocksDB's level 0, those
// with blobs, and those that hold other keys too. Format 1 leaves all three
// kinds. The tombstone is ingested, as one in the memtable would make a file
// that spans live segments.
Status DeleteByCompacting(const Family& family, uint64_t id,
                          std::atomic<bool>* stop) {
  if (stop != nullptr && *stop) return absl::CancelledError("cancelled");
  const auto [first, end] = KeysOfSegment(id);
  ASSIGN_OR_RETURN(Database::OpenGuard open, family.database().KeepOpen());
  RETURN_IF_ERROR(open->CheckRoom(0, "for a compaction"));
  Ingestion files(std::move(open), family);
  RETURN_IF_ERROR(files.DeleteRange(first, end));
  // RocksDB 7 aborts if it fails to write an output that has no key.
  RETURN_IF_ERROR(files.Put(end, {}));
  RETURN_IF_ERROR(files.Ingest());
  RETURN_IF_ERROR(CompactKeys(family, first, end, stop));
  // That key, and any that a RocksDB snapshot has kept, now have files of their
  // own.
  return DeleteWholeFiles(family, {id});
}

}  // namespace

Status CollectGarbage(SegmentHome& home, std::atomic<bool>* stop) {
  if (!home.may_have_garbage.exchange(false)) return OkStatus();
  absl::Cleanup try_again = [&home] { home.may_have_garbage = true; };
  const Family& family = home.family();
  ASSIGN_OR_RETURN(const auto open, home.database().KeepOpen());
  // In this order, since a segment is in use before it reaches the disk.
  std::set<uint64_t> dead;
  for (const auto& [id, has_blobs] : SegmentsOnDisk(family)) dead.insert(id);
  for (const uint64_t id : home.IdsInUse()) dead.erase(id);
  if (!dead.empty()) {
    // An ingestion that reported a failure may have stored its seal after all.
    ASSIGN_OR_RETURN(const auto sealed, SealedSegments(family));
    for (const uint64_t id : sealed) dead.erase(id);
    RETURN_IF_ERROR(DeleteWholeFiles(family, dead));
    for (const auto& [id, has_blobs] : SegmentsOnDisk(family)) {
      if (dead.contains(id))
        RETURN_IF_ERROR(DeleteByCompacting(family, id, stop));
    }
    // Wide rows of format 1 may have shared their blob files with change lists.
    if (dead.contains(kFormat1Segment))
      RETURN_IF_ERROR(CompactKeys(family, kChangesPrefix, kTrimKey, stop,
                                  /*moves_blobs=*/true));
  }
  std::move(try_again).Cancel();
  return OkStatus();
}

}  // namespace stowtable
