// csv and tsv as tables.

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/cell.h"
#include "formats/csv_columns.h"
#include "formats/csv_doubts.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/readers.h"
#include "formats/records/csv_rows.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

// Exports call a scalar "value" and a vector's elements value_0, value_1...
constexpr std::string_view kFirstOfVector = "value_0";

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
  SheetReader(Reading& job, char separator, Columns columns)
      : job_(job),
        columns_(std::move(columns)),
        marks_(job.options.decimal_mark, separator, WantsIntegers(job.sink)) {}

  absl::Status AddRow(const CsvRow& row) {
    const size_t expected = columns_.names.size();
    if (row.cells.size() < expected || row.UsedCells() > expected) {
      return WithHint(Invalid("expected {} cells, but found {}", expected,
                              row.cells.size()));
    }
    if (shapes_.empty()) RETURN_IF_ERROR(Declare(row));
    const absl::StatusOr<bool> keyed = ReadKey(row);
    if (!keyed.ok() || !*keyed) return keyed.status();
    const MutableElements value = job_.sink.value();
    for (size_t i = 0, at = 0; i < columns_.values.size(); ++i) {
      const size_t column = columns_.values[i];
      const absl::Status status =
          shapes_[i] ? ReadVector(row.cells[column], *shapes_[i], value, at)
                     : ReadScalar(row.cells[column], row.line, value, at++);
      if (!status.ok()) {
        return WithHint(Blame(columns_.Describe(column), status));
      }
    }
    if (GuessesStringKeys()) {
      keys_.Note(row.cells[*columns_.key].text, value, row.line);
    }
    ++added_;
    return job_.keys.Add(job_.sink, row.line);
  }

  const KeyDoubts& key_doubts() const { return keys_; }

  absl::Status Finish() {
    // With no rows, only a dtype that was given makes a table.
    if (shapes_.empty() && job_.sink.given_value_dtype()) {
      job_.sink.DeclareIfNoRows(TypeOf(columns_.values.size()));
    }
    RETURN_IF_ERROR(
        keys_.Finish(!job_.options.key_column.empty(), columns_.has_header));
    return marks_.Finish();
  }

 private:
  TableOptions TypeOf(size_t width) const {
    const bool scalar =
        width == 1 && columns_.names[columns_.values[0]] != kFirstOfVector;
    return {
        .key_dtype = columns_.key ? DType::kInt64 : job_.keys.dtype(),
        .value_dtype = DType::kInt64,
        .value_shape = scalar ? Shape{} : Shape{static_cast<int64_t>(width)}};
  }

  // The first row shows which cells hold vectors, and of what shapes.
  absl::Status Declare(const CsvRow& row) {
    const bool strings = job_.sink.given_value_dtype() == DType::kString;
    size_t width = 0;
    for (const size_t column : columns_.values) {
      std::optional<Shape>& shape = shapes_.emplace_back();
      if (!strings && PrintedVector::Opens(row.cells[column].text)) {
        RETURN_IF_ERROR(Blame(columns_.Describe(column),
                              vector_.Parse(row.cells[column].text)));
        shape = vector_.shape;
      }
      width += shape ? ElementCount(*shape) : 1;
    }
    if (width > kMaxWidth) {
      return Invalid("the row is wider than the limit of {} values", kMaxWidth);
    }
    TableOptions type = TypeOf(width);
    if (shapes_.size() == 1)
      type.value_shape = shapes_[0].value_or(type.value_shape);
    RETURN_IF_ERROR(job_.sink.Declare(type));
    if (!IsComplex(job_.sink.type().value_dtype)) return absl::OkStatus();
    return Invalid("complex numbers cannot be read from csv or tsv");
  }

  bool GuessesStringKeys() const {
    return columns_.key && !job_.sink.given_key_dtype() &&
           job_.sink.type().key_dtype == DType::kString;
  }

  // False for a row that is to be left out.
  absl::StatusOr<bool> ReadKey(const CsvRow& row) {
    if (!columns_.key) return job_.keys.Next(job_.sink);
    const MutableElements key = job_.sink.key();
    const std::string_view text = row.cells[*columns_.key].AsString();
    if (!job_.sink.given_key_dtype() && key.dtype() == DType::kInt64 &&
        !PlainInteger(text) && !(columns_.key_is_named && IdOfFloat(text))) {
      return job_.sink.WidenKeys(DType::kString);
    }
    RETURN_IF_ERROR(ParseKeyElement(text, key, 0));
    return true;
  }

  absl::Status ReadScalar(const Cell& cell, int64_t line, MutableElements value,
                          size_t at) {
    if (value.dtype() == DType::kString) {
      return job_.sink.ParseValue(cell.AsString(), value, at);
    }
    ASSIGN_OR_RETURN(const std::string_view text,
                     marks_.Respell(TrimSpaces(cell.text), line));
    return job_.sink.ParseValue(text, value, at);
  }

  absl::Status ReadVector(const Cell& cell, const Shape& shape,
                          MutableElements value, size_t& at) {
    if (TrimSpaces(cell.text).empty()) return Invalid("a value is missing");
    RETURN_IF_ERROR(vector_.Parse(cell.text));
    if (vector_.shape != shape) {
      return Invalid("a value of shape {}, after values of shape {}",
                     ShapeText(vector_.shape), ShapeText(shape));
    }
    for (const std::string_view number : vector_.numbers) {
      RETURN_IF_ERROR(job_.sink.ParseValue(number, value, at++));
    }
    return absl::OkStatus();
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
  const Columns columns_;
  // For each column of values: the shape of its vectors, if it has them.
  std::vector<std::optional<Shape>> shapes_;
  PrintedVector vector_;
  DecimalMarks marks_;
  KeyDoubts keys_;
  int64_t added_ = 0;
};

