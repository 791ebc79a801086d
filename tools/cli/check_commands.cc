// verify, diff and recover.

#include <cmath>

#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"
#include "schema/definition.h"
#include "stowtable/formats.h"

namespace stowtable::cli {
namespace {

class VerifyCommand : public Command {
 public:
  explicit VerifyCommand(CLI::App& app) : Command(app) {
    PathWord("PATH", path_);
    Examples("Reads everything and changes nothing. Exits with 1 on damage.",
             {"verify data", "verify tuesday.stow"});
  }

  absl::StatusOr<Outcome> Run() override {
    const absl::StatusOr<std::vector<TableInfo>> tables = VerifiedTables();
    if (json_ && absl::IsDataLoss(tables.status())) {
      Report({{"ok", false}, {"damage", Message(tables.status())}}, "");
    }
    RETURN_IF_ERROR(tables.status());
    Report({{"ok", true}, {"tables", RowCountsJson(*tables)}},
           fmt::format("{} is sound: {}\n", Shown(path_), TotalsText(*tables)));
    return Outcome::kDone;
  }

 private:
  absl::StatusOr<std::vector<TableInfo>> VerifiedTables() const {
    ProgressBar bar;
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    RETURN_IF_ERROR(view.Verify(bar.Stage("verifying")));
    return view.ListTables();
  }

