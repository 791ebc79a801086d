#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "storage/rocks/database.h"

namespace rocksdb {
struct ColumnFamilyOptions;
class SstFileWriter;
}  // namespace rocksdb

namespace stowtable {

// Table files written beside the database and then moved into one family, all
// or none. Keys must ascend in each, and no two may overlap. Destroying it
// removes what was not ingested.
class Ingestion {
 public:
  // The guard keeps the database open for as long as files are being written.
  Ingestion(Database::OpenGuard open, const Family& family);
  ~Ingestion();

  Status Put(std::string_view key, std::string_view value);
  Status Delete(std::string_view key);
  Status DeleteRange(std::string_view first, std::string_view end);
  // Begins a file in which each value has a block to itself.
  Status BeginLargeValues();
  // For such a file. Returns where in it the value will lie.
  StatusOr<uint64_t> PutLarge(std::string_view key, std::string_view value);
  // Ends the current file, if one is begun.
  Status Cut();
  // Moves in the files since the last call.
  Status Ingest();

 private:
  Status Begin(const rocksdb::ColumnFamilyOptions& options);
  Status BeginIfNone();
  void RemoveFiles();

  const Database::OpenGuard open_;
  const Family& family_;
  std::unique_ptr<rocksdb::SstFileWriter> writer_;
  std::vector<std::string> paths_;
};

}  // namespace stowtable
