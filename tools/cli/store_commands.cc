// info, drop and compact.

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
  Json& time_to_live = json["time_to_live_seconds"];
  if (options.time_to_live != absl::InfiniteDuration()) {
    time_to_live = absl::ToDoubleSeconds(options.time_to_live);
  }
  json["attributes"] = Json::array();
  for (const auto& [name, value] : options.attributes) {
    Json& attribute = json["attributes"].emplace_back();
    SetBytes(attribute, "name", name);
    SetBytes(attribute, "value", value);
  }
  return json;
}

std::vector<std::string> TableCells(const TableInfo& table, uint64_t bytes) {
  const TableOptions& options = table.options;
  const bool expires = options.time_to_live != absl::InfiniteDuration();
  return {
      NameText(options.name()),
      DescribeType(options.key_dtype, options.key_shape),
      DescribeType(options.value_dtype, options.value_shape),
      std::to_string(table.rows),
      SizeText(bytes),
      TimeText(table.last_write),
      expires ? "rows live " + absl::FormatDuration(options.time_to_live) : ""};
}

class InfoCommand : public Command {
 public:
  explicit InfoCommand(const Invocation& invocation) : Command(invocation) {
    PathWord("PATH", path_);
    Examples("For a delta or a folder, it also lists the files of the chain.",
             {"info data", "info tuesday.stow", "info monday.stow --json"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const View view, OpenView(path_));
    const std::vector<SnapshotInfo> chain = view.Snapshots();
    uint64_t bytes = chain.empty() ? DatabaseBytes(path_) : 0;
    Json snapshots = Json::array();
    for (const SnapshotInfo& snapshot : chain) {
      bytes += snapshot.bytes;
      snapshots.push_back(SnapshotJson(snapshot));
    }

    Json tables = Json::array();
    std::vector<std::vector<std::string>> lines = {
        {"TABLE", "KEY", "VALUE", "ROWS", "SIZE", "LAST WRITE"}};
    for (const TableInfo& info : view.ListTables()) {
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
    if (!chain.empty()) text += "\n" + ChainText(chain);
    if (!tables.empty()) text += "\n" + Columns(lines);
    Report({{"kind", kind},
            {"bytes", bytes},
            {"snapshots", snapshots},
            {"tables", tables}},
           text);
    return Outcome::kDone;
  }

 private:
  std::string path_;
};

class DropCommand : public Command {
 public:
  explicit DropCommand(const Invocation& invocation) : Command(invocation) {
    Word("STORE", path_, "The store");
    TableWord(name_);
    parser().add_flag_callback(
        "--sparse-map", [this] { name_.space = Namespace::kSparseMaps; },
        "Drop the sparse tensors map of that name");
    Examples("Only a snapshot can bring the table back.", {"drop data prices"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, store.ListTables());
    ASSIGN_OR_RETURN(const TableInfo table, PickTable(tables, name_, path_));
    RETURN_IF_ERROR(store.DropTable(name_));
    RETURN_IF_ERROR(store.Close());
    Json json = NameJson(name_);
    json["rows"] = table.rows;
    Report(json, fmt::format("dropped {}, with {}\n", NameText(name_),
                             Counted(table.rows, "row")));
    return Outcome::kDone;
  }

 private:
  std::string path_;
  TableName name_;
};

class CompactCommand : public Command {
 public:
  explicit CompactCommand(const Invocation& invocation) : Command(invocation) {
    Word("STORE", path_, "The store");
    BudgetFlag();
    Examples("An open store does the same by itself, in time.",
             {"compact data"});
  }

  absl::StatusOr<Outcome> Run() override {
    const uint64_t before = DatabaseBytes(path_);
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    RETURN_IF_ERROR(store.Compact());
    RETURN_IF_ERROR(store.Close());
    const uint64_t after = DatabaseBytes(path_);
    Report({{"bytes_before", before}, {"bytes", after}},
           fmt::format("compacted {} from {} to {}\n", Shown(path_),
                       SizeText(before), SizeText(after)));
    return Outcome::kDone;
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Command> NewInfo(const Invocation& invocation) {
  return std::make_unique<InfoCommand>(invocation);
}

std::unique_ptr<Command> NewDrop(const Invocation& invocation) {
  return std::make_unique<DropCommand>(invocation);
}

std::unique_ptr<Command> NewCompact(const Invocation& invocation) {
  return std::make_unique<CompactCommand>(invocation);
}

}  // namespace stowtable::cli
