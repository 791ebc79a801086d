// Every RocksDB option, with its reason, and every difference between versions.
// Only src/storage includes this.

#pragma once

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "storage/rocks/database_options.h"
#include "storage/rocks/guarded_env.h"
#include "storage/rocks/statuses.h"

namespace stowtable {

inline std::string_view FromRocks(const rocksdb::Slice& slice) {
  return {slice.data(), slice.size()};
}

class RocksSettings {
 public:
  // `on_error` hears of failures on RocksDB's own threads.
  RocksSettings(const DatabaseOptions& options,
                std::function<void(const absl::Status&)> on_error);

  const rocksdb::DBOptions& database() const { return database_; }
  const rocksdb::ColumnFamilyOptions& family() const { return family_; }
  // For writing files whose values are read in parts. See Ingestion::PutLarge.
  const rocksdb::ColumnFamilyOptions& large_values() const {
    return large_values_;
  }
  GuardedEnv& env() const { return *env_; }
  // Null unless the options ask for it.
  PinnedEnv* pinned() const { return pinned_.get(); }
  FolderWatch& watch() const { return env_->watch(); }
  bool CompactionsLackRoom() const { return env_->CompactionsLackRoom(); }
  size_t BlockCacheBytes() const;

  // Before Open: has it replay a WAL of `bytes` into memory and write no files.
  void KeepWalUnflushed(uint64_t bytes);
  // Before Open: bounds the MANIFEST of a database with so many files.
  void BoundManifest(size_t files);
  // For salvage, this and then Open stop at the first damage in the MANIFEST.
  rocksdb::Status ListFamilies(const DatabaseOptions& options,
                               std::vector<std::string>& names) const;
  // Opens with the families named, giving their handles in the same order.
  rocksdb::Status Open(const DatabaseOptions& options,
                       const std::vector<std::string>& families,
                       std::vector<rocksdb::ColumnFamilyHandle*>& handles,
                       std::unique_ptr<rocksdb::DB>& db) const;

 private:
  std::unique_ptr<PinnedEnv> pinned_;
  std::unique_ptr<GuardedEnv> env_;
  std::shared_ptr<rocksdb::Cache> block_cache_;
  rocksdb::DBOptions database_;
  rocksdb::ColumnFamilyOptions family_;
  rocksdb::ColumnFamilyOptions large_values_;
};

rocksdb::IngestExternalFileOptions IngestOptions();

}  // namespace stowtable
