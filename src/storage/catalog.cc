#include "storage/catalog.h"

#include <rocksdb/write_batch.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "schema/flat.h"
#include "storage/keys.h"
#include "storage/rocks/settings.h"
#include "store_generated.h"

namespace stowtable {
namespace {

// In the default column family.
constexpr std::string_view kCatalogHeaderKey = "h";

std::string CatalogKey(const StoredTable& table) {
  return NumberedKey("t", table.initial.position.generation);
}

std::string EncodeCatalogRow(const StoredTable& table) {
  flat::Builder out;
  const auto initial = std::bit_cast<fb::State>(table.initial);
  const auto definition = flat::AddBytes(out, EncodeDefinition(table.options));
  return std::string(flat::Finish(
      out, fb::CreateCatalogRow(out, definition, &initial, table.revision)));
}

StatusOr<StoredTablePtr> DecodeCatalogRow(const std::string& bytes,
                                          Database& database) {
  const auto* row = flat::Root<fb::CatalogRow>(bytes);
  if (row == nullptr || row->initial() == nullptr) {
    return DataLoss("a catalog row is malformed");
  }
  ASSIGN_OR_RETURN(TableOptions options,
                   DecodeDefinition(flat::Bytes(row->definition())));
  auto table = std::make_shared<StoredTable>();
  table->layout = LayoutOf(options);
  table->options = std::move(options);
  table->initial = Load<TableState>(row->initial());
  table->revision = row->revision();
  table->family = database.ClaimFamily(table->initial.position.generation);
  if (table->family == nullptr) {
    table->damage = DataLoss("its column family is missing");
    return table;
  }
  table->family->set_in_catalog(true);
  auto folded = std::make_shared<FoldedRows>(table->family, table->layout);
  // Damage to one table must not keep recovery from the others.
  table->damage = folded->Load(table->initial);
  if (!absl::IsDataLoss(table->damage))
    RETURN_IF_ERROR(At(*table, table->damage));
  if (table->damage.ok()) table->folded = std::move(folded);
  return table;
}

}  // namespace

StatusOr<Seal> SealOf(const StoredTable& table) {
  RETURN_IF_ERROR(table.damage);
  Seal seal = table.folded->seal();
  if (seal.state.position.number == 0) seal.state = table.initial;
  return seal;
}

StatusOr<Catalog> Catalog::Read(std::shared_ptr<Database> database,
                                std::vector<StoredTablePtr>& tables) {
  ASSIGN_OR_RETURN(const auto open, database->KeepOpen());
  Header header;
  uint64_t digest = 0;
  const std::unique_ptr<rocksdb::Iterator> row(
      database->db().NewIterator(rocksdb::ReadOptions()));
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    const std::string value = row->value().ToString();
    if (FromRocks(row->key()) == kCatalogHeaderKey) {
      value.copy(reinterpret_cast<char*>(&header), sizeof header);
      continue;
    }
    ASSIGN_OR_RETURN(tables.emplace_back(), DecodeCatalogRow(value, *database));
    digest += Hash(FromRocks(row->key())) + tables.back()->revision;
  }
  RETURN_IF_ERROR(FromRocks(row->status()));
  if (header.version == 0) return DataLoss("the catalog is missing");
  if (header.digest != digest) return DataLoss("the catalog has lost a change");
  std::sort(tables.begin(), tables.end(), [](const auto& a, const auto& b) {
    return a->options.name() < b->options.name();
  });
  Catalog catalog(std::move(database), 0);
  catalog.header_ = header;
  return catalog;
}

Status Catalog::Change(const std::vector<StoredTablePtr>& added,
                       const std::vector<StoredTablePtr>& removed) {
  Header header = header_;
  rocksdb::WriteBatch batch;
  for (const StoredTablePtr& table : removed) {
    if (table->options.is_private) continue;
    header.digest -= Hash(CatalogKey(*table)) + table->revision;
    RETURN_IF_ERROR(FromRocks(batch.Delete(CatalogKey(*table))));
  }
  for (const StoredTablePtr& table : added) {
    if (table->options.is_private) continue;
    header.digest += Hash(CatalogKey(*table)) + table->revision;
    RETURN_IF_ERROR(
        FromRocks(batch.Put(CatalogKey(*table), EncodeCatalogRow(*table))));
  }
  if (batch.Count() == 0 && header.version > 0) return OkStatus();
  ++header.version;
  RETURN_IF_ERROR(FromRocks(batch.Put(kCatalogHeaderKey, BytesOf(header))));
  RETURN_IF_ERROR(database_->Write(batch, /*sync=*/true));
  header_ = header;
  for (const StoredTablePtr& table : removed) {
    table->family->set_in_catalog(false);
  }
  for (const StoredTablePtr& table : added) {
    table->family->set_in_catalog(!table->options.is_private);
  }
  return OkStatus();
}

}  // namespace stowtable
