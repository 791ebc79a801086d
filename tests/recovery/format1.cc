#include "recovery/format1.h"

#include <rocksdb/db.h>

#include <map>

#include "recovery/directory.h"
#include "recovery/workload.h"
#include "storage/keys.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// Every row as it is stored, write time included.
using StoredRows = std::map<std::pair<TableName, std::string>,
                            std::pair<std::string, int64_t>>;

StatusOr<StoredRows> ReadStoredRows(const std::string& root) {
  ASSIGN_OR_RETURN(const internal::ViewContent content,
                   internal::ReadStore(StoreIn(root)));
  StoredRows rows;
  Meter unwatched;
  for (const TableSourcePtr& table : content.tables) {
    ASSIGN_OR_RETURN(const BatchSourcePtr source, table->Scan());
    RETURN_IF_ERROR(ForEachBatch(*source, unwatched, [&](const Batch& batch) {
      for (size_t i = 0; i < batch.size(); ++i)
        rows[{table->options().name(), std::string(batch[i].key)}] = {
            std::string(batch[i].value), batch[i].stamp};
      return OkStatus();
    }));
  }
  return rows;
}

Status CheckRowsKept(const std::string& root) {
  static const StoredRows expected = [] {
    const TempDir copy;
    WriteImage(Format1Image(), copy.path());
    return Must(ReadStoredRows(copy.path()));
  }();
  ASSIGN_OR_RETURN(const StoredRows found, ReadStoredRows(root));
  return found == expected ? OkStatus() : absl::InternalError("rows changed");
}

StatusOr<bool> HasKeysUnder(const std::string& root, std::string_view prefix) {
  ASSIGN_OR_RETURN(const auto database,
                   Database::Open({.path = StoreIn(root) + "/db"}));
  std::vector<rocksdb::LiveFileMetaData> files;
  database->db().GetLiveFilesMetaData(&files);
  return std::ranges::any_of(files, [&](const auto& file) {
    return file.largestkey.starts_with(prefix);
  });
}

}  // namespace

const Image& Format1Image() {
  static const Image image =
      ReadImage(SourcePath("tests/compatibility/v1-killed"));
  return image;
}

absl::Status Migrate(const std::string& root) {
  ASSIGN_OR_RETURN(const Store store, Store::Open(StoreIn(root), Timeless()));
  RETURN_IF_ERROR(store.Compact());
  return store.Close();
}

absl::Status CheckMigrating(const std::string& root) {
  RETURN_IF_ERROR(CheckRowsKept(root));
  ASSIGN_OR_RETURN(const StoreFile store_file,
                   ReadStoreFile(StoreIn(root) + "/STORE"));
  ASSIGN_OR_RETURN(const bool has_pages, HasKeysUnder(root, kSectionPrefix));
  if (has_pages && store_file.version != 2)
    return absl::InternalError("release 1 would open a store with pages");
  RETURN_IF_ERROR(At("going on", Migrate(root)));
  ASSIGN_OR_RETURN(const bool has_old_rows, HasKeysUnder(root, kRowPrefix));
  if (has_old_rows) return absl::InternalError("rows of format 1 are left");
  return At("at the end", CheckRowsKept(root));
}

}  // namespace stowtable::test
