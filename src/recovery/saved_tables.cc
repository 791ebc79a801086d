#include "recovery/saved_tables.h"

#include <algorithm>

#include "snapshot/folder.h"

namespace stowtable::internal {
namespace {

using snapshot::Chain;

class RenamedTable final : public TableSource {
 public:
  RenamedTable(TableSourcePtr table, const TableName& name)
      : table_(std::move(table)), options_(table_->options()) {
    options_.container = name.container;
    options_.shared_name = name.shared_name;
  }

  const TableOptions& options() const override { return options_; }
  const TableState& state() const override { return table_->state(); }
  Status Find(const Column& keys, const Answers& answers) const override {
    return table_->Find(keys, answers);
  }
  StatusOr<BatchSourcePtr> Scan() const override { return table_->Scan(); }

 private:
  const TableSourcePtr table_;
  TableOptions options_;
};

// The renamed ones come first, as they have displaced any others of their name.
TableSources UnderPresentNames(const Chain& chain,
                               const std::optional<KnownTables>& known) {
  TableSources tables;
  for (const auto& table : chain.tables()) {
    const auto renamed = known ? UnderPresentName(table, *known) : nullptr;
    tables.insert(renamed ? tables.begin() : tables.end(),
                  renamed ? renamed : table);
  }
  return tables;
}

// A table that is there already came from a newer snapshot, and stays.
void AddTablesOf(const Chain& chain, const std::optional<KnownTables>& known,
                 SavedTables& saved) {
  for (const auto& table : UnderPresentNames(chain, known)) {
    saved.try_emplace(table->options().name(),
                      SavedTable{table, chain.last().info.path});
  }
}

StatusOr<bool> LeavesNothingOut(const Chain& chain,
                                const std::optional<KnownTables>& known) {
  if (chain.last().info.whole_store == false) {
    return known && std::ranges::all_of(*known, [&](const auto& table) {
             return chain.Holds(table.first);
           });
  }
  ASSIGN_OR_RETURN(const auto omitted, snapshot::OmissionsOf(chain));
  // A table that the store no longer had was dropped, not left out.
  return std::ranges::none_of(omitted.tables, [&](const TableName& name) {
    return !known || known->contains(name);
  });
}

}  // namespace

TableSourcePtr UnderPresentName(const TableSourcePtr& table,
                                const KnownTables& known) {
  const auto now = std::ranges::find(known, table->state().position.generation,
                                     &KnownTables::value_type::second);
  if (now == known.end() || now->first == table->options().name())
    return nullptr;
  return std::make_shared<RenamedTable>(table, now->first);
}

StatusOr<SavedTables> SavedLast(const std::string& folder,
                                const std::optional<KnownTables>& known,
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
    return std::ranges::any_of(
        UnderPresentNames(chain, known),
        [&](const auto& table) { return is_missing(table->options().name()); });
  };
  const auto take = [&](const Chain& chain) {
    AddTablesOf(chain, known, saved ? *saved : saved.emplace());
    if (known)
      return std::ranges::any_of(*known, is_missing,
                                 &KnownTables::value_type::first);
    return chain.last().info.whole_store != true;
  };
  RETURN_IF_ERROR(
      snapshot::ForEachVerified(folder, progress, skipped, wanted, take));
  if (saved) return *std::move(saved);
  return Error(Code::kNotFound, "{} holds no snapshot that verifies", folder);
}

StatusOr<SavedTables> SavedAtOneInstant(const std::string& folder,
                                        const std::optional<KnownTables>& known,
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
  AddTablesOf(*newest, std::nullopt, saved);
  return saved;
}

}  // namespace stowtable::internal
