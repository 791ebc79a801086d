#include "view/view_state.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/status.h"
#include "snapshot/folder.h"
#include "snapshot/snapshot_writer.h"

namespace stowtable::internal {
namespace {

// A table of a view that never moves.
class FixedViewTable final : public TableHandle {
 public:
  explicit FixedViewTable(TableSourcePtr source)
      : TableHandle(source->options()), source_(std::move(source)) {}

  StatusOr<TableSourcePtr> Source() const override { return source_; }
  Status Find(const Column& keys, const Answers& answers) const override {
    return source_->Find(keys, answers);
  }

 private:
  const TableSourcePtr source_;
};

// A table of a folder's view. It holds no files between calls, so an idle
// handle does not keep deleted snapshots on the disk.
class FollowingViewTable final : public TableHandle {
 public:
  FollowingViewTable(const TableOptions& options,
                     std::shared_ptr<const ViewState> view)
      : TableHandle(options), name_(options.name()), view_(std::move(view)) {}

  StatusOr<TableSourcePtr> Source() const override {
    ASSIGN_OR_RETURN(TableSourcePtr source, view_->content.Get()->Find(name_));
    if (SameType(source->options(), options())) return source;
    return Error(Code::kNotFound, "{} was {} and is now {}; get it again",
                 Describe(name_), DescribeType(options()),
                 DescribeType(source->options()));
  }

 private:
  const TableName name_;
  const std::shared_ptr<const ViewState> view_;
};

}  // namespace

ViewContent ViewContent::Of(snapshot::Chain chain) {
  const auto held = std::make_shared<snapshot::Chain>(std::move(chain));
  return {held->tables(), held->last().info.time, held};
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
                           .progress = options.progress};
  std::optional<snapshot::Chain> base;
  if (!options.base.empty()) {
    ASSIGN_OR_RETURN(base, snapshot::OpenChain(options.base));
    plan.base = &*base;
  } else if (chain != nullptr && options.tables.empty()) {
    plan.StandInFor(chain->last());
  }
  return snapshot::Write(path, chosen, plan);
}

StatusOr<AnyTable> ViewState::GetTable(const TableName& name) const {
  ASSIGN_OR_RETURN(auto source, content.Get()->Find(Canonical(name)));
  if (folder.empty())
    return Access::Make<AnyTable>(std::make_shared<FixedViewTable>(source));
  return Access::Make<AnyTable>(std::make_shared<FollowingViewTable>(
      source->options(), shared_from_this()));
}

StatusOr<bool> ViewState::Refresh() {
  // If another thread moves the view first, start again from there.
  while (!folder.empty()) {
    const auto current = content.Get();
    ASSIGN_OR_RETURN(auto newer, snapshot::OpenNewer(folder, *current->chain));
    if (!newer) break;
    const auto next =
        std::make_shared<ViewContent>(ViewContent::Of(*std::move(newer)));
    if (content.Replace(current, next)) return true;
  }
  return false;
}

}  // namespace stowtable::internal
