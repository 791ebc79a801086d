// snapshot and restore.

#include <set>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"

namespace stowtable::cli {
namespace {

// The view's tables that have these names, or all if there are no names.
absl::StatusOr<std::vector<TableInfo>> PickTables(
    const View& view, const std::vector<TableName>& names,
    const std::string& path) {
  const std::vector<TableInfo> all = view.ListTables();
  if (names.empty()) return all;
  std::vector<TableInfo> picked;
  for (const TableName& name : std::set(names.begin(), names.end())) {
    ASSIGN_OR_RETURN(picked.emplace_back(), PickTable(all, name, path));
  }
  return picked;
}

class SnapshotCommand : public Command {
 public:
  explicit SnapshotCommand(const Invocation& invocation) : Command(invocation) {
    PathWord("PATH", path_);
    Word("FILE", file_, "The snapshot to write");
    parser()
        .add_option("--since", options_.base,
                    "Write only what changed since this snapshot or\n"
                    "delta, which must lie in the same folder as FILE")
        ->option_text("BASE");
    parser()
        .add_option("--label", options_.label, "A note for `info` to show")
        ->option_text("TEXT");
    TableChoice("Only this table; may be repeated");
    Examples(
        "The file appears whole or not at all. Given a delta as PATH, this "
        "merges\nits chain into one file.",
        {"snapshot data monday.stow --label 'before the migration'",
         "snapshot data tuesday.stow --since monday.stow",
         "snapshot tuesday.stow merged.stow"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    options_.progress = bar.Stage("writing");
    options_.tables = chosen_tables();
    ASSIGN_OR_RETURN(const View view, OpenView(path_));
    ASSIGN_OR_RETURN(const auto tables,
                     PickTables(view, options_.tables, path_));
    ASSIGN_OR_RETURN(const SnapshotInfo snapshot,
                     view.WriteSnapshot(file_, options_));
    bar.Erase();
    const std::string content = snapshot.parent_id.empty()
                                    ? TotalsText(tables)
                                    : "changes since " + Shown(options_.base);
    Report(SnapshotJson(snapshot),
           fmt::format("wrote {}: {}, {}\n", Shown(file_), content,
                       SizeText(snapshot.bytes)));
    return Outcome::kDone;
  }

 private:
  std::string path_;
  std::string file_;
  SnapshotOptions options_;
};

class RestoreCommand : public Command {
 public:
  explicit RestoreCommand(const Invocation& invocation) : Command(invocation) {
    Word("FILE", source_, "A snapshot, a delta or a folder of snapshots");
    Word("STORE", path_, "The store, which is made if it is not there");
    TableChoice("Only this table; may be repeated");
    BudgetFlag();
    Examples(
        "Without --table an existing store becomes the snapshot: it loses the "
        "tables\nthat the snapshot lacks. After an error or Ctrl-C it is as it "
        "was.\nA folder is refused if its newest snapshot holds chosen tables "
        "only.",
        {"restore monday.stow copy", "restore monday.stow data --table words"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    const RestoreOptions options{.tables = chosen_tables(),
                                 .progress = bar.Stage("restoring")};
    ASSIGN_OR_RETURN(const auto tables, TablesToRestore(options));
    std::vector<TableInfo> dropped;
    const absl::StatusOr<Store> store = OpenStore(path_);
    if (absl::IsNotFound(store.status())) {
      RETURN_IF_ERROR(Store::RestoreNew(source_, path_, options));
    } else {
      RETURN_IF_ERROR(store.status());
      if (options.tables.empty()) {
        ASSIGN_OR_RETURN(dropped, store->ListTables());
        std::erase_if(dropped, [&](const TableInfo& table) {
          return PickTable(tables, table.options.name(), source_).ok();
        });
      }
      RETURN_IF_ERROR(store->Restore(source_, options));
      RETURN_IF_ERROR(store->Close());
    }
    bar.Erase();

    std::string text =
        fmt::format("restored {} into {}\n", TotalsText(tables), Shown(path_));
    for (const TableInfo& table : dropped) {
      text += fmt::format("dropped {}, which the snapshot lacks\n",
                          NameText(table.options.name()));
    }
    Report({{"tables", RowCountsJson(tables)},
            {"dropped", RowCountsJson(dropped)}},
           text);
    return Outcome::kDone;
  }

 private:
  absl::StatusOr<std::vector<TableInfo>> TablesToRestore(
      const RestoreOptions& options) const {
    ASSIGN_OR_RETURN(const View view, OpenView(source_));
    return PickTables(view, options.tables, source_);
  }

  std::string source_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> NewSnapshot(const Invocation& invocation) {
  return std::make_unique<SnapshotCommand>(invocation);
}

std::unique_ptr<Command> NewRestore(const Invocation& invocation) {
  return std::make_unique<RestoreCommand>(invocation);
}

}  // namespace stowtable::cli
