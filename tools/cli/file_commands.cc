// import and export.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status.h"
#include "command.h"
#include "names.h"
#include "progress.h"
#include "schema/definition.h"
#include "stowtable/formats.h"

namespace stowtable::cli {
namespace {

void AddFormatFlag(CLI::App& parser, std::optional<Format>& format) {
  const auto parse = [&format](const std::string& name) {
    const absl::StatusOr<Format> parsed = ParseFormat(name);
    if (!parsed.ok()) {
      throw CLI::ValidationError("--format",
                                 std::string(Message(parsed.status())));
    }
    format = *parsed;
  };
  parser
      .add_option_function<std::string>(
          "--format", parse,
          "word2vec, word2vec-binary, glove, fasttext, vocab,\n"
          "csv, tsv, jsonl, npy, safetensors, raw or parquet\n"
          "(default: by the file's extension)")
      ->option_text("NAME");
}

Shape ParseShapeFlag(const std::string& text) {
  Shape shape;
  if (text.empty() || text == "scalar") return shape;
  for (const absl::string_view size : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(size, &shape.emplace_back()) || shape.back() < 0) {
      throw CLI::ValidationError(
          "--value-shape must be like 16, 4,16 or scalar");
    }
  }
  return shape;
}

using DTypeChoices = std::vector<std::pair<std::string, std::optional<DType>>>;

DTypeChoices EveryDType() {
  DTypeChoices choices;
  for (uint8_t number = 1; !DTypeName(DType{number}).empty(); ++number) {
    choices.emplace_back(DTypeName(DType{number}), DType{number});
  }
  return choices;
}

class ImportCommand : public Command {
 public:
  explicit ImportCommand(CLI::App& app) : Command(app) {
    Word("STORE", path_, "The store, which is made if it is not there");
    TableWord(name_);
    Words("FILE", files_,
          "The file, its shards or their folder; - is standard input");
    AddFormatFlag(parser(), options_.format);
    Choice("--mode", options_.mode,
           {{"create", LoadMode::kCreate},
            {"replace", LoadMode::kReplace},
            {"merge", LoadMode::kMerge}},
           "create a new table (default), replace it, or merge");
    Choice("--on-duplicate", options_.on_duplicate,
           {{"error", OnDuplicate::kError},
            {"first", OnDuplicate::kFirst},
            {"last", OnDuplicate::kLast}},
           "For a repeated key: error (default), first or last");
    parser().add_flag("--dry-run", options_.dry_run,
                      "Read and check everything, and change nothing");
    DeclareTypeFlags();
    DeclareLayoutFlags();
    BudgetFlag();
    Examples("After an error or Ctrl-C the store is as it was.",
             {"import data words words.vec", "import data tokens vocab.txt",
              "import data prices prices.csv --key-column sku --mode replace"});
  }

  absl::StatusOr<Outcome> Run() override {
    ProgressBar bar;
    options_.read_progress = bar.Stage("reading", Unit::kBytes);
    options_.store_progress = bar.Stage("storing");
    const absl::StatusOr<Store> store = OpenStore(path_);
    ASSIGN_OR_RETURN(const ImportResult result, absl::IsNotFound(store.status())
                                                    ? ImportIntoNewStore()
                                                    : ImportInto(store));
    bar.Erase();
    ReportImport(result);
    return Outcome::kDone;
  }

 private:
  void DeclareTypeFlags() {
    Choice("--key-dtype", options_.key_dtype,
           {{"int32", DType::kInt32},
            {"int64", DType::kInt64},
            {"string", DType::kString},
            {"uint64", DType::kUint64}},
           "int32, int64, uint64 or string (default: as in the file)");
    Choice("--value-dtype", options_.value_dtype, EveryDType(),
           "float32, bfloat16, int64, string and so on");
    parser()
        .add_option_function<std::string>(
            "--value-shape",
            [this](const std::string& text) {
              options_.value_shape = ParseShapeFlag(text);
            },
            "The dimensions of one value, as in 4,16; or scalar")
        ->option_text("N,...");
    parser().add_flag("--allow-nan", options_.allow_nan,
                      "Accept NaN in a text file");
  }

  void DeclareLayoutFlags() {
    parser()
        .add_option("--key-column", options_.key_column,
                    "The column or member that holds the key")
        ->option_text("NAME");
    parser()
        .add_option("--value-columns", options_.value_columns,
                    "Those that hold the value")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("A,B");
    parser()
        .add_option("--skip-lines", options_.skip_lines,
                    "Lines to pass over above a csv or tsv header")
        ->option_text("N");
    parser().add_flag("--no-header", options_.no_header,
                      "The first row is data; columns are named 1, 2...");
    Choice("--decimal-mark", options_.decimal_mark, {{".", '.'}, {",", ','}},
           ". or , for numbers that leave it in doubt");
    parser()
        .add_option("--keys", options_.keys_file,
                    "A vocabulary or an npy array: the keys of a matrix")
        ->option_text("FILE");
    parser().add_flag("--allow-extra-rows", options_.allow_extra_rows,
                      "Leave out rows that --keys has no key for");
    Choice("--token-numbers", options_.token_numbers,
           {{"ids", TokenNumbers::kIds},
            {"counts", TokenNumbers::kCounts},
            {"text", TokenNumbers::kText}},
           "The numbers beside tokens are ids, counts or text");
    parser()
        .add_option("--tensor", options_.tensor,
                    "Which tensor of a safetensors file or an .npz")
        ->option_text("NAME");
  }

  // Closes the store.
  absl::StatusOr<ImportResult> ImportInto(const absl::StatusOr<Store>& store) {
    RETURN_IF_ERROR(store.status());
    absl::StatusOr<ImportResult> result =
        ImportFiles(*store, name_, files_, options_);
    absl::Status closed = store->Close();
    if (result.ok() && !closed.ok()) return closed;
    return result;
  }

