// csv and tsv as tables: which column is what, and how numbers are spelled.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/csv_doubts.h"
#include "formats/csv_rows.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/readers.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

// Exports call a scalar "value" and a vector's elements value_0, value_1...
constexpr std::string_view kFirstOfVector = "value_0";
constexpr std::string_view kTitleHint =
    "if a title stands above the header, pass --skip-lines";

struct Columns {
  // Trimmed; all empty if there is no header.
  std::vector<std::string> names;
  std::optional<size_t> key;
  std::vector<size_t> values;

  std::string Describe(size_t column) const {
    return "column " + (names[column].empty() ? std::to_string(column + 1)
                                              : Quoted(names[column]));
  }
};

// Spreadsheets add empty cells to the right of a table.
size_t UsedCells(const std::vector<Cell>& cells) {
  size_t used = cells.size();
  while (used > 0 && TrimSpaces(cells[used - 1].text).empty()) --used;
  return used;
}

// Finds columns by name: exactly if possible, or else in any letter case.
class ColumnIndex {
 public:
  explicit ColumnIndex(const std::vector<std::string>& names) : names_(names) {
    for (size_t i = 0; i < names.size(); ++i) {
      folded_.emplace(absl::AsciiStrToLower(names[i]), i);
    }
  }

  absl::StatusOr<size_t> Find(const std::string& name) const {
    const std::string wanted(TrimSpaces(name));
    std::vector<size_t> near;
    std::vector<size_t> exact;
    for (auto [at, end] = folded_.equal_range(absl::AsciiStrToLower(wanted));
         at != end; ++at) {
      (names_[at->second] == wanted ? exact : near).push_back(at->second);
    }
    const std::vector<size_t>& found = exact.empty() ? near : exact;
    if (found.size() == 1) return found[0];
    if (!found.empty()) {
      return Invalid("{} columns are named {}", found.size(), Quoted(name));
    }
    constexpr size_t kListed = 12;
    std::string list;
    for (size_t i = 0; i < std::min(names_.size(), kListed); ++i) {
      list += (i == 0 ? "" : ", ") + Quoted(names_[i]);
    }
    return Invalid("no column is named {}; the header has {}{}; {}",
                   Quoted(name), list, names_.size() > kListed ? "..." : "",
                   kTitleHint);
  }

 private:
  const std::vector<std::string>& names_;
  std::multimap<std::string, size_t> folded_;
};

// Whether the supposed header is a row of data, which would be lost. pandas
// numbers unnamed columns from 0, after an unnamed index, and that is a header.
bool LooksLikeData(const Columns& columns) {
  bool counts = columns.names[0].empty();
  for (size_t i = 0; i < columns.values.size(); ++i) {
    std::string name = absl::AsciiStrToLower(columns.names[columns.values[i]]);
    std::replace(name.begin(), name.end(), ',', '.');
    if (!IsNumber(name) && name != "true" && name != "false") return false;
    counts = counts && name == std::to_string(i);
  }
  return !counts;
}

absl::StatusOr<Columns> ColumnsOfHeader(const std::vector<Cell>& cells,
                                        const ImportOptions& options) {
  Columns columns{.names = {}, .key = 0, .values = {}};
  for (size_t i = 0, used = UsedCells(cells); i < used; ++i) {
    columns.names.emplace_back(TrimSpaces(cells[i].text));
  }
  const ColumnIndex index(columns.names);
  if (!options.key_column.empty()) {
    ASSIGN_OR_RETURN(columns.key, index.Find(options.key_column));
  }
  if (columns.names.size() < 2) {
    const bool separated =
        columns.names.size() == 1 &&
        columns.names[0].find_first_of(",;") != std::string::npos;
    return Invalid(
        "the header has one column, so no values; {}{}",
        separated ? "if commas or semicolons separate them, pass --format csv; "
                  : "",
        kTitleHint);
  }
  for (const std::string& name : options.value_columns) {
    ASSIGN_OR_RETURN(columns.values.emplace_back(), index.Find(name));
  }
  if (!columns.values.empty()) return columns;

  for (size_t i = 0; i < columns.names.size(); ++i) {
    if (i == columns.key) continue;
    if (columns.names[i].empty()) {
      return Invalid("column {} has no name; choose with --value-columns",
                     i + 1);
    }
    columns.values.push_back(i);
  }
  if (options.key_column.empty() && LooksLikeData(columns)) {
    return Invalid(
        "expected a header, but found values; add one, or pass --key-column "
        "if this is it, or --keys if the file has only values");
  }
  return columns;
}

