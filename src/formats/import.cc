#include <algorithm>
#include <tuple>

#include "base/status.h"
#include "formats/catalog.h"
#include "formats/element.h"
#include "formats/readers.h"
#include "stowtable/formats.h"

namespace stowtable {
namespace formats {
namespace {

absl::Status CheckTypeOptions(const ImportOptions& options) {
  const DType key = options.key_dtype.value_or(DType::kString);
  if (key != DType::kInt32 && key != DType::kInt64 && key != DType::kString) {
    return Invalid("--key-dtype must be int32, int64 or string");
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
  RETURN_IF_ERROR(facts.Allow(kTakesColumns, "--key-column", key_column));
  RETURN_IF_ERROR(facts.Allow(kTakesColumns, "--value-columns", value_columns));
  RETURN_IF_ERROR(
      facts.Allow(kTakesLayout, "--skip-lines", options.skip_lines != 0));
  RETURN_IF_ERROR(facts.Allow(kTakesLayout, "--decimal-mark",
                              options.decimal_mark.has_value()));
  RETURN_IF_ERROR(
      facts.Allow(kTakesTensor, "--tensor", !options.tensor.empty()));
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

absl::Status ReadOnce(const FormatFacts& facts,
                      const std::vector<std::string>& paths,
                      const ImportOptions& options, Sources& sources,
                      RowSink& sink) {
  ASSIGN_OR_RETURN(KeyList keys, KeyList::Open(sources, options.keys_file));
  std::vector<std::string> column_names;
  // Raw arrays may begin with any bytes.
  const auto gzip =
      facts.format == Format::kRaw ? Input::Gzip::kNever : Input::Gzip::kDetect;
  for (size_t i = 0; i < paths.size(); ++i) {
    ASSIGN_OR_RETURN(Input input, Input::Open(sources, paths[i], gzip));
    sink.StartFile(i);
    Reading job{options, sources, paths[i],     input,
                keys,    sink,    column_names, paths.size() > 1};
    RETURN_IF_ERROR(Blame(InputName(paths[i]), facts.read(job)));
  }
  RETURN_IF_ERROR(keys.Finish());
  return Blame(InputName(paths.back()), sink.Finish());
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
                                    std::vector<std::string> paths,
                                    const ImportOptions& options) {
  if (paths.empty()) return Invalid("no file to import");
  ASSIGN_OR_RETURN(const FormatFacts facts, FactsFor(options.format, paths[0]));
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const FormatFacts other, FactsFor(options.format, path));
    if (other.format != facts.format) {
      return Invalid("{} is {}, but {} is {}", InputName(paths[0]), facts.name,
                     InputName(path), other.name);
    }
  }
  if (facts.format == Format::kRaw) {
    ASSIGN_OR_RETURN(paths, RawValueFiles(paths));
  }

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
    return PlaceInFiles(place, facts, paths);
  };
  TableDestination table(store, old.value_or(fresh),
                         {.mode = options.mode,
                          .on_duplicate = options.on_duplicate,
                          .dry_run = options.dry_run,
                          .progress = options.store_progress,
                          .name_place = name_place});
  const bool merge = options.mode == LoadMode::kMerge;
  const absl::StatusOr<int64_t> read = ReadFiles(
      facts.format, paths, options, merge ? old : std::nullopt, table);
  const absl::StatusOr<int64_t> rows = read.ok() ? table.Finish() : read;
  if (!table.repeat().ok()) {
    return Invalid("{}{}; pass --on-duplicate first or last to keep one",
                   paths.size() == 1 ? InputName(paths[0]) + ": " : "",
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
  ASSIGN_OR_RETURN(const FormatFacts facts, FactsFor(format, {}));
  RETURN_IF_ERROR(CheckImport(facts, paths, options));
  Sources sources(paths, options.read_progress);
  RowSink sink(options, std::move(merged), destination);
  absl::Status status;
  do {
    sources.Rewind();
    sources.KeepPipes(
        facts.Has(kTakesColumns) &&
        sink.MayWiden(facts.Has(kTakesLayout) && options.keys_file.empty()));
    status = ReadOnce(facts, paths, options, sources, sink);
  } while (absl::IsAborted(status));
  RETURN_IF_ERROR(status);
  return sink.rows();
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
