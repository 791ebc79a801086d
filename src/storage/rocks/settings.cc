#include "storage/rocks/settings.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>
#include <rocksdb/threadpool.h>
#include <rocksdb/version.h>
#if ROCKSDB_MAJOR >= 8
#include <rocksdb/advanced_cache.h>  // where Cache's methods moved
#endif

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/status.h"
#include "storage/rocks/disk_reserve.h"

namespace stowtable {
namespace {

using Mode = DatabaseOptions::Mode;
constexpr size_t kMiB = size_t{1} << 20;

// Gives a database background threads of its own. The default ones belong to
// the process, so a child of fork() that opened a store would wait on them for
// ever.
class OwnThreadsEnv final : public GuardedEnv {
 public:
  using GuardedEnv::GuardedEnv;
  ~OwnThreadsEnv() override {
    flushes_->WaitForJobsAndJoinAllThreads();
    compactions_->WaitForJobsAndJoinAllThreads();
  }

  const char* Name() const override { return "StowtableEnv"; }
  void Schedule(void (*job)(void*), void* argument, Priority priority,
                void* /*tag*/, void (* /*cancel*/)(void*)) override {
    (priority == HIGH ? flushes_ : compactions_)->SubmitJob([=] {
      job(argument);
    });
  }
  // A job that is no longer wanted sees so and returns.
  int UnSchedule(void* /*tag*/, Priority /*priority*/) override { return 0; }
  int GetBackgroundThreads(Priority priority) override {
    return priority == HIGH ? 1 : priority == LOW ? kCompactionThreads : 0;
  }
  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*pool*/) override {
  }

  // Two, so that clearing out a journal need not wait for another's.
  static constexpr int kCompactionThreads = 2;

 private:
  std::unique_ptr<rocksdb::ThreadPool> flushes_{rocksdb::NewThreadPool(1)};
  std::unique_ptr<rocksdb::ThreadPool> compactions_{
      rocksdb::NewThreadPool(kCompactionThreads)};
};

class ErrorListener final : public rocksdb::EventListener {
 public:
  ErrorListener(GuardedEnv& env,
                std::function<void(const absl::Status&)> on_error)
      : env_(env), on_error_(std::move(on_error)) {}

  // One that cannot fit would fill the disk each time that it is tried, and so
  // fail the WAL. Those that we ask for have made a closer estimate already.
  void OnCompactionBegin(rocksdb::DB* db,
                         const rocksdb::CompactionJobInfo& job) override {
    uint64_t bytes = 0;
    for (const std::string& path : job.input_files) {
      std::error_code error;
      const uintmax_t size = std::filesystem::file_size(path, error);
      bytes += error ? 0 : size;
    }
    GuardedEnv::SetRoomForCompaction(
        job.compaction_reason == rocksdb::CompactionReason::kManualCompaction
            ? absl::OkStatus()
            : CheckFreeSpace(db->GetName(), bytes, "for a compaction"));
  }
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason,
                         rocksdb::Status* error) override {
    // A compaction that finds no room has changed nothing, and is tried again.
    if (reason == rocksdb::BackgroundErrorReason::kCompaction &&
        IsDiskFull(FromRocks(*error))) {
      env_.NoteCompactionLackedRoom();
      *error = rocksdb::Status::OK();
      return;
    }
    if (reason == rocksdb::BackgroundErrorReason::kManifestWrite) {
      env_.KeepAllFiles();
    }
    on_error_(FromRocks(*error));
  }
  // Resuming would go on without the write that failed.
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/,
                            rocksdb::Status /*error*/, bool* resume) override {
    *resume = false;
  }

 private:
  GuardedEnv& env_;
  std::function<void(const absl::Status&)> on_error_;
};

