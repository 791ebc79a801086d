#include <algorithm>
#include <tuple>

#include "base/status.h"
#include "formats/bytes/unpack.h"
#include "formats/catalog.h"
#include "formats/element.h"
#include "formats/file_list.h"
#include "formats/readers.h"
#include "schema/key_dtype.h"
#include "stowtable/formats.h"

namespace stowtable {
namespace formats {
namespace {

absl::Status CheckTypeOptions(const ImportOptions& options) {
  if (options.key_dtype) {
    RETURN_IF_ERROR(At("--key-dtype", CheckKeyDType(*options.key_dtype)));
  }
  if (options.value_dtype && DTypeName(*options.value_dtype).empty()) {
    return Invalid("--value-dtype is not a dtype");
  }
  const Shape shape = options.value_shape.value_or(Shape{});
  if (std::any_of(shape.begin(), shape.end(), [](auto n) { return n < 0; })) {
    return Invalid("--value-shape has a negative dimension");
  }
  return absl::OkStatus();
}

absl::Status CheckImport(const FormatFacts& facts,
                         const std::vector<std::string>& paths,
                         const ImportOptions& options) {
  const bool keys = !options.keys_file.empty();
  const bool key_column = !options.key_column.empty();
  const bool value_columns = !options.value_columns.empty();
  RETURN_IF_ERROR(facts.Allow(kTakesKeys, "--keys", keys));
  RETURN_IF_ERROR(facts.Allow(kTakesKeyColumn, "--key-column", key_column));
  RETURN_IF_ERROR(
      facts.Allow(kTakesValueColumns, "--value-columns", value_columns));
  RETURN_IF_ERROR(
      facts.Allow(kTakesLayout, "--skip-lines", options.skip_lines != 0));
  RETURN_IF_ERROR(facts.Allow(kTakesLayout, "--decimal-mark",
                              options.decimal_mark.has_value()));
  RETURN_IF_ERROR(
      facts.Allow(kTakesTensor, "--tensor", !options.tensor.empty()));
  RETURN_IF_ERROR(facts.Allow(kTakesLayout, "--no-header", options.no_header));
  if (options.token_numbers && !keys && facts.format != Format::kVocab) {
    return Invalid("--token-numbers applies to the vocab format and to --keys");
  }
  if (options.allow_extra_rows && !keys &&
      !(key_column && facts.format == Format::kNpy)) {
    return Invalid("--allow-extra-rows applies only with --keys");
  }
  if (keys && (key_column || value_columns)) {
    return Invalid("with --keys there is no header, so columns have no names");
  }
  if (options.skip_lines < 0) return Invalid("--skip-lines is negative");
  if (const char mark = options.decimal_mark.value_or('.');
      mark != '.' && mark != ',') {
    return Invalid("--decimal-mark must be . or ,");
  }
  if (std::count(paths.begin(), paths.end(), "-") + (options.keys_file == "-") >
      1) {
    return Invalid("standard input can be read only once");
  }
  return CheckTypeOptions(options);
}

absl::Status ReadOneFile(const FormatFacts& facts, const FileList& files,
                         size_t index, const ImportOptions& options,
                         Sources& sources, KeyList& keys, RowSink& sink,
                         ShardMemory& shards) {
  const std::string& path = files.paths[index];
  // Raw arrays may begin with any bytes.
  ASSIGN_OR_RETURN(
      Input input,
      facts.format == Format::kRaw
          ? Input::Open(sources, path)
          : OpenUnpacked(sources, path,
                         facts.format == Format::kNpy ? options.tensor : ""));
  if (files.is_part[index]) {
    ASSIGN_OR_RETURN(const std::string_view start, input.Peek(1));
    if (start.empty()) return absl::OkStatus();
  }
  sink.StartFile(index);
  Reading job{options, sources, path,   input,
              keys,    sink,    shards, files.paths.size() > 1};
  return input.Diagnose(facts.read(job));
}

absl::Status ReadOnce(const FormatFacts& facts, const FileList& files,
                      const ImportOptions& options, Sources& sources,
                      RowSink& sink, ShardMemory& shards) {
  ASSIGN_OR_RETURN(KeyList keys, KeyList::Open(sources, options.keys_file, {},
                                               options, sink));
  shards.value_columns.clear();
  shards.headless = false;
  for (size_t i = 0; i < files.paths.size(); ++i) {
    RETURN_IF_ERROR(Blame(
        InputName(files.paths[i]),
        ReadOneFile(facts, files, i, options, sources, keys, sink, shards)));
  }
  RETURN_IF_ERROR(keys.Finish());
  RETURN_IF_ERROR(Blame(InputName(files.paths[0]), shards.tokens.Finish()));
  return Blame(InputName(files.paths.back()), sink.Finish());
}

absl::StatusOr<int64_t> ReadAll(const FileList& files,
                                const ImportOptions& options,
                                std::optional<TableOptions> merged,
                                Destination& destination) {
  ASSIGN_OR_RETURN(const FormatFacts facts, FactsOf(files.format));
  RETURN_IF_ERROR(CheckImport(facts, files.paths, options));
  Sources sources(files.paths, options.read_progress);
  RowSink sink(options, std::move(merged), destination);
  ShardMemory shards;
  absl::Status status;
  do {
    sources.Rewind();
    sources.KeepPipes(
        facts.Has(kGuessesDTypes) &&
        sink.MayWiden(facts.Has(kTakesLayout) && options.keys_file.empty()));
    status = ReadOnce(facts, files, options, sources, sink, shards);
  } while (absl::IsAborted(status));
  RETURN_IF_ERROR(status);
  return sink.rows();
}

// Not Store::GetTable, which would start loading the table into memory.
absl::StatusOr<std::optional<TableOptions>> FindDefinition(const Store& store,
                                                           TableName name) {
  if (name.container.empty()) name.container = "localhost";
  ASSIGN_OR_RETURN(const std::vector<TableInfo> tables, store.ListTables());
  for (const TableInfo& table : tables) {
    if (table.options.name() == name) return table.options;
  }
  return std::nullopt;
}

class TableDestination final : public Destination {
 public:
  // `definition` has all but the type.
  TableDestination(const Store& store, TableOptions definition,
                   LoadOptions options)
      : store_(store),
        definition_(std::move(definition)),
        options_(std::move(options)) {}

