// What can be done with tables at one instant.

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/file.h"
#include "snapshot/folder.h"
#include "snapshot/series.h"
#include "view/view_state.h"

namespace stowtable::internal {

ViewContent ViewContent::Of(snapshot::Chain chain) {
  const auto held = std::make_shared<snapshot::Chain>(std::move(chain));
  return {
      held->tables(), held->last().info.time, held, {}, held->last().store_id};
}

StatusOr<TableSourcePtr> ViewContent::Find(const TableName& name) const {
  const auto parts = [](const auto& of) {
    return std::tie(of.container, of.shared_name, of.space);
  };
  const auto found = std::ranges::partition_point(
      tables,
      [&](const auto& table) { return parts(table->options()) < parts(name); });
  if (found != tables.end() && parts((*found)->options()) == parts(name))
    return *found;
  return Error(Code::kNotFound, "{} has no {}",
               chain ? chain->last().info.path : "the store", Describe(name));
}

StatusOr<TableSources> ViewContent::Select(
    const std::vector<TableName>& names) const {
  if (names.empty()) return tables;
  std::set<TableName> sorted;
  for (const TableName& name : names) sorted.insert(Canonical(name));
  TableSources selected;
  for (const TableName& name : sorted) {
    ASSIGN_OR_RETURN(selected.emplace_back(), Find(name));
  }
  return selected;
}

Status ViewContent::Verify(const Progress& progress) const {
  if (chain != nullptr) return chain->Verify(progress);
  Meter meter(progress, TotalRows(tables));
  RETURN_IF_ERROR(meter.Advance(0));
  for (const auto& table : tables) {
    RETURN_IF_ERROR(ReadAll(*table, meter));
    RETURN_IF_ERROR(table->CheckFiles());
  }
  return OkStatus();
}

StatusOr<SnapshotInfo> ViewContent::WriteSnapshot(
    const std::string& path, const SnapshotOptions& options) const {
  ASSIGN_OR_RETURN(const TableSources chosen, Select(options.tables));
  snapshot::WritePlan plan{.time = time,
                           .label = options.label,
                           .whole_store = IsWholeStore(chosen.size()),
                           .store_id = store_id,
                           .progress = options.progress};
  std::optional<snapshot::Chain> base;
  if (!options.base.empty()) {
    ASSIGN_OR_RETURN(base, snapshot::OpenChain(options.base));
    plan.base = &*base;
  } else if (chain != nullptr && options.tables.empty()) {
    plan.StandInFor(chain->last());
  }
  SyncStore();
  return snapshot::Write(path, chosen, plan);
}

StatusOr<SnapshotInfo> ViewContent::WriteBackup(
    const std::string& folder, const BackupOptions& options) const {
  if (options.chains_kept < 0 || options.deltas_per_chain < 0)
    return Invalid("chains_kept and deltas_per_chain cannot be negative");
  ASSIGN_OR_RETURN(const TableSources chosen, Select(options.tables));
  RETURN_IF_ERROR(MakeDirectory(folder));
  ASSIGN_OR_RETURN(const auto lock, snapshot::LockFolder(folder));
  ASSIGN_OR_RETURN(const auto series, snapshot::Series::List(folder));
  ASSIGN_OR_RETURN(auto last, series.OpenSoundLast("", options.progress));
  if (last && !last->files().front().MayBeOf(store_id)) last.reset();
  // In time the new chains would have the fuller ones deleted.
  const auto newest = snapshot::OpenNewest(folder);
  for (const auto& table : newest.ok() ? newest->tables() : TableSources()) {
    const TableName name = table->options().name();
    const auto is_it = [&](const auto& each) {
      return Canonical(each) == name;
    };
    if (options.tables.empty() || std::ranges::any_of(options.tables, is_it))
      continue;
    return Error(Code::kFailedPrecondition,
                 "the backups in {} hold {}, which this one would leave out; "
                 "give it a folder of its own",
                 folder, Describe(name));
  }
  SyncStore();
  ASSIGN_OR_RETURN(SnapshotInfo info,
                   series.Add(chosen, last, options.deltas_per_chain,
                              {.time = time,
                               .label = options.label,
                               .whole_store = IsWholeStore(chosen.size()),
                               .store_id = store_id,
                               .progress = options.progress}));
  if (options.chains_kept == 0) return info;
  const Status trimmed = CatchAsStatus([&] {
    ASSIGN_OR_RETURN(auto grown, snapshot::Series::List(folder));
    // A slip in a crontab, or an empty store in place of a lost one, must not
    // cost anybody's backups.
    grown.KeepOnlyThoseOf(store_id);
    return grown.Trim(options.chains_kept, options.progress);
  });
  RETURN_IF_ERROR(At(fmt::format("after writing {}", info.path), trimmed));
  return info;
}

// A WAL that has gone was flushed. If the disk fails, saving the rows matters
// more.
void ViewContent::SyncStore() const {
  for (const std::string& path : unsynced) {
    if (const auto file = File::Open(path, O_RDONLY); file.ok())
      file->Sync().IgnoreError();
  }
}

}  // namespace stowtable::internal
