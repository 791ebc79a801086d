#include "stowtable/view.h"

#include <filesystem>
#include <utility>

#include "base/status.h"
#include "recovery/directory.h"
#include "snapshot/folder.h"
#include "view/view_state.h"

namespace stowtable {

StatusOr<View> View::Open(const std::string& path) {
  using internal::ViewContent;
  return CatchAsStatus([&]() -> StatusOr<View> {
    // Whatever is wrong with the path, opening it as a file will say.
    std::error_code ignored;
    if (path.find('\0') != std::string::npos ||
        !std::filesystem::is_directory(path, ignored)) {
      ASSIGN_OR_RETURN(auto chain, snapshot::OpenChain(path));
      return MakeView(ViewContent::Of(std::move(chain)));
    }
    if (internal::IsStore(path)) {
      ASSIGN_OR_RETURN(ViewContent content, internal::ReadStore(path));
      return MakeView(std::move(content));
    }
    ASSIGN_OR_RETURN(auto chain, snapshot::OpenNewest(path));
    return MakeView(ViewContent::Of(std::move(chain)), path);
  });
}

StatusOr<View> View::Follow(const std::string& path) {
  return CatchAsStatus([&]() -> StatusOr<View> {
    if (path.empty() || path.find('\0') != std::string::npos)
      return Invalid("{} is not a path", Quoted(path));
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) {
      return Invalid(
          "{} is a file, which never changes; follow its folder, or a store "
          "with a feed",
          path);
    }
    if (!internal::IsStore(path))
      return internal::FollowFolder(path, /*is_feed=*/false);
    ASSIGN_OR_RETURN(const std::string folder, internal::FindFeed(path));
    return internal::FollowFolder(folder, /*is_feed=*/true);
  });
}

absl::Duration View::Age() const { return state_->Age(); }

StatusOr<bool> View::Refresh() const {
  return CatchAsStatus([this] { return state_->Refresh(); });
}

std::vector<TableInfo> View::ListTables() const {
  const auto content = state_->Current();
  std::vector<TableInfo> list;
  for (const auto& table : content->tables)
    list.push_back(InfoOf(table->options(), table->state()));
  return list;
}

std::vector<SnapshotInfo> View::Snapshots() const {
  const auto content = state_->Current();
  std::vector<SnapshotInfo> list;
  if (content->chain == nullptr) return list;
  for (const auto& file : content->chain->files()) list.push_back(file.info);
  return list;
}

StatusOr<AnyTable> View::GetTable(const TableName& name) const {
  return CatchAsStatus([&] { return state_->GetTable(name); });
}

StatusOr<SnapshotInfo> View::WriteSnapshot(
    const std::string& path, const SnapshotOptions& options) const {
  return CatchAsStatus(
      [&] { return state_->Current()->WriteSnapshot(path, options); });
}

StatusOr<SnapshotInfo> View::WriteBackup(const std::string& folder,
                                         const BackupOptions& options) const {
  return CatchAsStatus([&]() -> StatusOr<SnapshotInfo> {
    if (folder.empty() || folder.find('\0') != std::string::npos)
      return Invalid("{} is not a path", Quoted(folder));
    std::error_code ignored;
    const bool is_database =
        internal::IsStore(folder + "/..") &&
        std::filesystem::equivalent(folder, folder + "/../db", ignored);
    if (is_database || internal::IsStore(folder))
      return Invalid("{} is a store, not a folder for backups", folder);
    return state_->Current()->WriteBackup(folder, options);
  });
}

Status View::Verify(const Progress& progress) const {
  return CatchAsStatus([&] { return state_->Current()->Verify(progress); });
}

}  // namespace stowtable