absl::StatusOr<std::vector<CsvRow>> SampleRows(CsvRows& rows,
                                               const Lines& lines) {
  constexpr size_t kRows = 64;
  constexpr size_t kBytes = size_t{1} << 20;
  std::vector<CsvRow> sample;
  const uint64_t start = lines.offset();
  while (sample.size() < 2 ||
         (sample.size() < kRows && lines.offset() - start < kBytes)) {
    ASSIGN_OR_RETURN(const bool more, rows.Next());
    if (!more) break;
    sample.push_back(rows.row());
  }
  return sample;
}

absl::Status ReadRows(Reading& job, CsvRows& rows, const Lines& lines) {
  ASSIGN_OR_RETURN(const std::vector<CsvRow> sample, SampleRows(rows, lines));
  if (sample.empty()) {
    const bool header = job.options.keys_file.empty() && !job.options.no_header;
    if (!header || !job.one_of_several) return absl::OkStatus();
    return Invalid("the file is empty, without even a header");
  }
  const absl::StatusOr<Columns> columns = Columns::Of(
      sample, job.options, job.sink.given_value_dtype() == DType::kString,
      job.shards.headless);
  RETURN_IF_ERROR(BlameLine(sample[0].line, columns.status()));
  RETURN_IF_ERROR(BlameLine(sample[0].line,
                            MatchShards(*columns, job.shards.value_columns)));
  job.shards.headless = !columns->has_header;
  SheetReader reader(job, rows.separator(), *columns);
  for (size_t i = columns->has_header ? 1 : 0; i < sample.size(); ++i) {
    RETURN_IF_ERROR(BlameLine(sample[i].line, reader.AddRow(sample[i])));
  }
  while (true) {
    // Rounded ids soon collide, and a repeated key would hide the cause.
    RETURN_IF_ERROR(reader.key_doubts().CheckIds());
    ASSIGN_OR_RETURN(const bool more, rows.Next());
    if (!more) return reader.Finish();
    RETURN_IF_ERROR(BlameLine(rows.row().line, reader.AddRow(rows.row())));
  }
}

// Spark puts a backslash before a quote, where the standard doubles it. A file
// that is valid by the standard is read so, and any other gets a second try.
absl::Status ReadSheet(Reading& job, Dialect dialect) {
  Lines lines(job.input, Lines::First::kSyntax);
  for (bool more = true; more && lines.number() < job.options.skip_lines;) {
    ASSIGN_OR_RETURN(const auto line, lines.Next());
    more = line.has_value();
  }
  ShardMemory& memory = job.shards;
  const bool second_try = !memory.standard_failure.ok();
  CsvRows rows(lines, second_try ? Dialect::kBackslashCsv : dialect,
               job.sink.given_value_dtype() == DType::kString);
  absl::Status status = ReadRows(job, rows, lines);
  if (!absl::IsInvalidArgument(status)) return status;
  const int64_t place = job.sink.PlaceOf(rows.row().line);
  if (second_try) {
    // The reading that got further is more likely the right one.
    return place > memory.standard_failure_place ||
                   place / kPlacesPerFile !=
                       memory.standard_failure_place / kPlacesPerFile
               ? status
               : memory.standard_failure;
  }
  if (!rows.saw_backslash_quote()) return status;
  if (!job.sources.can_rewind()) {
    return Invalid(
        "{} (if backslashes escape the quotes, import a file and not a pipe)",
        Message(status));
  }
  memory.standard_failure = std::move(status);
  memory.standard_failure_place = place;
  return job.sink.Restart();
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
