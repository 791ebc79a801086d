// rename, copy, alter and drop.

#include <optional>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"
#include "schema/definition.h"

namespace stowtable::cli {
namespace {

// A command that changes one table as a whole.
class TableCommand : public Command {
 protected:
  explicit TableCommand(CLI::App& app) : Command(app) {
    Word("STORE", path_, "The store");
    TableWord(name_);
  }

  // Not through a handle, which would start to fill the table's cache.
  absl::StatusOr<TableInfo> Lookup(const Store& store,
                                   const TableName& name) const {
    ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, store.ListTables());
    return PickTable(tables, name, path_);
  }

  std::string path_;
  TableName name_;
};

// What rename and copy share.
class MoveCommand : public TableCommand {
 protected:
  using Move = decltype(&Store::CopyTable);

  explicit MoveCommand(CLI::App& app) : TableCommand(app) {
    Word("NEW", to_.shared_name, "The new shared name");
    const CLI::Option* container =
        parser()
            .add_option("--to-container", to_.container,
                        "The new container (default: that of TABLE)")
            ->option_text("NAME");
    parser().add_flag("--replace", replace_,
                      "Delete a table that has the new name");
    parser().callback([this, container] {
      if (container->empty()) to_.container = name_.container;
      if (Canonical(to_) != Canonical(name_)) return;
      throw CLI::ValidationError(
          "NEW is the same table as TABLE; give another name or "
          "--to-container");
    });
  }

  absl::StatusOr<Outcome> RunMove(Move move, const char* verb,
                                  const char* verb_past) const {
    ProgressBar bar;
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    RETURN_IF_ERROR(Lookup(store, name_).status());
    const absl::StatusOr<TableInfo> replaced = Lookup(store, to_);
    const absl::Status moved = (store.*move)(
        name_, to_, {.replace = replace_, .progress = bar.Stage(verb)});
    if (absl::IsAlreadyExists(moved)) {
      return Error(moved.code(), "{}; pass --replace to replace it",
                   Message(moved));
    }
    RETURN_IF_ERROR(moved);
    ASSIGN_OR_RETURN(const TableInfo table, Lookup(store, to_));
    RETURN_IF_ERROR(store.Close());
    bar.Erase();

    std::string text =
        fmt::format("{} {} to {}, with {}", verb_past, NameText(name_),
                    NameText(to_), Counted(table.rows, "row"));
    if (replaced.ok()) {
      text += "; replaced a table of " + Counted(replaced->rows, "row");
    }
    Report({{"from", NameJson(name_)},
            {"to", NameJson(to_)},
            {"rows", table.rows},
            {"replaced", replaced.ok()}},
           text + "\n");
    return Outcome::kDone;
  }

 private:
  TableName to_;
  bool replace_ = false;
};

class RenameCommand : public MoveCommand {
 public:
  explicit RenameCommand(CLI::App& app) : MoveCommand(app) {
    Examples("No rows move, so this is quick for a table of any size.",
             {"rename data draft final", "rename data final words --replace"});
  }

  absl::StatusOr<Outcome> Run() override {
    return RunMove(&Store::RenameTable, "renaming", "renamed");
  }
};

class CopyCommand : public MoveCommand {
 public:
  explicit CopyCommand(CLI::App& app) : MoveCommand(app) {
    BudgetFlag();
    Examples(
        "The copy has the table's attributes and time to live, and its rows' "
        "ages.\nAfter an error or Ctrl-C the store is as it was.",
        {"copy data words draft",
         "copy data words words --to-container archive"});
  }

