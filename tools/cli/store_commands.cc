// info and compact.

#include <filesystem>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"
#include "schema/definition.h"

namespace stowtable::cli {
namespace {

// The size of a store's files, less its snapshots and its reserve.
uint64_t DatabaseBytes(const std::string& store) {
  uint64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file(store + "/db", error), end;
       file != end; file.increment(error)) {
    const uintmax_t size = file->file_size(error);
    if (!error && file->path().filename() != "RESERVE") bytes += size;
  }
  return bytes;
}

std::string ChainText(const std::vector<SnapshotInfo>& chain) {
  std::vector<std::vector<std::string>> lines = {
      {"SNAPSHOT", "TIME", "SIZE", "PARENT", "LABEL"}};
  for (const SnapshotInfo& snapshot : chain) {
    lines.push_back(
        {Shown(snapshot.path), TimeText(snapshot.time),
         SizeText(snapshot.bytes),
         snapshot.parent_id.empty() ? "-" : Shown(snapshot.parent_file),
         Shown(snapshot.label)});
  }
  return Columns(lines);
}

Json TableJson(const TableInfo& table, uint64_t bytes) {
  const TableOptions& options = table.options;
  Json json = NameJson(options.name());
  json.update(TypeJson(options));
  json["rows"] = table.rows;
  json["bytes"] = bytes;
  json["last_write"] = TimeJson(table.last_write);
  json.update(SettingsJson(options));
  return json;
}

std::vector<std::string> TableCells(const TableInfo& table, uint64_t bytes) {
  const TableOptions& options = table.options;
  return {NameText(options.name()),
          DescribeType(options.key_dtype, options.key_shape),
          DescribeType(options.value_dtype, options.value_shape),
          std::to_string(table.rows),
          SizeText(bytes),
          TimeText(table.last_write),
          HasExpiry(options) ? ExpiryText(options) : ""};
}

// Empty if no table has any.
std::string AttributesText(const std::vector<TableInfo>& tables) {
  std::vector<std::vector<std::string>> lines = {
      {"TABLE", "ATTRIBUTE", "VALUE"}};
  for (const TableInfo& table : tables) {
    for (const auto& [name, value] : table.options.attributes) {
      lines.push_back(
          {NameText(table.options.name()), Shown(name), Quoted(value)});
    }
  }
  return lines.size() > 1 ? "\n" + Columns(lines) : "";
}

// A feed's age is a matter of milliseconds, and a backup's of hours.
std::string AgeText(absl::Duration age) {
  return absl::FormatDuration(absl::Trunc(
      age, age < absl::Seconds(10) ? absl::Milliseconds(1) : absl::Seconds(1)));
}

class InfoCommand : public Command {
 public:
  explicit InfoCommand(CLI::App& app) : Command(app) {
    PathWord("PATH", path_);
    Examples(
        "For a delta or a folder, it also lists the files of the chain. For a "
        "folder,\nsuch as a store's feed, it says how old the rows are.",
        {"info data", "info tuesday.stow", "info monday.stow --json"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    const std::vector<SnapshotInfo> chain = view.Snapshots();
    uint64_t bytes = chain.empty() ? DatabaseBytes(path_) : 0;
    Json snapshots = Json::array();
    for (const SnapshotInfo& snapshot : chain) {
      bytes += snapshot.bytes;
      snapshots.push_back(SnapshotJson(snapshot));
    }

    const std::vector<TableInfo> infos = view.ListTables();
    Json tables = Json::array();
    std::vector<std::vector<std::string>> lines = {
        {"TABLE", "KEY", "VALUE", "ROWS", "SIZE", "LAST WRITE"}};
    for (const TableInfo& info : infos) {
      ASSIGN_OR_RETURN(const AnyTable table,
                       view.GetTable(info.options.name()));
      ASSIGN_OR_RETURN(const TableStats stats, table.Stats());
      tables.push_back(TableJson(info, stats.disk_bytes));
      lines.push_back(TableCells(info, stats.disk_bytes));
    }

    const char* kind = chain.empty()       ? "store"
                       : chain.size() == 1 ? "snapshot"
                                           : "chain";
    std::string text =
        fmt::format("{} {}: {}, {}\n", kind, Shown(path_),
                    Counted(std::ssize(lines) - 1, "table"), SizeText(bytes));
    if (!chain.empty() && chain.back().whole_store == false) {
      text += "it holds chosen tables, not the whole store\n";
    }
    Json age_seconds;
    if (std::error_code error;
        !chain.empty() && std::filesystem::is_directory(path_, error)) {
      const absl::Duration age = view.Age();
      age_seconds = absl::ToDoubleSeconds(age);
      text += fmt::format("its rows are {} old\n", AgeText(age));
    }
    if (!chain.empty()) text += "\n" + ChainText(chain);
    if (!tables.empty()) text += "\n" + Columns(lines);
    text += AttributesText(infos);
    Report({{"kind", kind},
            {"bytes", bytes},
            {"snapshots", snapshots},
            {"tables", tables},
            {"age_seconds", age_seconds}},
           text);
    return Outcome::kDone;
  }

 private:
  std::string path_;
};

class CompactCommand : public Command {
 public:
  explicit CompactCommand(CLI::App& app) : Command(app) {
    Word("STORE", path_, "The store");
    BudgetFlag();
    Examples(
        "An open store does the same by itself, in time. What is done "
        "before\nCtrl-C stays done.",
        {"compact data"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    const uint64_t before = DatabaseBytes(path_);
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    RETURN_IF_ERROR(store.Compact(bar.Stage("compacting")));
    RETURN_IF_ERROR(store.Close());
    bar.Erase();
    const uint64_t after = DatabaseBytes(path_);
    Report({{"bytes_before", before}, {"bytes", after}},
           fmt::format("compacted {} from {} to {}\n", Shown(path_),
                       SizeText(before), SizeText(after)));
    return Outcome::kDone;
  }

  std::string AfterInterrupt() const override {
    return "the store is sound; run compact again to finish";
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> NewInfo(CLI::App& app) {
  return std::make_unique<InfoCommand>(app);
}

std::unique_ptr<Command> NewCompact(CLI::App& app) {
  return std::make_unique<CompactCommand>(app);
}

}  // namespace stowtable::cli
