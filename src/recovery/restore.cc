// Copying the tables of a view into a store. Nothing shows until all of them
// have been read, checked and written.

#include <set>
#include <utility>

#include "base/status.h"
#include "engine/engine.h"
#include "recovery/directory.h"
#include "storage/fold.h"
#include "stowtable/store.h"
#include "view/view_state.h"

namespace stowtable {
namespace {

// Whoever names a folder has not seen which file is its newest, and means the
// whole store. So that file must not leave out a table that an older one holds,
// or cost the store one of its `present` tables.
absl::Status CheckLeavesNothingOut(const View& view,
                                   const std::vector<TableName>& present) {
  const std::string& folder = internal::Access::StateOf(view)->folder;
  if (folder.empty()) return absl::OkStatus();
  const auto chain = internal::ContentOf(view)->chain;
  const SnapshotInfo& newest = chain->last().info;
  ASSIGN_OR_RETURN(snapshot::Omissions omitted, snapshot::OmissionsOf(*chain));
  const bool is_partial = newest.whole_store == false;
  for (const TableName& name : present) {
    if (is_partial && !chain->Holds(name)) omitted.tables.insert(name);
  }
  if (omitted.tables.empty()) return absl::OkStatus();
  const size_t more = omitted.tables.size() - 1;
  return Error(
      Code::kFailedPrecondition,
      "the newest snapshot in {}, {}, {} chosen tables only: it lacks {}{}. "
      "Name the file to restore{}, or choose tables with --table",
      folder, newest.path, is_partial ? "holds" : "may hold",
      Describe(*omitted.tables.begin()),
      more > 0 ? fmt::format(" and {} more", more) : "",
      omitted.newest_whole.empty()
          ? ""
          : fmt::format(" ({} is the newest of the whole store)",
                        omitted.newest_whole));
}

absl::StatusOr<TableSources> TablesToRestore(
    const std::string& snapshot, const RestoreOptions& options,
    const std::vector<TableName>& present = {}) {
  ASSIGN_OR_RETURN(const View view, View::Open(snapshot));
  if (options.tables.empty()) {
    RETURN_IF_ERROR(CheckLeavesNothingOut(view, present));
  }
  return internal::SelectTables(view, options.tables);
}

}  // namespace

absl::Status Store::RestoreNew(const std::string& snapshot,
                               const std::string& path,
                               const RestoreOptions& options) {
  using internal::Directory;
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const TableSources sources,
                     TablesToRestore(snapshot, options));
    ASSIGN_OR_RETURN(const auto directory,
                     Directory::Lock(path, Directory::Use::kWriteOrCreate));
    absl::Status existing = directory->ReadyStoreFile().status();
    if (existing.ok()) {
      return Error(Code::kAlreadyExists, "there is already a store at {}",
                   path);
    }
    if (!absl::IsNotFound(existing)) return existing;
    std::vector<internal::TableCopy> copies;
    for (const auto& source : sources) copies.push_back({source});
    return directory->Create(copies, options.progress).status();
  });
}

absl::Status Store::Restore(const std::string& snapshot,
                            const RestoreOptions& options) const {
  using internal::TableSet;
  return CatchAsStatus([&] {
    RETURN_IF_ERROR(engine_->context().Writable());
    std::vector<TableName> present;
    for (const auto& table : engine_->tables().All()) {
      if (!TableSet::IsPrivate(*table)) present.push_back(table->key());
    }
    ASSIGN_OR_RETURN(const TableSources sources,
                     TablesToRestore(snapshot, options, present));
    Meter meter(engine_->context().Guarded(options.progress),
                TotalRows(sources));
    std::vector<StoredTable> built;
    std::set<TableName> restored;
    for (const auto& source : sources) {
      ASSIGN_OR_RETURN(built.emplace_back(),
                       CopyTable(*engine_->context().database, *source, meter));
      restored.insert(source->options().name());
    }
    return engine_->tables().Switch([&](const TableSet::ByKey& tables) {
      TableSet::Changes changes;
      for (const StoredTable& table : built) {
        changes.push_back(TableSet::Put(tables, table));
      }
      for (const auto& [key, table] : tables) {
        if (options.tables.empty() && !restored.contains(key) &&
            !TableSet::IsPrivate(*table)) {
          changes.push_back({key, table, {}});
        }
      }
      return changes;
    });
  });
}

}  // namespace stowtable
