// RocksDB as most programs use it: one row per key.

#include <dlfcn.h>
#include <endian.h>
#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/memtablerep.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <array>
#include <chrono>
#include <cstring>
#include <thread>

#include "bench/contenders/contender.h"
#include "bench/must.h"

namespace stowtable::bench {
namespace {

constexpr size_t kRocksValueBytes = kStandardWidth * sizeof(float);

rocksdb::Slice SliceOf(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

rocksdb::Options RocksOptions(const RocksDbSetup& setup) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;  // these floats do not shrink
  rocksdb::BlockBasedTableOptions table;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  if (setup.block_cache_bytes > 0) {
    // One shard, so that a file's whole filter or index fits in it.
    table.block_cache = rocksdb::NewLRUCache(setup.block_cache_bytes, 0);
    table.cache_index_and_filter_blocks = true;
    table.metadata_cache_options.unpartitioned_pinning =
        rocksdb::PinningTier::kAll;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  if (setup.row_cache_bytes > 0) {
    options.row_cache = rocksdb::NewLRUCache(setup.row_cache_bytes, 0);
  }
  if (setup.tuned_for_writes) {
    options.memtable_factory = std::make_shared<rocksdb::VectorRepFactory>();
    options.allow_concurrent_memtable_write = false;
    options.compaction_style = rocksdb::kCompactionStyleUniversal;
    options.max_write_buffer_number = 4;
  }
  return options;
}

std::unique_ptr<rocksdb::DB> OpenDb(const std::string& path,
                                    const rocksdb::Options& options) {
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> db;
#else
  rocksdb::DB* db = nullptr;
#endif
  Must(rocksdb::DB::Open(options, path, &db));
  return std::unique_ptr<rocksdb::DB>(std::exchange(db, nullptr));
}

class RocksDbPeer final : public Database {
 public:
  RocksDbPeer(const std::string& path, const RocksDbSetup& setup)
      : db_(OpenDb(path, RocksOptions(setup))) {
    write_options_.sync = setup.durability == Durability::kPowerLoss;
  }

  void Find(const Array& keys, std::span<float> out) const override {
    auto sorted = SortKeys(keys);
    std::vector<rocksdb::Slice> slices;
    slices.reserve(sorted.size());
    for (auto& [key, place] : sorted) {
      key = htobe64(key);
      slices.push_back(SliceOf(&key, sizeof(key)));
    }
    std::vector<rocksdb::PinnableSlice> values(sorted.size());
    std::vector<rocksdb::Status> statuses(sorted.size());
    db_->MultiGet({}, db_->DefaultColumnFamily(), slices.size(), slices.data(),
                  values.data(), statuses.data(), /*sorted_input=*/true);
    for (size_t i = 0; i < sorted.size(); ++i) {
      float* to = &out[sorted[i].second * kStandardWidth];
      if (statuses[i].IsNotFound()) {
        std::memset(to, 0, kRocksValueBytes);
      } else {
        Must(statuses[i]);
        std::memcpy(to, values[i].data(), kRocksValueBytes);
      }
    }
  }

  void Insert(const Array& keys, std::span<const float> values) override {
    rocksdb::WriteBatch batch(keys.size() * (kRocksValueBytes + 24));
    for (const auto& [key, place] : SortKeys(keys)) {
      const uint64_t bytes = htobe64(key);
      Must(batch.Put(
          SliceOf(&bytes, sizeof(bytes)),
          SliceOf(&values[place * kStandardWidth], kRocksValueBytes)));
    }
    Must(db_->Write(write_options_, &batch));
  }

  void Settle() override {
    using Properties = rocksdb::DB::Properties;
    Must(db_->Flush({}));
    // Universal compaction can call itself pending and yet pick nothing, so
    // what counts is that nothing has started for a few looks in a row.
    for (int idle_looks = 0; idle_looks < 3;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const bool busy = Count(Properties::kNumRunningFlushes) > 0 ||
                        Count(Properties::kNumRunningCompactions) > 0 ||
                        (Count(Properties::kCompactionPending) > 0 &&
                         db_->GetOptions().compaction_style !=
                             rocksdb::kCompactionStyleUniversal);
      idle_looks = busy ? 0 : idle_looks + 1;
      Require(Count(Properties::kBackgroundErrors) == 0,
              "RocksDB failed in the background");
    }
  }

  uint64_t Scan() const override {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> it(db_->NewIterator(options));
    uint64_t sum = 0;
    for (it->SeekToFirst(); it->Valid(); it->Next()) {
      sum += SumWords(it->value().data(), kRocksValueBytes);
    }
    Must(it->status());
    return sum;
  }

 private:
  uint64_t Count(const std::string& property) const {
    uint64_t count = 0;
    Require(db_->GetIntProperty(property, &count), "no such RocksDB property");
    return count;
  }

  std::unique_ptr<rocksdb::DB> db_;
  rocksdb::WriteOptions write_options_;
};

}  // namespace

void LoadRocksDb(const std::string& path, const Dataset& data) {
  const rocksdb::Options options = RocksOptions({});
  const std::unique_ptr<rocksdb::DB> db = OpenDb(path, options);
  const std::vector<int64_t> rows = RowsInKeyOrder(data);
  std::array<float, kStandardWidth> value;
  std::vector<std::string> files;
  // Files of the size that compaction would have left.
  for (size_t at = 0; at < rows.size();) {
    rocksdb::SstFileWriter writer({}, options);
    files.push_back(fmt::format("{}/load-{}", path, files.size()));
    Must(writer.Open(files.back()));
    for (;
         at < rows.size() && writer.FileSize() < options.target_file_size_base;
         ++at) {
      const uint64_t key = htobe64(IntegerKey(data.keys, rows[at]));
      FillValue(rows[at], 0, value);
      Must(writer.Put(SliceOf(&key, sizeof(key)),
                      SliceOf(value.data(), kRocksValueBytes)));
    }
    Must(writer.Finish());
  }
  rocksdb::IngestExternalFileOptions ingest;
  ingest.move_files = true;
  Must(db->IngestExternalFile(files, ingest));
}

std::shared_ptr<Database> OpenRocksDb(const std::string& path,
                                      const RocksDbSetup& setup) {
  return std::make_shared<RocksDbPeer>(path, setup);
}

std::string DescribeRocksDb() {
  // rocksdb::SyncPoint is compiled only where assertions are.
  const bool assertions =
      dlsym(RTLD_DEFAULT, "_ZN7rocksdb9SyncPoint11GetInstanceEv") != nullptr;
  return fmt::format("{}, assertions {}", rocksdb::GetRocksVersionAsString(),
                     assertions ? "on" : "off");
}

}  // namespace stowtable::bench