// RocksDB's LOG repeats every option for every family, is synced, and makes
// builds with assertions abort when writing it fails. Errors reach the caller
// as statuses instead.
class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions MakeDatabaseOptions(const DatabaseOptions& ours) {
  rocksdb::DBOptions options;
  // Only for an empty directory: it deletes the files of a damaged database.
  options.create_if_missing = ours.mode == Mode::kCreate;
  options.error_if_exists = ours.mode == Mode::kCreate;
  // The default mode drops all that follows a damaged record, and deletes it.
  const bool salvage = ours.mode >= Mode::kReadUpToDamage;
  options.wal_recovery_mode =
      salvage ? rocksdb::WALRecoveryMode::kPointInTimeRecovery
              : rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // Even for salvage: a read-only open without it follows a null pointer if the
  // MANIFEST tracks any WAL.
  options.track_and_verify_wals_in_manifest = true;
  options.paranoid_checks = ours.mode != Mode::kReadPastDamage;
  options.max_bgerror_resume_count = 0;
  // Without these, memtables grow with the number of tables, and one idle table
  // keeps every WAL.
  options.db_write_buffer_size = ours.memtable_bytes;
  options.max_total_wal_size = 256 * kMiB;
  // Steady writeback, so that no one sync has much to do.
  options.wal_bytes_per_sync = kMiB;
  options.bytes_per_sync = kMiB;
  // A WAL would otherwise take a memtable's worth of disk from its first byte.
  options.allow_fallocate = false;
  // This bounds only the files' readers, as PooledFile bounds descriptors.
  options.max_open_files = 1 << 16;
  options.max_file_opening_threads = 1;
  options.max_background_flushes = 1;
  options.max_background_compactions = OwnThreadsEnv::kCompactionThreads;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log = std::make_shared<SilentLogger>();
  return options;
}

rocksdb::BlockBasedTableOptions MakeTableOptions(const DatabaseOptions& ours) {
  rocksdb::BlockBasedTableOptions table;
  // Pinned, so that stores move between RocksDB versions in both directions.
  table.format_version = 5;
  table.checksum = rocksdb::kXXH3;
  // A miss in rows of format 1 reads one block.
  table.block_size = 4096;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // In small pieces, so that opening a file reads little and the block cache
  // can hold as much of them as the budget allows.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = ours.budgeted;
  // With long keys even the top of an index is large.
  table.pin_top_level_index_and_filter = false;
  return table;
}

// Such a file has a few dozen keys, and is asked only for those that it has.
rocksdb::BlockBasedTableOptions ForLargeValues(
    rocksdb::BlockBasedTableOptions table) {
  table.block_size = 1;
  table.filter_policy = nullptr;
  table.partition_filters = false;
  table.index_type = rocksdb::BlockBasedTableOptions::kBinarySearch;
  return table;
}

rocksdb::ColumnFamilyOptions MakeFamilyOptions(const DatabaseOptions& ours) {
  rocksdb::ColumnFamilyOptions family;
  // Embeddings do not compress, and a miss should not pay for trying.
  family.compression = rocksdb::kNoCompression;
  family.write_buffer_size = std::min(ours.memtable_bytes / 2, 64 * kMiB);
  family.max_write_buffer_number = 4;
  family.arena_block_size = 64 << 10;
  // Journal records go to blob files, which compaction does not rewrite.
  family.enable_blob_files = true;
  family.min_blob_size = 4096;
  // Universal compaction corrupts a family that mixes flushes and ingestion.
  family.compaction_style = rocksdb::kCompactionStyleLevel;
  family.level_compaction_dynamic_level_bytes = true;
  // Age is no reason to rewrite a segment.
  family.ttl = 0;
  family.periodic_compaction_seconds = 0;
  // Each seal is a small file of level 0.
  family.level0_file_num_compaction_trigger = 16;
  family.max_bytes_for_level_base = 2048 * kMiB;
  family.max_compaction_bytes = 8192 * kMiB;
  family.level0_slowdown_writes_trigger = 64;
  family.level0_stop_writes_trigger = 96;
  // Keeps the parts of a family in separate files, so each is compacted alone.
  family.sst_partitioner_factory =
      rocksdb::NewSstPartitionerFixedPrefixFactory(1);
  return family;
}

}  // namespace

