#include "recovery/saved_tables.h"

#include <algorithm>

#include "snapshot/folder.h"

namespace stowtable::internal {
namespace {

using snapshot::Chain;

// A table that is there already came from a newer snapshot, and stays.
void AddTablesOf(const Chain& chain, SavedTables& saved) {
  for (const auto& table : chain.tables()) {
    saved.try_emplace(table->options().name(),
                      SavedTable{table, chain.last().info.path});
  }
}

StatusOr<bool> LeavesNothingOut(const Chain& chain,
                                const std::optional<TableNames>& known) {
  if (chain.last().info.whole_store == false) {
    return known && std::ranges::all_of(*known, [&](const TableName& name) {
             return chain.Holds(name);
           });
  }
  ASSIGN_OR_RETURN(const auto omitted, snapshot::OmissionsOf(chain));
  // A table that the store no longer had was dropped, not left out.
  return std::ranges::none_of(omitted.tables, [&](const TableName& name) {
    return !known || known->contains(name);
  });
}

}  // namespace

StatusOr<SavedTables> SavedLast(const std::string& folder,
                                const std::optional<TableNames>& known,
                                const Progress& progress,
                                std::vector<std::string>& skipped) {
  std::optional<SavedTables> saved;
  const auto is_missing = [&](const TableName& name) {
    return !saved->contains(name) && (!known || known->contains(name));
  };
  const auto wanted = [&](const Chain& chain) {
    // Without a list of tables, a whole snapshot is what ends the search.
    if (!saved || (!known && chain.last().info.whole_store == true))
      return true;
    return std::ranges::any_of(chain.tables(), [&](const auto& table) {
      return is_missing(table->options().name());
    });
  };
  const auto take = [&](const Chain& chain) {
    AddTablesOf(chain, saved ? *saved : saved.emplace());
    if (known) return std::ranges::any_of(*known, is_missing);
    return chain.last().info.whole_store != true;
  };
  RETURN_IF_ERROR(
      snapshot::ForEachVerified(folder, progress, skipped, wanted, take));
  if (saved) return *std::move(saved);
  return Error(Code::kNotFound, "{} holds no snapshot that verifies", folder);
}

StatusOr<SavedTables> SavedAtOneInstant(const std::string& folder,
                                        const std::optional<TableNames>& known,
                                        const Progress& progress,
                                        std::vector<std::string>& skipped) {
  bool met_partial = false;
  const StatusOr<Chain> newest = snapshot::OpenNewestVerified(
      folder, progress, skipped, [&](const Chain& chain) {
        StatusOr<bool> whole = LeavesNothingOut(chain, known);
        met_partial |= whole.ok() && !*whole;
        return whole;
      });
  if (absl::IsNotFound(newest.status()) && met_partial) {
    return Error(
        Code::kNotFound,
        "the snapshots in {} that verify hold chosen tables only; "
        "without --snapshot-only, each table comes from its own newest",
        folder);
  }
  RETURN_IF_ERROR(newest.status());
  SavedTables saved;
  AddTablesOf(*newest, saved);
  return saved;
}

}  // namespace stowtable::internal