Columns ColumnsOfBareRow(const std::vector<Cell>& cells) {
  Columns columns;
  columns.names.resize(std::max<size_t>(UsedCells(cells), 1));
  for (size_t i = 0; i < columns.names.size(); ++i) columns.values.push_back(i);
  return columns;
}

// Shards whose columns differ, if only in order, must not be run together.
absl::Status MatchShards(const Columns& columns,
                         std::vector<std::string>& first_names) {
  std::vector<std::string> names;
  names.reserve(columns.values.size());
  for (const size_t column : columns.values) {
    names.push_back(absl::AsciiStrToLower(columns.names[column]));
  }
  if (first_names.empty()) first_names = names;
  if (names == first_names) return absl::OkStatus();
  return Invalid(
      "the columns differ from those of the first file; choose with "
      "--value-columns");
}

bool WantsIntegers(const RowSink& sink) {
  return IsInteger(sink.given_value_dtype().value_or(DType::kFloat32));
}

class SheetReader {
 public:
  SheetReader(Reading& job, const CsvRows& rows, Columns columns)
      : job_(job),
        rows_(rows),
        columns_(std::move(columns)),
        marks_(job.options.decimal_mark, rows.separator(),
               WantsIntegers(job.sink)) {}

  absl::Status Declare() {
    const size_t width = columns_.values.size();
    if (width > kMaxWidth) {
      return Invalid("the row is wider than the limit of {} values", kMaxWidth);
    }
    const bool scalar =
        width == 1 && columns_.names[columns_.values[0]] != kFirstOfVector;
    RETURN_IF_ERROR(job_.sink.Declare(
        {.key_dtype = columns_.key ? DType::kInt64 : job_.keys.dtype(),
         .value_dtype = DType::kInt64,
         .value_shape =
             scalar ? Shape{} : Shape{static_cast<int64_t>(width)}}));
    if (!IsComplex(job_.sink.type().value_dtype)) return absl::OkStatus();
    return Invalid("complex numbers cannot be read from csv or tsv");
  }

  absl::Status AddRow() {
    const std::vector<Cell>& cells = rows_.cells();
    const size_t expected = columns_.names.size();
    if (cells.size() < expected || UsedCells(cells) > expected) {
      return WithHint(
          Invalid("expected {} cells, but found {}", expected, cells.size()));
    }
    if (added_ == 0) RETURN_IF_ERROR(Declare());
    RETURN_IF_ERROR(ReadKey());
    const MutableElements value = job_.sink.value();
    for (size_t i = 0; i < value.size(); ++i) {
      const size_t column = columns_.values[i];
      const absl::Status status = ReadValue(cells[column], value, i);
      if (!status.ok()) {
        return WithHint(Blame(columns_.Describe(column), status));
      }
    }
    if (GuessesStringKeys()) {
      keys_.Note(cells[*columns_.key].text, value, rows_.line());
    }
    ++added_;
    return job_.sink.Add(rows_.line());
  }

  absl::Status Finish() {
    // With no rows, only a dtype that was given makes a table.
    if (added_ == 0 && job_.sink.given_value_dtype()) return Declare();
    RETURN_IF_ERROR(keys_.Finish(!job_.options.key_column.empty()));
    return marks_.Finish();
  }

 private:
  bool GuessesStringKeys() const {
    return columns_.key && !job_.sink.given_key_dtype() &&
           job_.sink.type().key_dtype == DType::kString;
  }

  absl::Status ReadKey() {
    const MutableElements key = job_.sink.key();
    if (!columns_.key) return job_.keys.Next(key);
    const std::string_view text = rows_.cells()[*columns_.key].AsString();
    if (!job_.sink.given_key_dtype() && key.dtype() == DType::kInt64 &&
        !PlainInteger(text)) {
      return job_.sink.WidenKeys(DType::kString);
    }
    return ParseKeyElement(text, key, 0);
  }

  absl::Status ReadValue(const Cell& cell, MutableElements value, size_t i) {
    if (value.dtype() == DType::kString) {
      return job_.sink.ParseValue(cell.AsString(), value, i);
    }
    ASSIGN_OR_RETURN(const std::string_view text,
                     marks_.Respell(TrimSpaces(cell.text), rows_.line()));
    return job_.sink.ParseValue(text, value, i);
  }

