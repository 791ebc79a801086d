// snapshot and restore.

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>

#include "base/file.h"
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
  std::vector<TableInfo> all = view.ListTables();
  if (names.empty()) return all;
  std::vector<TableInfo> picked;
  for (const TableName& name : std::set(names.begin(), names.end())) {
    ASSIGN_OR_RETURN(picked.emplace_back(), PickTable(all, name, path));
  }
  return picked;
}

// Empty if the folder cannot be listed. Writing there then says why.
std::set<std::string> SnapshotsIn(const std::string& folder) {
  std::set<std::string> paths;
  for (const std::string& name :
       ListDirectory(folder).value_or(std::vector<std::string>())) {
    if (name.ends_with(".stow")) {
      paths.insert(std::filesystem::path(folder) / name);
    }
  }
  return paths;
}

class SnapshotCommand : public Command {
 public:
  explicit SnapshotCommand(CLI::App& app) : Command(app) {
    PathWord("PATH", path_);
    Word("FILE", target_, "The snapshot to write, or a folder of backups");
    parser()
        .add_option("--since", base_,
                    "Write only what changed since this snapshot or\n"
                    "delta, which must lie in the same folder as FILE")
        ->option_text("BASE");
    parser()
        .add_option("--label", label_, "A note for `info` to show")
        ->option_text("TEXT");
    TableChoice("Only this table; may be repeated");
    Number("--keep", backup_.chains_kept, 1,
           "Delete all but this many of the folder's chains,\n"
           "once those have verified (default: keep all)");
    Number("--deltas-per-chain", backup_.deltas_per_chain, 0,
           "Deltas between a folder's full snapshots (default: 7)");
    parser().callback([this] { ChooseFileOrFolder(); });
    Examples(
        "The file appears whole or not at all. Given a delta as PATH, this "
        "merges\nits chain into one file.\n\n"
        "FILE is a folder if it is one already, ends in a slash or comes with "
        "--keep.\nIt then gets the next backup, a delta or a full snapshot, "
        "under a new name.",
        {"snapshot data monday.stow --label 'before the migration'",
         "snapshot data tuesday.stow --since monday.stow",
         "snapshot tuesday.stow merged.stow",
         "snapshot data nightly --keep 2"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    ASSIGN_OR_RETURN(const auto tables,
                     PickTables(view, chosen_tables(), path_));
    RETURN_IF_ERROR(CheckSparesStore(path_, target_));
    const Progress progress = bar.Stage(is_backup_ ? "backing up" : "writing");
    ASSIGN_OR_RETURN(
        const SnapshotInfo snapshot,
        is_backup_ ? WriteBackup(view, progress) : WriteFile(view, progress));
    bar.Erase();

    const std::string content =
        snapshot.parent_id.empty()
            ? TotalsText(tables)
            : "changes since " +
                  Shown(is_backup_ ? snapshot.parent_file : base_);
    std::string text = fmt::format("wrote {}: {}, {}\n",
                                   Shown(is_backup_ ? snapshot.path : target_),
                                   content, SizeText(snapshot.bytes));
    Json json = SnapshotJson(snapshot);
    if (is_backup_) json["deleted"] = Json::array();
    for (const std::string& path : deleted_) {
      SetBytes(json["deleted"].emplace_back(), "path", path);
      text += fmt::format("deleted {}\n", Shown(path));
    }
    Report(json, text);
    return Outcome::kDone;
  }

  std::string AfterInterrupt() const override {
    if (added_.empty()) return Command::AfterInterrupt();
    return added_.back() + " was written, but no older backup was deleted";
  }

 private:
  void ChooseFileOrFolder() {
    const auto given = [this](const char* flag) {
      return parser().count(flag) > 0;
    };
    std::error_code absent;
    const bool names_folder = target_.ends_with('/') ||
                              std::filesystem::is_directory(target_, absent);
    is_backup_ = names_folder || given("--keep");
    if (is_backup_ && given("--since")) {
      throw CLI::ValidationError(fmt::format(
          "--since does not go with {}: a backup chooses its own parent",
          given("--keep") ? "--keep" : "a folder"));
    }
    const bool names_file =
        target_.ends_with(".stow") || std::filesystem::exists(target_, absent);
    if (given("--keep") && names_file && !names_folder) {
      throw CLI::ValidationError(
          fmt::format("--keep is for a folder, but {} names a file", target_));
    }
    if (!is_backup_ && given("--deltas-per-chain")) {
      throw CLI::ValidationError(
          "--deltas-per-chain is for a folder; end its name with a slash");
    }
  }

  absl::StatusOr<SnapshotInfo> WriteFile(const View& view,
                                         const Progress& progress) const {
    return view.WriteSnapshot(target_, {.tables = chosen_tables(),
                                        .base = base_,
                                        .label = label_,
                                        .progress = progress});
  }

  absl::StatusOr<SnapshotInfo> WriteBackup(const View& view,
                                           const Progress& progress) {
    backup_.tables = chosen_tables();
    backup_.label = label_;
    backup_.progress = progress;
    const std::set<std::string> before = SnapshotsIn(target_);
    absl::StatusOr<SnapshotInfo> written = view.WriteBackup(target_, backup_);
    const std::set<std::string> after = SnapshotsIn(target_);
    std::ranges::set_difference(after, before, std::back_inserter(added_));
    std::ranges::set_difference(before, after, std::back_inserter(deleted_));
    return written;
  }

  std::string path_;
  std::string target_;
  std::string base_;
  std::string label_;
  bool is_backup_ = false;
  BackupOptions backup_;
  // What a backup has done to its folder.
  std::vector<std::string> added_;
  std::vector<std::string> deleted_;
};

class RestoreCommand : public Command {
 public:
  explicit RestoreCommand(CLI::App& app) : Command(app) {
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
    RETURN_IF_ERROR(TablesOf(source_).status());
    std::vector<TableInfo> dropped;
    const absl::StatusOr<Store> store = OpenStore(path_);
    if (absl::IsNotFound(store.status())) {
      RETURN_IF_ERROR(Store::RestoreNew(source_, path_, options));
    } else {
      RETURN_IF_ERROR(store.status());
      if (options.tables.empty()) {
        ASSIGN_OR_RETURN(dropped, store->ListTables());
      }
      RETURN_IF_ERROR(store->Restore(source_, options));
      RETURN_IF_ERROR(store->Close());
    }
    // Not the source's, which a writer may have changed since it was checked.
    ASSIGN_OR_RETURN(const auto tables, TablesOf(path_));
    std::erase_if(dropped, [&](const TableInfo& table) {
      return PickTable(tables, table.options.name(), path_).ok();
    });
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
  absl::StatusOr<std::vector<TableInfo>> TablesOf(
      const std::string& path) const {
    ASSIGN_OR_RETURN(const View view, View::Open(path));
    return PickTables(view, chosen_tables(), path);
  }

  std::string source_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> NewSnapshot(CLI::App& app) {
  return std::make_unique<SnapshotCommand>(app);
}

std::unique_ptr<Command> NewRestore(CLI::App& app) {
  return std::make_unique<RestoreCommand>(app);
}

}  // namespace stowtable::cli