RocksSettings::RocksSettings(const DatabaseOptions& options,
                             std::function<void(const absl::Status&)> on_error)
    : block_cache_(rocksdb::NewLRUCache(options.block_cache_bytes / 2, 2, false,
                                        /*high_pri_pool_ratio=*/0.9)),
      database_(MakeDatabaseOptions(options)),
      family_(MakeFamilyOptions(options)) {
  if (options.pins_files) pinned_ = std::make_unique<PinnedEnv>(options.path);
  auto env = std::make_unique<OwnThreadsEnv>(options.mode >= Mode::kRead,
                                             pinned_.get());
  database_.listeners.push_back(
      std::make_shared<ErrorListener>(*env, std::move(on_error)));
  env_ = std::move(env);
  database_.env = env_.get();
  rocksdb::BlockBasedTableOptions table = MakeTableOptions(options);
  table.block_cache = block_cache_;
  family_.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  large_values_ = family_;
  large_values_.table_factory.reset(
      rocksdb::NewBlockBasedTableFactory(ForLargeValues(table)));
}

size_t RocksSettings::BlockCacheBytes() const {
  return block_cache_->GetUsage();
}

void RocksSettings::KeepWalUnflushed(uint64_t bytes) {
  database_.avoid_flush_during_recovery = true;
  // Each of these limits would start a flush, at once or at the first write.
  // A memtable can take twice the bytes of its records.
  database_.max_total_wal_size += bytes;
  database_.db_write_buffer_size += 3 * bytes;
  family_.write_buffer_size += 2 * bytes;
}

void RocksSettings::BoundManifest(size_t files) {
  // Several times what a file's entry takes. If a fresh MANIFEST were past the
  // bound, every change would rewrite it.
  constexpr size_t kBytesPerFile = 512;
  database_.max_manifest_file_size =
      manifest_history_bytes + files * kBytesPerFile;
}

rocksdb::Status RocksSettings::ListFamilies(
    const DatabaseOptions& options, std::vector<std::string>& names) const {
  const auto list = [&] {
    return rocksdb::DB::ListColumnFamilies(database_, options.path, &names);
  };
  rocksdb::Status status = list();
  if (!status.IsCorruption() || options.mode < Mode::kReadUpToDamage) {
    return status;
  }
  // Bisects for the longest start of the MANIFEST that is sound.
  uint64_t sound = 0;
  for (uint64_t step = uint64_t{1} << 40; step > 0; step /= 2) {
    env_->LimitManifest(sound + step);
    status = list();
    if (status.IsIOError()) return status;
    if (status.ok()) sound += step;
  }
  env_->LimitManifest(sound);
  return list();
}

rocksdb::Status RocksSettings::Open(
    const DatabaseOptions& options, const std::vector<std::string>& families,
    std::vector<rocksdb::ColumnFamilyHandle*>& handles,
    std::unique_ptr<rocksdb::DB>& db) const {
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  descriptors.reserve(families.size());
  for (const std::string& name : families) {
    descriptors.emplace_back(name, family_);
  }
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  rocksdb::Status status =
      options.mode <= Mode::kWrite
          ? rocksdb::DB::Open(database_, options.path, descriptors, &handles,
                              &opened)
          : rocksdb::DB::OpenForReadOnly(database_, options.path, descriptors,
                                         &handles, &opened);
  // NOLINTNEXTLINE(performance-move-const-arg): a unique_ptr in later versions
  db = std::unique_ptr<rocksdb::DB>(std::move(opened));
  return status;
}

rocksdb::IngestExternalFileOptions IngestOptions() {
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  // Writing into the file would not be atomic with the ingestion.
  options.write_global_seqno = false;
  // No snapshot is used to read a segment. With a sequence number, later
  // versions would rewrite its file just to clear that.
  options.snapshot_consistency = false;
  // The journal is trimmed next, and then these files are the only copy.
  options.verify_checksums_before_ingest = true;
  options.verify_checksums_readahead_size = kMiB;
  return options;
}

}  // namespace stowtable