  absl::StatusOr<Outcome> Run() override {
    return RunMove(&Store::CopyTable, "copying", "copied");
  }
};

// Abseil's durations, which may follow a number of days; or off.
absl::Duration ParseTimeToLive(const std::string& text) {
  if (text == "off") return absl::InfiniteDuration();
  const size_t d = text.find('d');
  const bool has_days = d != std::string::npos;
  const std::string rest = has_days ? text.substr(d + 1) : text;
  absl::Duration days;
  absl::Duration time;
  const bool parsed =
      text.find_first_of("+-") == std::string::npos &&
      (!has_days || (text.find_first_not_of("0123456789.") == d &&
                     absl::ParseDuration(text.substr(0, d) + "h", &days))) &&
      (rest.empty() || absl::ParseDuration(rest, &time));
  time += 24 * days;
  if (!parsed || time <= absl::ZeroDuration() ||
      time == absl::InfiniteDuration()) {
    throw CLI::ValidationError(
        "--time-to-live must be above 0 and like 30d, 1h30m or 45s; or off");
  }
  return time;
}

class AlterCommand : public TableCommand {
 public:
  explicit AlterCommand(CLI::App& app) : TableCommand(app) {
    parser()
        .add_option_function<std::string>(
            "--time-to-live",
            [this](const std::string& text) {
              changes_.time_to_live = ParseTimeToLive(text);
            },
            "How long a row stays after its last write, as in\n"
            "30d, 1h30m or 45s; or off")
        ->option_text("TIME");
    Repeated("--set", set_, "Set an attribute; may be repeated")
        ->option_text("NAME=VALUE");
    Repeated("--unset", unset_, "Remove an attribute; may be repeated")
        ->option_text("NAME");
    BudgetFlag();
    parser().callback([this] { GatherChanges(); });
    Examples(
        "The changes are made together or not at all. Rows keep their ages, so "
        "a\nshorter time removes those that are older. Turning expiry on or "
        "off rewrites\nthe table, and ages then count from now.",
        {"alter data words --time-to-live 30d --set owner=search --set v=2",
         "alter data words --time-to-live off --unset v"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    ASSIGN_OR_RETURN(const TableInfo before, Lookup(store, name_));
    for (const std::string& name : unset_) {
      if (before.options.attributes.contains(name)) continue;
      return Error(Code::kNotFound, "{} has no attribute {}", NameText(name_),
                   Quoted(name));
    }
    RETURN_IF_ERROR(store.AlterTable(name_, changes_, bar.Stage("rewriting")));
    ASSIGN_OR_RETURN(const TableInfo after, Lookup(store, name_));
    RETURN_IF_ERROR(store.Close());
    bar.Erase();

    const TableOptions& table = after.options;
    Json json = NameJson(name_);
    json.update(SettingsJson(table));
    Report(json,
           fmt::format("altered {}: {}, {}\n", NameText(name_),
                       HasExpiry(table) ? ExpiryText(table) : "no expiry",
                       Counted(std::ssize(table.attributes), "attribute")));
    return Outcome::kDone;
  }

 private:
  void GatherChanges() {
    for (const std::string& pair : set_) {
      const size_t equals = pair.find('=');
      if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError("--set takes NAME=VALUE, not " +
                                   Quoted(pair));
      }
      Change(pair.substr(0, equals), pair.substr(equals + 1));
    }
    for (const std::string& name : unset_) Change(name, std::nullopt);
    if (!changes_.time_to_live && changes_.attributes.empty()) {
      throw CLI::ValidationError(
          "there is nothing to change; give --time-to-live, --set or --unset");
    }
  }

  void Change(const std::string& name, std::optional<std::string> value) {
    if (changes_.attributes.emplace(name, std::move(value)).second) return;
    throw CLI::ValidationError(
        fmt::format("--set and --unset name the attribute {} more than once",
                    Quoted(name)));
  }

  std::vector<std::string> set_;
  std::vector<std::string> unset_;
  TableChanges changes_;
};

class DropCommand : public TableCommand {
 public:
  explicit DropCommand(CLI::App& app) : TableCommand(app) {
    parser().add_flag_callback(
        "--sparse-map", [this] { name_.space = Namespace::kSparseMaps; },
        "Drop the sparse tensors map of that name");
    Examples("Only a snapshot can bring the table back.", {"drop data prices"});
  }

  absl::StatusOr<Outcome> Run() override {
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_));
    ASSIGN_OR_RETURN(const TableInfo table, Lookup(store, name_));
    RETURN_IF_ERROR(store.DropTable(name_));
    RETURN_IF_ERROR(store.Close());
    Json json = NameJson(name_);
    json["rows"] = table.rows;
    Report(json, fmt::format("dropped {}, with {}\n", NameText(name_),
                             Counted(table.rows, "row")));
    return Outcome::kDone;
  }
};

}  // namespace

std::unique_ptr<Command> NewRename(CLI::App& app) {
  return std::make_unique<RenameCommand>(app);
}

std::unique_ptr<Command> NewCopy(CLI::App& app) {
  return std::make_unique<CopyCommand>(app);
}

std::unique_ptr<Command> NewAlter(CLI::App& app) {
  return std::make_unique<AlterCommand>(app);
}

std::unique_ptr<Command> NewDrop(CLI::App& app) {
  return std::make_unique<DropCommand>(app);
}

}  // namespace stowtable::cli
