#include "embedding/tables.h"

#include "schema/definition.h"

namespace stowtable::embedding {

std::unique_lock<std::mutex> LockOpening() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

StatusOr<std::optional<TableOptions>> DefinitionOf(const Store& store,
                                                   const TableName& name) {
  // From the list, as opening the table would start loading it into memory.
  ASSIGN_OR_RETURN(std::vector<TableInfo> tables, store.ListTables());
  const TableName wanted = Canonical(name);
  for (TableInfo& table : tables) {
    if (table.options.name() == wanted) return std::move(table.options);
  }
  return std::nullopt;
}

Status DropLeftover(const Store& store, const TableName& name) {
  ASSIGN_OR_RETURN(const auto table, DefinitionOf(store, name));
  if (!table || !table->attributes.contains(kOptimizerAttribute))
    return OkStatus();
  return store.DropTable(name);
}

Status CheckSameShard(const TableOptions& stored, const TableOptions& wanted) {
  if (ShardLabel(stored) == ShardLabel(wanted)) return OkStatus();
  return Invalid(
      "{} is shard {}, not {}; `stowtable reshard` changes the count",
      Describe(stored.name()), Quoted(ShardLabel(stored)),
      Quoted(ShardLabel(wanted)));
}

}  // namespace stowtable::embedding
