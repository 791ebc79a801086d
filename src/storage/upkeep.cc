#include "storage/upkeep.h"

#include <rocksdb/convenience.h>

#include <algorithm>
#include <cerrno>

#include "base/interrupt.h"
#include "storage/keys.h"
#include "storage/rocks/range.h"
#include "storage/rocks/settings.h"

namespace stowtable {
namespace {

rocksdb::ColumnFamilyMetaData FilesOf(const Family& family) {
  rocksdb::ColumnFamilyMetaData files;
  family.database().db().GetColumnFamilyMetaData(family.handle(), &files);
  return files;
}

// The family's part of the WAL, which is about what its memtables hold. Their
// own size will not do, as it grows in large blocks.
uint64_t LoggedBytes(const Family& family) {
  rocksdb::DB& db = family.database().db();
  using Names = rocksdb::DB::Properties;
  const auto property = [&](const std::string& name) {
    uint64_t value = 0;
    db.GetIntProperty(family.handle(), name, &value);
    return value;
  };
  // RocksDB only guesses this count, but multiplies it by the true mean size.
  uint64_t count = 0;
  uint64_t bytes = 0;
  db.GetApproximateMemTableStats(family.handle(), {kJournalPrefix, kRowPrefix},
                                 &count, &bytes);
  if (count == 0) return 0;
  return bytes / count *
         (property(Names::kNumEntriesActiveMemTable) +
          property(Names::kNumEntriesImmMemTables));
}

}  // namespace

Status CompactKeys(const Family& family, std::string_view first,
                   std::string_view last, std::atomic<bool>* stop,
                   bool moves_blobs) {
  ASSIGN_OR_RETURN(const auto open, family.database().KeepOpen());
  RETURN_IF_ERROR(open->Writable());
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.canceled = stop;
  // A file that only moves down keeps its dead entries.
  options.bottommost_level_compaction =
      rocksdb::BottommostLevelCompaction::kForceOptimized;
  if (moves_blobs) {
    options.blob_garbage_collection_policy =
        rocksdb::BlobGarbageCollectionPolicy::kForce;
    options.blob_garbage_collection_age_cutoff = 1;
  }
  const rocksdb::Slice from = first;
  const rocksdb::Slice to = last;
  return FromRocks(
      open->db().CompactRange(options, family.handle(), &from, &to));
}

Status CompactJournal(const Family& family, std::atomic<bool>* stop) {
  ASSIGN_OR_RETURN(const auto open, family.database().KeepOpen());
  // It begins with a flush.
  uint64_t bytes = LoggedBytes(family);
  // RocksDB can merge new files into one that spans the journal and rows of
  // format 1, and that one takes all those rows along.
  const auto files = FilesOf(family);
  const auto spans_both = [](const rocksdb::SstFileMetaData& file) {
    return file.smallestkey < kRowPrefix && file.largestkey >= kRowPrefix;
  };
  if (std::ranges::any_of(files.levels.front().files, spans_both))
    bytes += files.size;
  RETURN_IF_ERROR(open->CheckRoom(bytes, "for a compaction"));
  return CompactKeys(family, kChangesPrefix, kTrimKey, stop);
}

bool HasJournalFiles(const Family& family) {
  const auto open = family.database().KeepOpen();
  if (!open.ok()) return false;
  return std::ranges::any_of(FilesOf(family).levels, [](const auto& level) {
    return std::ranges::any_of(level.files, [](const auto& file) {
      return file.smallestkey < kTrimKey && file.largestkey >= kJournalPrefix;
    });
  });
}

Status CheckRoomForMoreFiles(const Family& family) {
  ASSIGN_OR_RETURN(const auto open, family.database().KeepOpen());
  const RocksSettings& settings = open->settings();
  if (!settings.CompactionsLackRoom() ||
      std::ssize(FilesOf(family).levels.front().files) <
          settings.family().level0_stop_writes_trigger / 2) {
    return OkStatus();
  }
  return ErrnoError(ENOSPC, "merge the files of earlier folds in",
                    open->db().GetName());
}

uint64_t DiskBytes(const Family& family) {
  const auto open = family.database().KeepOpen();
  if (!open.ok()) return 0;
  const auto files = FilesOf(family);
  return files.size + files.blob_file_size + LoggedBytes(family);
}

Status VerifyFiles(const Family& family) {
  ASSIGN_OR_RETURN(const auto range,
                   KeyRange::Open(family, {}, kChangesPrefix, kRowPrefix));
  rocksdb::Iterator& entry = range->iterator();
  for (entry.SeekToFirst(); entry.Valid();) entry.Next();
  RETURN_IF_ERROR(FromRocks(entry.status()));

  const RocksSettings& settings = family.database().settings();
  const rocksdb::Options options(settings.database(), settings.family());
  for (const auto& level : FilesOf(family).levels) {
    for (const auto& file : level.files) {
      CheckInterrupt();
      const rocksdb::Status status = rocksdb::VerifySstFileChecksum(
          options, rocksdb::EnvOptions(),
          file.directory + "/" + file.relative_filename);
      // Opening checked that all were there, so compaction has replaced it.
      if (status.IsPathNotFound()) continue;
      RETURN_IF_ERROR(At(file.relative_filename, FromRocks(status)));
    }
  }
  return OkStatus();
}

}  // namespace stowtable
