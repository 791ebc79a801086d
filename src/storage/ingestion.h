#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "rows/batch.h"
#include "storage/rocks/database.h"

namespace rocksdb {
class SstFileWriter;
}  // namespace rocksdb

namespace stowtable {

// Table files written beside the database and then moved into one family, all
// or none. Keys must ascend. Destroying it removes what was not ingested.
class Ingestion {
 public:
  // The pass keeps the database open for as long as files are being written.
  Ingestion(Database::OpenGuard open, const Family& family);
  ~Ingestion();

  Status Put(std::string_view key, std::string_view value);
  Status Delete(std::string_view key);
  Status Add(const Batch& rows, const Layout& layout);
  // Ends the current file, if one is begun.
  Status Cut();
  // Moves in the files since the last call.
  Status Ingest();

 private:
  Status Begin();
  void RemoveFiles();

  const Database::OpenGuard open_;
  const Family& family_;
  std::unique_ptr<rocksdb::SstFileWriter> writer_;
  std::vector<std::string> paths_;
  std::string key_;
  std::string value_;
};

}  // namespace stowtable
