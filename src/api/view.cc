#include "stowtable/view.h"

#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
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
      ASSIGN_OR_RETURN(TableSources tables, internal::ReadStore(path));
      return MakeView(ViewContent{std::move(tables), absl::Now()});
    }
    ASSIGN_OR_RETURN(auto chain, snapshot::OpenNewest(path));
    return MakeView(ViewContent::Of(std::move(chain)), path);
  });
}

StatusOr<bool> View::Refresh() const {
  return CatchAsStatus([this] { return state_->Refresh(); });
}

std::vector<TableInfo> View::ListTables() const {
  const auto content = state_->content.Get();
  std::vector<TableInfo> list;
  for (const auto& table : content->tables)
    list.push_back(InfoOf(table->options(), table->state()));
  return list;
}

std::vector<SnapshotInfo> View::Snapshots() const {
  const auto content = state_->content.Get();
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
      [&] { return state_->content.Get()->WriteSnapshot(path, options); });
}

Status View::Verify(const Progress& progress) const {
  return CatchAsStatus([&] { return state_->content.Get()->Verify(progress); });
}

}  // namespace stowtable
