#include "view/view_state.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "base/meter.h"
#include "base/status.h"
#include "recovery/read_store.h"
#include "snapshot/folder.h"
#include "snapshot/snapshot_writer.h"
#include "stowtable/view.h"
#include "view/table_handle.h"

namespace stowtable {
namespace internal {
namespace {

// `name` is canonical. Allocates nothing, since every Find may come here.
absl::StatusOr<TableSourcePtr> SourceNamed(const ViewContent& content,
                                           const TableName& name) {
  const auto parts = [](const auto& of) {
    return std::tie(of.container, of.shared_name, of.space);
  };
  const auto found =
      std::partition_point(content.tables.begin(), content.tables.end(),
                           [&](const TableSourcePtr& t) {
                             return parts(t->options()) < parts(name);
                           });
  if (found != content.tables.end() &&
      parts((*found)->options()) == parts(name)) {
    return *found;
  }
  return Error(Code::kNotFound, "{} has no {}",
               content.chain ? content.chain->last().info.path : "the store",
               Describe(name));
}

absl::StatusOr<TableSources> SourcesNamed(const ViewContent& content,
                                          const std::vector<TableName>& names) {
  if (names.empty()) return content.tables;
  std::set<TableName> sorted;
  for (const TableName& name : names) sorted.insert(Canonical(name));
  TableSources tables;
  for (const TableName& name : sorted) {
    ASSIGN_OR_RETURN(tables.emplace_back(), SourceNamed(content, name));
  }
  return tables;
}

// A table of a view that never moves.
class FixedViewTable final : public TableHandle {
 public:
  explicit FixedViewTable(TableSourcePtr source)
      : TableHandle(source->options()), source_(std::move(source)) {}

  absl::Status Find(const Column& keys, const Answers& answers) const override {
    return source_->Find(keys, answers);
  }
  absl::StatusOr<TableState> State() const override { return source_->state(); }
  absl::StatusOr<TableSourcePtr> Source() const override { return source_; }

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

  absl::Status Find(const Column& keys, const Answers& answers) const override {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return source->Find(keys, answers);
  }
  absl::StatusOr<TableState> State() const override {
    ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
    return source->state();
  }
  absl::StatusOr<TableSourcePtr> Source() const override {
    ASSIGN_OR_RETURN(TableSourcePtr source,
                     SourceNamed(*view_->content.Get(), name_));
    if (SameType(source->options(), options())) return source;
    return Error(Code::kNotFound, "{} was {} and is now {}; get it again",
                 Describe(name_), DescribeType(options()),
                 DescribeType(source->options()));
  }

