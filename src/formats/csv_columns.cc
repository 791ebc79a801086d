#include "formats/csv_columns.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "formats/cell.h"
#include "formats/element.h"

namespace stowtable::formats {
namespace {

using RowSample = std::span<const CsvRow>;

constexpr std::string_view kTitleHint =
    "if a title stands above the header, pass --skip-lines";

enum class Look { kEmpty, kInteger, kFraction, kVector, kBool, kText };

std::string WithPoint(std::string_view cell) {
  std::string text = absl::AsciiStrToLower(std::string(TrimSpaces(cell)));
  std::replace(text.begin(), text.end(), ',', '.');
  return text;
}

Look LookOf(std::string_view cell) {
  if (PrintedVector::Opens(cell)) return Look::kVector;
  const std::string text = WithPoint(cell);
  if (text.empty()) return Look::kEmpty;
  if (IsIntegerText(text)) return Look::kInteger;
  if (IsNumber(text)) return Look::kFraction;
  return text == "true" || text == "false" ? Look::kBool : Look::kText;
}

std::string_view CellAt(const CsvRow& row, size_t column) {
  return column < row.cells.size() ? row.cells[column].text
                                   : std::string_view();
}

template <typename Test>
bool AnyCell(RowSample rows, size_t column, const Test& test) {
  return std::any_of(rows.begin(), rows.end(), [&](const CsvRow& row) {
    return test(CellAt(row, column));
  });
}

bool AnyLooks(RowSample rows, size_t column, Look look) {
  return AnyCell(rows, column,
                 [look](auto cell) { return LookOf(cell) == look; });
}

bool AllLook(RowSample rows, size_t column, Look look) {
  return !rows.empty() && !AnyCell(rows, column, [look](auto cell) {
    return LookOf(cell) != look;
  });
}

// As in id, user_id, movieId and key.
bool IsIdName(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  const std::string last = lower.substr(lower.find_last_of("_ .-") + 1);
  return last == "id" || last == "key" || name.ends_with("Id") ||
         name.ends_with("ID");
}

// What pandas calls the index that it wrote, before and after reading it back.
bool IsIndexName(std::string_view name) {
  return name.empty() || name.starts_with("Unnamed: ");
}

// Finds columns by name: exactly if possible, or else in any letter case.
class ColumnIndex {
 public:
  explicit ColumnIndex(const std::vector<std::string>& names) : names_(names) {
    for (size_t i = 0; i < names.size(); ++i) {
      folded_.emplace(absl::AsciiStrToLower(names[i]), i);
    }
    if (!names.empty() && names[0].empty()) folded_.emplace("unnamed: 0", 0);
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

// A header may have numbers for names: years, doses, quantiles. So a first row
// is data only if it has fractions or a vector, and does not read as a scale.
bool IsSurelyData(RowSample sample) {
  const CsvRow& first = sample[0];
  const RowSample rest = sample.subspan(1);
  size_t texts = 0;
  bool fractions = false;
  // Three rows without a fraction would set the first apart.
  bool like_the_rest = rest.size() < 3;
  bool integers = false;
  std::vector<double> numbers;
  for (size_t i = 0, used = first.UsedCells(); i < used; ++i) {
    const std::string_view cell = first.cells[i].text;
    const Look look = LookOf(cell);
    if (look == Look::kVector &&
        (sample.size() == 1 || AnyLooks(rest, i, look))) {
      return true;
    }
    if (look == Look::kEmpty) return false;
    if (look == Look::kText || look == Look::kVector) {
      if (++texts > 1 || IsIdName(TrimSpaces(cell)) ||
          AllLook(rest, i, Look::kInteger)) {
        return false;
      }
      continue;
    }
    fractions = fractions || look == Look::kFraction;
    like_the_rest = like_the_rest || AnyLooks(rest, i, Look::kFraction);
    integers = integers || look == Look::kInteger;
    double number = 0;
    ParseElement(WithPoint(cell), true, {DType::kFloat64, &number, 1}, 0)
        .IgnoreError();
    numbers.push_back(number);
  }
  const bool scale = texts == 1 && integers && numbers[0] >= 0 &&
                     std::is_sorted(numbers.begin(), numbers.end());
  return fractions && like_the_rest && !scale && first.UsedCells() > 1;
}

// As pandas names columns, after its index.
bool CountsColumns(const CsvRow& row) {
  const size_t used = row.UsedCells();
  for (size_t i = 1; i < used; ++i) {
    if (TrimSpaces(row.cells[i].text) != std::to_string(i - 1)) return false;
  }
  return used > 2 || row.cells[0].text.empty();
}

// Whether the supposed header could be a row of data, which would be lost.
// pandas numbers unnamed columns from 0, after an unnamed index, and that is a
// header.
bool MayBeData(const Columns& columns) {
  bool counts = columns.names[0].empty();
  size_t texts = 0;
  size_t fractions = 0;
  for (size_t i = 0; i < columns.values.size(); ++i) {
    const std::string& name = columns.names[columns.values[i]];
    const Look look = LookOf(name);
    texts += look == Look::kText || look == Look::kVector ? 1 : 0;
    fractions += look == Look::kFraction ? 1 : 0;
    counts = counts && name == std::to_string(i);
  }
  // A row with a spoilt number, such as "n/a", is still a row.
  return !counts && fractions >= texts;
}

// The first column, unless it can hold only values and one other only keys.
absl::StatusOr<size_t> GuessKeyColumn(RowSample rows,
                                      const std::vector<std::string>& names) {
  if (IsIdName(names[0])) return 0;
  const bool vectors = AllLook(rows, 0, Look::kVector);
  const bool fractions =
      !AnyLooks(rows, 0, Look::kText) && AnyCell(rows, 0, [](auto cell) {
        return LookOf(cell) == Look::kFraction && !IdOfFloat(cell) &&
               !IsRoundedId(cell);
      });
  if (!vectors && !fractions) return 0;
  std::vector<size_t> candidates;
  for (size_t i = 1; i < names.size(); ++i) {
    if (AnyLooks(rows, i, Look::kText) || (vectors && IsIdName(names[i])))
      candidates.push_back(i);
  }
  if (candidates.size() == 1) return candidates[0];
  if (!vectors) return 0;
  return Invalid(
      "the first column holds vectors; name the keys' column with "
      "--key-column");
}

// An unnamed first column of integers is a data frame's index. That holds the
// keys unless another column does, when it only numbers the rows.
absl::Status DoubtIndex(const std::vector<std::string>& names, RowSample rows,
                        const std::set<size_t>& asked_for) {
  const bool counts =
      !rows.empty() && (CellAt(rows[0], 0) == "0" || CellAt(rows[0], 0) == "1");
  const bool unnamed = IsIndexName(names[0]);
  // This is its name after reset_index.
  if ((!unnamed && !(names[0] == "index" && counts)) || names.size() < 3 ||
      !AllLook(rows, 0, Look::kInteger)) {
    return absl::OkStatus();
  }
  const bool fractions = AnyLooks(rows, names.size() - 1, Look::kFraction) ||
                         AnyLooks(rows, names.size() - 1, Look::kVector);
  for (size_t column = 1; column < names.size(); ++column) {
    if (asked_for.contains(column)) continue;
    const std::string& name = names[column];
    if (IsIndexName(name) || LookOf(name) != Look::kText) continue;
    std::set<std::string_view> distinct;
    for (const CsvRow& row : rows) distinct.insert(CellAt(row, column));
    const bool ids = unnamed && AllLook(rows, column, Look::kInteger) &&
                     distinct.size() == rows.size() && (counts || fractions);
    if (ids || IsIdName(name) || AnyLooks(rows, column, Look::kText)) {
      return Invalid(
          "the first column may be a data frame's index of row numbers; pass "
          "--key-column {} if that holds the keys, or else --key-column {}",
          Quoted(name), Quoted(names[0].empty() ? "Unnamed: 0" : names[0]));
    }
  }
  return absl::OkStatus();
}

// All but the key, and but an index that is not the key.
absl::Status TakeOtherColumns(RowSample rows, Columns& columns) {
  for (size_t i = 0; i < columns.names.size(); ++i) {
    if (i == columns.key) continue;
    // Without a name, one row cannot show that a column numbers the rows.
    const bool index =
        IsIndexName(columns.names[i]) &&
        (!columns.names[i].empty() || (i == 0 && rows.size() != 1)) &&
        (rows.empty() || AllLook(rows, i, Look::kInteger));
    if (index) continue;
    if (columns.names[i].empty()) {
      return Invalid("column {} has no name; choose with --value-columns",
                     i + 1);
    }
    columns.values.push_back(i);
  }
  if (!columns.values.empty()) return absl::OkStatus();
  return Invalid("there is only an index beside the keys, so no values");
}

absl::Status OneColumn(std::string_view cell) {
  const bool separated = cell.find_first_of(",;") != std::string_view::npos;
  return Invalid(
      "the header has one column, so no values; {}{}",
      separated ? "if commas or semicolons separate them, pass --format csv; "
                : "",
      kTitleHint);
}

absl::Status ChooseColumns(RowSample sample, const ImportOptions& options,
                           bool strings, Columns& columns) {
  const RowSample rows = sample.subspan(columns.has_header ? 1 : 0);
  const ColumnIndex index(columns.names);
  const bool chosen = !options.key_column.empty();
  if (chosen) {
    ASSIGN_OR_RETURN(columns.key, index.Find(options.key_column));
  } else if (!strings && !(options.key_dtype == DType::kString &&
                           AllLook(rows, 0, Look::kVector))) {
    ASSIGN_OR_RETURN(columns.key, GuessKeyColumn(rows, columns.names));
  }
  if (columns.names.size() < 2) return OneColumn(CellAt(sample[0], 0));
  columns.key = columns.key.value_or(0);
  columns.key_is_named = chosen || IsIdName(columns.names[*columns.key]);

  for (const std::string& name : options.value_columns) {
    ASSIGN_OR_RETURN(columns.values.emplace_back(), index.Find(name));
  }
  const std::set<size_t> asked_for(columns.values.begin(),
                                   columns.values.end());
  if (asked_for.empty()) RETURN_IF_ERROR(TakeOtherColumns(rows, columns));
  if (chosen || !columns.has_header) return absl::OkStatus();
  if (asked_for.empty() && MayBeData(columns)) {
    return Invalid(
        "expected a header, but found values; pass --no-header if it is a row, "
        "or --key-column if it is the header, or --keys if the file has only "
        "values");
  }
  return DoubtIndex(columns.names, rows, asked_for);
}

}  // namespace

absl::StatusOr<Columns> Columns::Of(RowSample sample,
                                    const ImportOptions& options, bool strings,
                                    bool headless) {
  const bool keys = !options.keys_file.empty();
  // To name a column, other than by a number, is to say that there is a header.
  const int64_t number = PlainInteger(options.key_column).value_or(0);
  const bool by_number =
      number > 0 && std::cmp_less_equal(number, sample[0].UsedCells());
  const bool named =
      options.key_column.empty() ? !options.value_columns.empty() : !by_number;
  if (headless && !keys && !options.no_header && CountsColumns(sample[0])) {
    return Invalid(
        "this looks like a header, and the first file has none; pass "
        "--no-header if it is a row");
  }
  Columns columns;
  columns.has_header = !keys && !options.no_header && !headless &&
                       (named || !IsSurelyData(sample));
  for (size_t i = 0, used = std::max<size_t>(sample[0].UsedCells(), 1);
       i < used; ++i) {
    columns.names.push_back(
        columns.has_header ? std::string(TrimSpaces(sample[0].cells[i].text))
                           : std::to_string(i + 1));
  }
  if (keys) {
    columns.values.resize(columns.names.size());
    std::iota(columns.values.begin(), columns.values.end(), 0);
  } else {
    RETURN_IF_ERROR(ChooseColumns(sample, options, strings, columns));
  }
  return columns;
}

std::string Columns::Describe(size_t column) const {
  return "column " + (has_header && !names[column].empty()
                          ? Quoted(names[column])
                          : std::to_string(column + 1));
}

}  // namespace stowtable::formats