  // The store stays only if it gets its table.
  absl::StatusOr<ImportResult> ImportIntoNewStore() {
    // There may be a directory already, such as a mount point.
    const absl::StatusOr<std::vector<std::string>> before =
        ListDirectory(path_);
    ASSIGN_OR_RETURN(const Store store, OpenStore(path_, OpenMode::kMustBeNew));
    absl::StatusOr<ImportResult> result = ImportInto(store);
    if (result.ok() && !options_.dry_run) return result;

    absl::Status removed = absl::IsNotFound(before.status())
                               ? RemoveTree(path_)
                               : RemoveAllBut(before);
    if (result.ok() && !removed.ok()) return removed;
    return result;
  }

  absl::Status RemoveAllBut(
      const absl::StatusOr<std::vector<std::string>>& kept) const {
    RETURN_IF_ERROR(kept.status());
    ASSIGN_OR_RETURN(const auto names, ListDirectory(path_));
    for (const std::string& name : names) {
      if (std::binary_search(kept->begin(), kept->end(), name)) continue;
      RETURN_IF_ERROR(RemoveTree(path_ + "/" + name));
    }
    return absl::OkStatus();
  }

  void ReportImport(const ImportResult& result) const {
    const TableOptions& table = result.table;
    Json json = NameJson(name_);
    json["format"] = FormatName(result.format);
    json.update(TypeJson(table));
    json["rows_read"] = result.rows_read;
    json["rows"] = result.rows;
    json["dry_run"] = options_.dry_run;
    const int64_t repeats = result.rows_read - result.rows;
    Report(
        json,
        fmt::format(
            "{} {} into {}: {}{}\n",
            options_.dry_run ? "would import" : "imported",
            Counted(result.rows, "row"), NameText(name_), DescribeType(table),
            repeats > 0 ? "; left out " + Counted(repeats, "repeat") : ""));
  }

  std::string path_;
  TableName name_;
  std::vector<std::string> files_;
  ImportOptions options_;
};

class ExportCommand : public Command {
 public:
  explicit ExportCommand(CLI::App& app) : Command(app) {
    PathWord("PATH", path_);
    TableWord(name_);
    Word("FILE", file_, "The file to write; - is standard output");
    AddFormatFlag(parser(), options_.format);
    parser()
        .add_option("--keys", options_.keys_file,
                    "Write the keys here, one a line, apart from the values")
        ->option_text("FILE");
    parser()
        .add_option("--tensor", options_.tensor,
                    "The tensor's name in a safetensors file")
        ->option_text("NAME");
    Examples(
        "The file appears whole or not at all. A name that ends in .gz, .bz2,\n"
        ".xz or .zst is compressed.",
        {"export data words words.csv.gz",
         "export data words vectors.npy --keys keys.txt",
         "export data words - --format jsonl"});
  }

  absl::StatusOr<Outcome> Run() override {
    for (std::string* file : {&file_, &options_.keys_file}) {
      if (*file == "/dev/stdout") *file = "-";
    }
    const bool to_stdout = file_ == "-" || options_.keys_file == "-";
    if (json_ && file_ == "-" && !options_.format) {
      options_.format = Format::kJsonl;
    }
    const bool to_terminal = to_stdout && isatty(STDOUT_FILENO) == 1;
    if (to_terminal && options_.format != Format::kJsonl) {
      return Invalid(
          "only jsonl escapes its keys for a terminal; use --format jsonl, or "
          "redirect the output");
    }
    ProgressBar bar(/*visible=*/!to_terminal);
    options_.progress = bar.Stage("exporting");
    ASSIGN_OR_RETURN(const View view, View::Open(path_));
    ASSIGN_OR_RETURN(const AnyTable table, GetTable(view, name_, path_));
    RETURN_IF_ERROR(CheckSpares(view));
    for (const std::string& file : {file_, options_.keys_file}) {
      if (file != "-") RETURN_IF_ERROR(CheckSparesStore(path_, file));
    }
    ASSIGN_OR_RETURN(const int64_t rows, ExportHoldingSigpipe(table));
    bar.Erase();
    if (to_stdout) return Outcome::kDone;

    Json json = NameJson(name_);
    json["rows"] = rows;
    Report(json, fmt::format("exported {} to {}\n", Counted(rows, "row"),
                             Shown(file_)));
    return Outcome::kDone;
  }

 private:
  // If the reader of standard output leaves, the signal ends the command only
  // once the export has removed its unfinished files.
  absl::StatusOr<int64_t> ExportHoldingSigpipe(const AnyTable& table) const {
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    absl::StatusOr<int64_t> rows = ExportFile(table, file_, options_);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return rows;
  }

  // An export replaces any file, but should not the snapshot that it reads.
  absl::Status CheckSpares(const View& view) const {
    for (const SnapshotInfo& snapshot : view.Snapshots()) {
      for (const std::string& file : {file_, options_.keys_file}) {
        std::error_code absent;
        if (std::filesystem::equivalent(snapshot.path, file, absent)) {
          return Invalid("{} is the snapshot being read; name another file",
                         file);
        }
      }
    }
    return absl::OkStatus();
  }

  std::string path_;
  TableName name_;
  std::string file_;
  ExportOptions options_;
};

}  // namespace

std::unique_ptr<Command> NewImport(CLI::App& app) {
  return std::make_unique<ImportCommand>(app);
}

std::unique_ptr<Command> NewExport(CLI::App& app) {
  return std::make_unique<ExportCommand>(app);
}

}  // namespace stowtable::cli