  // A fault in the very first row is usually one of layout.
  absl::Status WithHint(const absl::Status& status) const {
    const bool advised = Message(status).find("; ") != std::string_view::npos;
    if (added_ > 0 || advised || !absl::IsInvalidArgument(status)) {
      return status;
    }
    return Invalid("{} ({})", Message(status),
                   columns_.key ? "see --skip-lines for a title, --key-column "
                                  "and --value-columns to choose columns, and "
                                  "--value-dtype string for text"
                                : "with --keys, pass over any header with "
                                  "--skip-lines");
  }

  Reading& job_;
  const CsvRows& rows_;
  const Columns columns_;
  DecimalMarks marks_;
  KeyDoubts keys_;
  int64_t added_ = 0;
};

absl::Status ReadSheet(Reading& job, Dialect dialect) {
  for (bool more = true; more && job.input.line() < job.options.skip_lines;) {
    ASSIGN_OR_RETURN(const auto line, job.input.NextLine());
    more = line.has_value();
  }
  CsvRows rows(job.input, dialect,
               job.sink.given_value_dtype() == DType::kString);
  ASSIGN_OR_RETURN(bool more, rows.Next());
  const bool header = job.options.keys_file.empty();
  if (!more && header && job.one_of_several) {
    return Invalid("the file is empty, without even a header");
  }
  if (!more) return absl::OkStatus();
  absl::StatusOr<Columns> columns =
      header ? ColumnsOfHeader(rows.cells(), job.options)
             : ColumnsOfBareRow(rows.cells());
  RETURN_IF_ERROR(BlameLine(rows.line(), columns.status()));
  RETURN_IF_ERROR(
      BlameLine(rows.line(), MatchShards(*columns, job.column_names)));
  SheetReader reader(job, rows, *std::move(columns));
  if (header) {
    ASSIGN_OR_RETURN(more, rows.Next());
  }
  while (more) {
    RETURN_IF_ERROR(BlameLine(rows.line(), reader.AddRow()));
    ASSIGN_OR_RETURN(more, rows.Next());
  }
  return reader.Finish();
}

absl::Status AppendCellOf(Elements elements, size_t i, Dialect dialect,
                          std::string& out) {
  if (elements.dtype() == DType::kString) {
    return AppendCell(elements.string(i), dialect, out);
  }
  AppendElement(elements, i, out);
  return absl::OkStatus();
}

absl::Status WriteSheet(Writing& job, Dialect dialect) {
  const TableOptions& table = job.table;
  const size_t width = ElementCount(table.value_shape);
  if (IsComplex(table.value_dtype) || width == 0 || width > kMaxWidth) {
    return job.Refuse(fmt::format("1 to {} real values a row", kMaxWidth));
  }
  if (job.keys != nullptr && table.value_dtype == DType::kString) {
    return job.Refuse("only numbers when there is a --keys file");
  }
  const char separator = dialect == Dialect::kTsv ? '\t' : ',';
  std::string line = "key";
  for (size_t i = 0; i < width; ++i) {
    line += separator;
    line += table.value_shape.empty() ? "value" : fmt::format("value_{}", i);
  }
  if (job.keys == nullptr) RETURN_IF_ERROR(job.output.WriteLine(line));
  return job.ForEachRow([&](Elements key, Elements value) {
    line.clear();
    RETURN_IF_ERROR(job.keys != nullptr ? WriteKeyLine(key, *job.keys)
                                        : AppendCellOf(key, 0, dialect, line));
    for (size_t i = 0; i < width; ++i) {
      if (!line.empty()) line += separator;
      RETURN_IF_ERROR(AppendCellOf(value, i, dialect, line));
    }
    return job.output.WriteLine(line);
  });
}

}  // namespace

absl::Status ReadCsv(Reading& job) { return ReadSheet(job, Dialect::kCsv); }
absl::Status ReadTsv(Reading& job) { return ReadSheet(job, Dialect::kTsv); }
absl::Status WriteCsv(Writing& job) { return WriteSheet(job, Dialect::kCsv); }
absl::Status WriteTsv(Writing& job) { return WriteSheet(job, Dialect::kTsv); }

}  // namespace stowtable::formats
