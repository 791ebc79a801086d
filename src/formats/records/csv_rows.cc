#include "formats/records/csv_rows.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

// In the order in which they are believed: a header with semicolons may well
// have commas in its names, and hardly the other way round.
constexpr std::string_view kSeparators = ";\t,|";
// The widest value, a key, and the empty cell after a last separator.
constexpr size_t kMaxCells = kMaxWidth + 2;

// Apostrophes are looked past, so that a string which already has one gets
// another, and taking one off always gives the original.
bool LooksLikeFormula(std::string_view text) {
  const size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string::npos;
}

std::string OutsideQuotes(std::string_view line) {
  std::string rest;
  bool inside = false;
  for (const char c : line) {
    if (!inside) rest += c;
    if (c == '"') inside = !inside;
  }
  return rest;
}

// Whether it is in quotes, with each quote inside doubled.
bool IsWellQuoted(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') {
    return false;
  }
  return OutsideQuotes(text).find_first_not_of('"') == std::string::npos &&
         std::count(text.begin(), text.end(), '"') % 2 == 0;
}

}  // namespace

std::string_view Cell::AsString() const {
  const bool guarded =
      quoted && text.starts_with('\'') && LooksLikeFormula(text);
  return std::string_view(text).substr(guarded ? 1 : 0);
}

Cell TsvCell(std::string_view text) {
  if (!IsWellQuoted(text)) {
    // Spark and R put a backslash before a quote.
    const absl::string_view all(text.data(), text.size());
    if (!text.starts_with('"') || text.find("\\\"") == std::string_view::npos ||
        !IsWellQuoted(absl::StrReplaceAll(all, {{"\\\\", ""}, {"\\\"", ""}}))) {
      return {std::string(text)};
    }
    return {absl::StrReplaceAll(all.substr(1, all.size() - 2),
                                {{"\\\\", "\\"}, {"\\\"", "\""}}),
            true};
  }
  return {
      absl::StrReplaceAll({text.data() + 1, text.size() - 2}, {{"\"\"", "\""}}),
      true};
}

size_t CsvRow::UsedCells() const {
  size_t used = cells.size();
  while (used > 0 && TrimSpaces(cells[used - 1].text).empty()) --used;
  return used;
}

absl::Status AppendCell(std::string_view text, Dialect dialect,
                        std::string& out) {
  const auto holds = [text](std::string_view any) {
    return text.find_first_of(any) != std::string_view::npos;
  };
  if (dialect == Dialect::kTsv && holds("\t\r\n")) {
    return Invalid("a cell cannot hold a tab or a line break");
  }
  const bool formula = LooksLikeFormula(text);
  if (formula || TrimSpaces(text).size() != text.size() || text.empty() ||
      holds("\"\r\n") || holds(kSeparators)) {
    out += formula ? "\"'" : "\"";
    out += absl::StrReplaceAll({text.data(), text.size()}, {{"\"", "\"\""}});
    out += '"';
  } else {
    out += text;
  }
  return absl::OkStatus();
}

CsvRows::CsvRows(Lines& lines, Dialect dialect, bool strings)
    : lines_(lines),
      dialect_(dialect),
      strings_(strings),
      separator_(dialect == Dialect::kTsv ? '\t' : ','),
      separator_known_(dialect == Dialect::kTsv) {}

absl::StatusOr<bool> CsvRows::Next() {
  while (true) {
    row_offset_ = lines_.offset();
    ASSIGN_OR_RETURN(const auto line, lines_.Next());
    if (!line) return false;
    row_.line = lines_.number();
    if (!started_ && line->size() == 5 && line->starts_with("sep=")) {
      separator_ = line->back();  // Excel's way of saying it
      separator_known_ = true;
      continue;
    }
    if (!started_) LearnLayout(*line);
    RETURN_IF_ERROR(BlameLine(row_.line, Split(*line)));
    if (!IsEmptyRow()) return started_ = true;
  }
}

void CsvRows::LearnLayout(std::string_view line) {
  const std::string bare =
      OutsideQuotes(dialect_ != Dialect::kBackslashCsv
                        ? std::string(line)
                        : absl::StrReplaceAll({line.data(), line.size()},
                                              {{"\\\\", ""}, {"\\\"", ""}}));
  if (!separator_known_) {
    const size_t which = kSeparators.find_first_of(bare);
    separator_ = which == std::string_view::npos ? ',' : kSeparators[which];
  }
  size_t at = bare.find(separator_);
  padded_ = at != std::string::npos;
  for (; padded_ && at != std::string::npos; at = bare.find(separator_, at)) {
    padded_ = bare[++at] == ' ';
  }
}

absl::Status CsvRows::Split(std::string_view rest) {
  row_.cells.clear();
  while (true) {
    if (row_.cells.size() == kMaxCells) {
      return Invalid("the row is wider than the limit of {} values", kMaxWidth);
    }
    Cell& cell = row_.cells.emplace_back();
    // NumPy breaks the lines of a long vector, in tsv too.
    const bool wrapped =
        !strings_ && rest.starts_with("\"[") &&
        rest.find_first_of("\"\t", 1) == std::string_view::npos;
    if (rest.starts_with('"') && (dialect_ != Dialect::kTsv || wrapped)) {
      RETURN_IF_ERROR(ReadQuotedCell(rest, cell));
    } else {
      ReadPlainCell(rest, cell);
    }
    if (rest.empty()) return absl::OkStatus();
    rest.remove_prefix(padded_ && rest.substr(1).starts_with(' ') ? 2 : 1);
  }
}

absl::Status CsvRows::ReadQuotedCell(std::string_view& rest, Cell& cell) {
  cell.quoted = true;
  rest.remove_prefix(1);
  while (true) {
    const size_t quote = dialect_ == Dialect::kBackslashCsv
                             ? rest.find_first_of("\"\\")
                             : rest.find('"');
    cell.text += rest.substr(0, quote);
    if (quote == std::string_view::npos) {
      cell.text += lines_.ending();
      ASSIGN_OR_RETURN(const auto line, lines_.NextQuoted());
      if (!line) return Invalid("a quote is never closed");
      if (lines_.offset() - row_offset_ > kMaxLineBytes) {
        return Invalid("a quote is not closed within the limit of {} bytes",
                       kMaxLineBytes);
      }
      rest = *line;
      continue;
    }
    saw_backslash_quote_ |= quote > 0 && rest[quote - 1] == '\\';
    const bool backslash = rest[quote] == '\\';
    rest.remove_prefix(quote + 1);
    if (backslash) {
      const bool escapes = rest.starts_with('"') || rest.starts_with('\\');
      cell.text += escapes ? rest[0] : '\\';
      rest.remove_prefix(escapes ? 1 : 0);
      continue;
    }
    if (!rest.starts_with('"')) break;
    cell.text += '"';
    rest.remove_prefix(1);
  }
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  if (rest.empty() || rest[0] == separator_) return absl::OkStatus();
  return Invalid(
      "{} follows a closing quote; a quote in a cell must be doubled",
      Quoted(rest));
}

void CsvRows::ReadPlainCell(std::string_view& rest, Cell& cell) const {
  const std::string_view text = rest.substr(0, rest.find(separator_));
  rest.remove_prefix(text.size());
  if (dialect_ == Dialect::kTsv) {
    cell = TsvCell(text);
  } else {
    cell.text = text;
  }
}

bool CsvRows::IsEmptyRow() const {
  return std::all_of(
      row_.cells.begin(), row_.cells.end(), [this](const Cell& cell) {
        return TrimSpaces(cell.text).empty() && !(cell.quoted && strings_);
      });
}

}  // namespace stowtable::formats