  absl::Status Begin(const TableOptions& type) override {
    loader_.reset();
    const auto type_of = [](auto& table) {
      return std::tie(table.key_dtype, table.value_dtype, table.key_shape,
                      table.value_shape);
    };
    table_ = definition_;
    // Attributes, such as TensorFlow's reserved keys, speak of the old type.
    if (type_of(std::as_const(table_)) != type_of(type)) table_.attributes = {};
    type_of(table_) = type_of(type);
    ASSIGN_OR_RETURN(loader_, store_.Load(table_, options_));
    return absl::OkStatus();
  }
  absl::Status Add(Elements keys, Elements values,
                   std::span<const int64_t> places) override {
    return NoteRepeat(loader_->Add(keys, values, places));
  }
  absl::StatusOr<int64_t> Finish() {
    absl::StatusOr<int64_t> rows = loader_->Finish();
    RETURN_IF_ERROR(NoteRepeat(rows.status()));
    return rows;
  }
  // Kept apart, as a reader would blame the line that it has since reached.
  const absl::Status& repeat() const { return repeat_; }
  const TableOptions& table() const { return table_; }

 private:
  absl::Status NoteRepeat(const absl::Status& status) {
    if (status.GetPayload(kRepeatedKeyPayload)) repeat_ = status;
    return status;
  }

  const Store& store_;
  const TableOptions definition_;
  const LoadOptions options_;
  TableOptions table_;
  std::optional<Loader> loader_;
  absl::Status repeat_;
};

std::string PlaceInFiles(int64_t place, const FormatFacts& facts,
                         const std::vector<std::string>& paths) {
  std::string words = fmt::format("{} {}", facts.Has(kLines) ? "line" : "row",
                                  place % kPlacesPerFile);
  if (paths.size() == 1) return words;
  return words + " of " + InputName(paths[place / kPlacesPerFile]);
}

absl::StatusOr<ImportResult> Import(const Store& store, const TableName& name,
                                    const std::vector<std::string>& named,
                                    const ImportOptions& options) {
  ASSIGN_OR_RETURN(const FileList files, FileList::Of(named, options));
  ASSIGN_OR_RETURN(const FormatFacts facts, FactsOf(files.format));
  const std::vector<std::string>& paths = files.paths;
  const bool keys = !options.keys_file.empty();

  ASSIGN_OR_RETURN(const auto old, FindDefinition(store, name));
  if (old && options.mode == LoadMode::kCreate) {
    return Error(Code::kAlreadyExists,
                 "table {} already exists; pass --mode replace or merge",
                 Quoted(name.shared_name));
  }
  const TableOptions fresh{.container = name.container,
                           .shared_name = name.shared_name,
                           .space = name.space};
  const auto name_place = [&](int64_t place) {
    return keys ? PlaceAmongKeys(place, options.keys_file)
                : PlaceInFiles(place, facts, paths);
  };
  TableDestination table(store, old.value_or(fresh),
                         {.mode = options.mode,
                          .on_duplicate = options.on_duplicate,
                          .dry_run = options.dry_run,
                          .progress = options.store_progress,
                          .name_place = name_place});
  const bool merge = options.mode == LoadMode::kMerge;
  const absl::StatusOr<int64_t> read =
      ReadAll(files, options, merge ? old : std::nullopt, table);
  const absl::StatusOr<int64_t> rows = read.ok() ? table.Finish() : read;
  if (!table.repeat().ok()) {
    return Invalid("{}{}; pass --on-duplicate first or last to keep one",
                   paths.size() == 1 && !keys ? InputName(paths[0]) + ": " : "",
                   Message(table.repeat()));
  }
  RETURN_IF_ERROR(rows.status());
  return ImportResult{facts.format, table.table(), *read, *rows};
}

}  // namespace

absl::StatusOr<int64_t> ReadFiles(Format format,
                                  const std::vector<std::string>& paths,
                                  const ImportOptions& options,
                                  std::optional<TableOptions> merged,
                                  Destination& destination) {
  return ReadAll({format, paths, std::vector<bool>(paths.size())}, options,
                 std::move(merged), destination);
}

}  // namespace formats

absl::StatusOr<ImportResult> ImportFiles(const Store& store,
                                         const TableName& table,
                                         const std::vector<std::string>& paths,
                                         const ImportOptions& options) {
  return CatchAsStatus(
      [&] { return formats::Import(store, table, paths, options); });
}

}  // namespace stowtable