 private:
  const TableName name_;
  const std::shared_ptr<const ViewState> view_;
};

std::shared_ptr<const ViewContent> ChainContent(snapshot::Chain chain) {
  const auto held = std::make_shared<snapshot::Chain>(std::move(chain));
  return std::make_shared<ViewContent>(
      ViewContent{held->tables(), held->last().info.time, held});
}

View ViewOfChain(snapshot::Chain chain, std::string folder = {}) {
  return Access::Make<View>(std::make_shared<ViewState>(
      ChainContent(std::move(chain)), std::move(folder)));
}

}  // namespace

View MakeView(TableSources tables, absl::Time time) {
  return Access::Make<View>(std::make_shared<ViewState>(
      std::make_shared<ViewContent>(ViewContent{std::move(tables), time}), ""));
}

std::shared_ptr<const ViewContent> ContentOf(const View& view) {
  return Access::StateOf(view)->content.Get();
}

absl::StatusOr<TableSources> SelectTables(const View& view,
                                          const std::vector<TableName>& names) {
  return SourcesNamed(*ContentOf(view), names);
}

absl::StatusOr<View> OpenNewestVerified(const std::string& folder,
                                        const Progress& progress,
                                        std::vector<std::string>& skipped,
                                        snapshot::ChainFilter wanted) {
  absl::StatusOr<View> view =
      Error(Code::kNotFound, "{} holds no snapshot that verifies", folder);
  RETURN_IF_ERROR(snapshot::ForEachVerified(
      folder, progress, skipped, wanted, [&view](snapshot::Chain chain) {
        view = ViewOfChain(std::move(chain));
        return false;
      }));
  return view;
}

}  // namespace internal

absl::StatusOr<View> View::Open(const std::string& path) {
  return CatchAsStatus([&]() -> absl::StatusOr<View> {
    // Whatever is wrong with the path, opening it as a file will say.
    std::error_code ignored;
    if (path.find('\0') != std::string::npos ||
        !std::filesystem::is_directory(path, ignored)) {
      ASSIGN_OR_RETURN(auto chain, snapshot::OpenChain(path));
      return internal::ViewOfChain(std::move(chain));
    }
    if (internal::IsStore(path)) {
      ASSIGN_OR_RETURN(TableSources tables, internal::ReadStore(path));
      return internal::MakeView(std::move(tables), absl::Now());
    }
    ASSIGN_OR_RETURN(auto chain, snapshot::OpenNewest(path));
    return internal::ViewOfChain(std::move(chain), path);
  });
}

absl::StatusOr<bool> View::Refresh() const {
  if (state_->folder.empty()) return false;
  return CatchAsStatus([&]() -> absl::StatusOr<bool> {
    // If another thread moves the view first, start again from there.
    for (;;) {
      const auto current = state_->content.Get();
      ASSIGN_OR_RETURN(auto newer,
                       snapshot::OpenNewer(state_->folder, *current->chain));
      if (!newer) return false;
      if (state_->content.Replace(current,
                                  internal::ChainContent(*std::move(newer)))) {
        return true;
      }
    }
  });
}

std::vector<TableInfo> View::ListTables() const {
  const auto content = state_->content.Get();
  std::vector<TableInfo> list;
  for (const auto& table : content->tables) {
    list.push_back(InfoOf(table->options(), table->state()));
  }
  return list;
}

std::vector<SnapshotInfo> View::Snapshots() const {
  const auto content = state_->content.Get();
  std::vector<SnapshotInfo> list;
  if (content->chain == nullptr) return list;
  for (const auto& file : content->chain->files()) list.push_back(file.info);
  return list;
}

absl::StatusOr<AnyTable> View::GetTable(const TableName& name) const {
  return CatchAsStatus([&]() -> absl::StatusOr<AnyTable> {
    ASSIGN_OR_RETURN(auto source, internal::SourceNamed(*state_->content.Get(),
                                                        Canonical(name)));
    std::shared_ptr<internal::TableHandle> handle;
    if (state_->folder.empty()) {
      handle = std::make_shared<internal::FixedViewTable>(std::move(source));
    } else {
      handle = std::make_shared<internal::FollowingViewTable>(source->options(),
                                                              state_);
    }
    return internal::Access::Make<AnyTable>(std::move(handle));
  });
}

absl::StatusOr<SnapshotInfo> View::WriteSnapshot(
    const std::string& path, const SnapshotOptions& options) const {
  return CatchAsStatus([&]() -> absl::StatusOr<SnapshotInfo> {
    const auto content = state_->content.Get();
    ASSIGN_OR_RETURN(const TableSources tables,
                     internal::SourcesNamed(*content, options.tables));
    snapshot::WritePlan plan{
        .time = content->time,
        .label = options.label,
        .whole_store = content->IsWholeStore(tables.size()),
        .progress = options.progress};
    std::optional<snapshot::Chain> base;
    if (!options.base.empty()) {
      ASSIGN_OR_RETURN(base, snapshot::OpenChain(options.base));
      plan.base = &*base;
    } else if (content->chain != nullptr && options.tables.empty()) {
      plan.StandInFor(content->chain->last());
    }
    return snapshot::Write(path, tables, plan);
  });
}

absl::Status View::Verify(const Progress& progress) const {
  return CatchAsStatus([&]() -> absl::Status {
    const auto content = state_->content.Get();
    if (content->chain != nullptr) return content->chain->Verify(progress);
    Meter meter(progress, TotalRows(content->tables));
    RETURN_IF_ERROR(meter.Advance(0));
    for (const auto& table : content->tables) {
      RETURN_IF_ERROR(ReadAll(*table, meter));
      RETURN_IF_ERROR(table->CheckFiles());
    }
    return absl::OkStatus();
  });
}

}  // namespace stowtable
