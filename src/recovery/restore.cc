#include "recovery/restore.h"

#include "base/status.h"
#include "recovery/directory.h"
#include "snapshot/folder.h"

namespace stowtable::internal {
namespace {

// Whoever names a folder has not seen which file is its newest, and means the
// whole store. So that file must not leave out a table that an older one holds,
// or cost the store one of its `present` tables.
Status CheckLeavesNothingOut(const View& view,
                             const std::vector<TableName>& present) {
  const std::string& folder = Access::StateOf(view)->folder;
  if (folder.empty()) return OkStatus();
  const auto chain = ContentOf(view)->chain;
  const SnapshotInfo& newest = chain->last().info;
  ASSIGN_OR_RETURN(snapshot::Omissions omitted, snapshot::OmissionsOf(*chain));
  const bool is_partial = newest.whole_store == false;
  for (const TableName& name : present) {
    if (is_partial && !chain->Holds(name)) omitted.tables.insert(name);
  }
  if (omitted.tables.empty()) return OkStatus();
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

}  // namespace

StatusOr<TableSources> TablesToRestore(const View& view,
                                       const RestoreOptions& options,
                                       const std::vector<TableName>& present) {
  if (options.tables.empty())
    RETURN_IF_ERROR(CheckLeavesNothingOut(view, present));
  return ContentOf(view)->Select(options.tables);
}

Status RestoreNew(const View& view, const std::string& path,
                  const RestoreOptions& options) {
  ASSIGN_OR_RETURN(const TableSources sources,
                   TablesToRestore(view, options, {}));
  ASSIGN_OR_RETURN(const auto directory,
                   Directory::Lock(path, Directory::Use::kWriteOrCreate));
  Status existing = directory->ReadyStoreFile().status();
  if (existing.ok())
    return Error(Code::kAlreadyExists, "there is already a store at {}", path);
  if (!absl::IsNotFound(existing)) return existing;
  return directory->Create(sources, options.progress).status();
}

}  // namespace stowtable::internal