  std::string path_;
};

// In the order of the enums.
constexpr const char* kDiffKinds[] = {"same", "rows_differ", "types_differ",
                                      "only_left", "only_right"};
constexpr const char* kChanges[] = {"only_left", "only_right", "changed"};
constexpr char kChangeMarks[] = {'-', '+', '~'};

class DiffCommand : public Command {
 public:
  explicit DiffCommand(CLI::App& app) : Command(app) {
    PathWord("LEFT", left_);
    Word("RIGHT", right_, "Another");
    const auto set_tolerance = [this](double tolerance) {
      if (std::isnan(tolerance) || tolerance < 0) {
        throw CLI::ValidationError("--tolerance must be 0 or more");
      }
      options_.tolerance = tolerance;
    };
    parser()
        .add_option_function<double>(
            "--tolerance", set_tolerance,
            "Floats this close are equal (default: compare bits)")
        ->option_text("X");
    parser()
        .add_option("--max-keys", options_.max_keys,
                    "Differing keys to show for each table (default: 10)")
        ->check(CLI::Range(0, 1'000'000))
        ->option_text("N");
    Examples(
        "Keys are marked - if only in LEFT, + if only in RIGHT, and ~ if "
        "changed.\nExits with 1 if there is any difference.",
        {"diff monday.stow data", "diff monday.stow data --tolerance 0.01"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    options_.progress = bar.Stage("comparing");
    ASSIGN_OR_RETURN(const View left, View::Open(left_));
    ASSIGN_OR_RETURN(const View right, View::Open(right_));
    ASSIGN_OR_RETURN(const auto diffs, Diff(left, right, options_));
    bar.Erase();

    const auto left_types = TypesByName(left);
    const auto right_types = TypesByName(right);
    bool same = true;
    Json tables = Json::array();
    std::string text;
    for (const TableDiff& diff : diffs) {
      same &= diff.kind == TableDiff::Kind::kSame;
      // A table on one side only has its type there.
      const bool only_left = diff.kind == TableDiff::Kind::kOnlyLeft;
      const bool only_right = diff.kind == TableDiff::Kind::kOnlyRight;
      const auto& was = (only_right ? right_types : left_types).at(diff.name);
      const auto& now = (only_left ? left_types : right_types).at(diff.name);
      tables.push_back(DiffJson(diff, was));
      text +=
          fmt::format("{}: {}\n", NameText(diff.name), Summary(diff, was, now));
      for (const TableDiff::Key& key : diff.first_keys) {
        text +=
            fmt::format("  {} {}\n", kChangeMarks[static_cast<int>(key.change)],
                        ToDisplayText(key.key, was.key_shape));
      }
    }
    Report({{"same", same}, {"tables", tables}}, text);
    return same ? Outcome::kDone : Outcome::kFailed;
  }

 private:
  static std::map<TableName, TableOptions> TypesByName(const View& view) {
    std::map<TableName, TableOptions> types;
    for (const TableInfo& table : view.ListTables()) {
      types[table.options.name()] = table.options;
    }
    return types;
  }

  static Json DiffJson(const TableDiff& diff, const TableOptions& type) {
    Json json = NameJson(diff.name);
    json["result"] = kDiffKinds[static_cast<int>(diff.kind)];
    json["same"] = diff.same;
    json["changed"] = diff.changed;
    json["only_left"] = diff.only_left;
    json["only_right"] = diff.only_right;
    json["first_keys"] = Json::array();
    for (const TableDiff::Key& key : diff.first_keys) {
      Json row = Json::parse(RowToJson(type, key.key, std::nullopt));
      row.erase("value");
      row["change"] = kChanges[static_cast<int>(key.change)];
      json["first_keys"].push_back(std::move(row));
    }
    return json;
  }

  std::string Summary(const TableDiff& diff, const TableOptions& was,
                      const TableOptions& now) const {
    const std::string left = Shown(left_);
    const std::string right = Shown(right_);
    switch (diff.kind) {
      case TableDiff::Kind::kSame:
        return "the same, " + Counted(diff.same, "row");
      case TableDiff::Kind::kRowsDiffer:
        return fmt::format(
            "{} the same, {} changed, {} only in {}, {} only in {}", diff.same,
            diff.changed, diff.only_left, left, diff.only_right, right);
      case TableDiff::Kind::kTypesDiffer:
        return fmt::format("{} in {}, but {} in {}", DescribeType(was), left,
                           DescribeType(now), right);
      case TableDiff::Kind::kOnlyLeft:
        return "only in " + left;
      case TableDiff::Kind::kOnlyRight:
        return "only in " + right;
    }
    return {};
  }

  std::string left_;
  std::string right_;
  DiffOptions options_;
};

// In the order of RecoveredTable::Source.
constexpr const char* kRecoverySources[] = {"intact", "salvaged", "snapshot",
                                            "lost"};

Json RecoveryJson(const RecoveryReport& report, bool dry_run) {
  Json json = {{"needed", report.needed},
               {"dry_run", dry_run},
               {"damage", report.damage}};
  SetBytes(json, "set_aside", report.set_aside);
  json["skipped_snapshots"] = report.skipped_snapshots;
  json["tables"] = Json::array();
  for (const RecoveredTable& table : report.tables) {
    Json& entry = json["tables"].emplace_back(NameJson(table.name));
    entry["source"] = kRecoverySources[static_cast<int>(table.source)];
    entry["rows"] = table.rows;
    entry["as_of"] = TimeJson(table.as_of);
    SetBytes(entry, "snapshot", table.snapshot);
    entry["damage"] = table.damage;
  }
  return json;
}

std::string RecoveryText(const RecoveryReport& report, bool dry_run) {
  if (!report.needed) return "the store is sound, and was left alone\n";
  std::string text;
  if (!report.damage.empty()) text += "damage: " + report.damage + "\n";
  for (const std::string& skipped : report.skipped_snapshots) {
    text += "skipped: " + skipped + "\n";
  }
  std::vector<std::vector<std::string>> lines = {
      {"TABLE", "FROM", "ROWS", "LAST WRITE KEPT"}};
  for (const RecoveredTable& table : report.tables) {
    const bool lost = table.source == RecoveredTable::Source::kLost;
    lines.push_back({NameText(table.name),
                     table.source == RecoveredTable::Source::kSnapshot
                         ? Shown(table.snapshot)
                         : kRecoverySources[static_cast<int>(table.source)],
                     lost ? "-" : std::to_string(table.rows),
                     lost ? "-" : TimeText(table.as_of)});
    if (!table.damage.empty() && table.damage != report.damage) {
      text += fmt::format("{}: {}\n", NameText(table.name), table.damage);
    }
  }
  text = ShownMessage(text) + "\n" + Columns(lines) + "\n";
  if (dry_run) return text + "this was a dry run, so nothing was changed\n";
  if (report.set_aside.empty()) return text + "recovered\n";
  return fmt::format("{}recovered; the damaged database is kept in {}\n", text,
                     Shown(report.set_aside));
}

class RecoverCommand : public Command {
 public:
  explicit RecoverCommand(CLI::App& app) : Command(app) {
    Word("STORE", path_, "The store");
    parser().add_flag("--dry-run", options_.dry_run,
                      "Report what would be kept, and change nothing");
    parser()
        .add_option("--snapshots", options_.snapshot_folder,
                    "The snapshots to use (default: the store's own)")
        ->option_text("DIR");
    parser().add_flag("--snapshot-only", options_.snapshot_only,
                      "Salvage nothing, so all tables are of one instant");
    Examples(
        "The damaged database is set aside, never deleted. If this is "
        "interrupted,\nrun it again. Exits with 1 if a table is lost.",
        {"recover copy --snapshots backups --dry-run",
         "recover copy --snapshots backups"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    options_.progress = bar.Stage("recovering");
    ASSIGN_OR_RETURN(const RecoveryReport report,
                     Store::Recover(path_, options_));
    bar.Erase();
    Report(RecoveryJson(report, options_.dry_run),
           RecoveryText(report, options_.dry_run));
    for (const RecoveredTable& table : report.tables) {
      if (table.source == RecoveredTable::Source::kLost) {
        return Outcome::kFailed;
      }
    }
    return Outcome::kDone;
  }

 private:
  std::string path_;
  RecoverOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewVerify(CLI::App& app) {
  return std::make_unique<VerifyCommand>(app);
}

std::unique_ptr<Command> NewDiff(CLI::App& app) {
  return std::make_unique<DiffCommand>(app);
}

std::unique_ptr<Command> NewRecover(CLI::App& app) {
  return std::make_unique<RecoverCommand>(app);
}

}  // namespace stowtable::cli
