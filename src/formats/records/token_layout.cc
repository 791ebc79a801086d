#include "formats/records/token_layout.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/records/csv_rows.h"

namespace stowtable::formats {
namespace {

using Form = TokenLayout::Form;
using TokenSample = std::span<const std::string_view>;

constexpr std::string_view kWholeLinesHint =
    "to take each line whole, pass --token-numbers text";

constexpr std::string_view kInDoubt =
    "the number beside each token could be its id, its count or part of it; "
    "pass --token-numbers with ids, counts or text";

struct Numbered {
  std::string_view token;
  std::string_view number;
};

std::optional<Numbered> SplitNumber(std::string_view line, Form form,
                                    char gap) {
  const bool first = form == Form::kNumberFirst;
  if (constexpr std::string_view kFlag = " #fairseq:overwrite";
      line.ends_with(kFlag)) {
    line.remove_suffix(kFlag.size());
  }
  // `uniq -c` pads its counts.
  line = first ? line.substr(std::min(line.find_first_not_of(' '), line.size()))
               : line.substr(0, line.find_last_not_of(' ') + 1);
  const size_t at = first ? line.find(gap) : line.rfind(gap);
  if (at == std::string_view::npos) return std::nullopt;
  Numbered parts{line.substr(0, at), line.substr(at + 1)};
  if (first) std::swap(parts.token, parts.number);
  // "nan" and "infinity" are also words.
  if (!IsNumber(parts.number) || (absl::ascii_isalpha(parts.number[0]))) {
    return std::nullopt;
  }
  return parts;
}

std::vector<Numbered> SplitAll(TokenSample lines, Form form, char gap) {
  std::vector<Numbered> all;
  for (const std::string_view line : lines) {
    if (const auto parts = SplitNumber(line, form, gap)) all.push_back(*parts);
  }
  return all;
}

// A few exceptions must not hide the column, or every token would keep its
// number. But tokens that hold spaces and digits are far commoner than tabs.
bool IsColumn(const std::vector<Numbered>& found, size_t lines, char gap) {
  if (gap == '\t') return 2 * found.size() > lines;
  std::set<std::string_view> tokens;
  for (const Numbered& parts : found) tokens.insert(parts.token);
  // In "user 1", "user 2" and so on, the numbers are what tells keys apart.
  return lines > 1 && 10 * found.size() >= 9 * lines &&
         2 * tokens.size() > found.size();
}

// Logarithms of probabilities, or beside a tab, any fractions.
bool AreScores(const std::vector<Numbered>& found, char gap) {
  std::vector<double> scores;
  size_t numeric_tokens = 0;
  for (const Numbered& parts : found) {
    double& score = scores.emplace_back();
    ParseElement(parts.number, true, {DType::kFloat64, &score, 1}, 0)
        .IgnoreError();
    if (gap == '\t' && score != std::trunc(score)) return true;
    numeric_tokens += IsNumber(parts.token) ? 1 : 0;
  }
  if (*std::max_element(scores.begin(), scores.end()) > 0) return false;
  // After a space, they may be half of a pair of coordinates.
  return gap == '\t' || (std::is_sorted(scores.rbegin(), scores.rend()) &&
                         2 * numeric_tokens < found.size());
}

// They are sorted, the greatest first, and span more than years or ids would.
bool AreCounts(const std::vector<Numbered>& found) {
  constexpr size_t kTooManyToDescendByChance = 10;
  std::vector<int64_t> counts;
  counts.reserve(found.size());
  for (const Numbered& parts : found) {
    counts.push_back(PlainInteger(parts.number).value_or(-1));
  }
  if (!std::is_sorted(counts.rbegin(), counts.rend()) || counts.back() < 0 ||
      counts.front() / 2 < counts.back()) {
    return false;
  }
  return std::adjacent_find(counts.begin(), counts.end()) != counts.end() ||
         (counts.size() >= kTooManyToDescendByChance &&
          counts.front() - counts.back() >= std::ssize(counts));
}

// Which column the header calls the tokens' ids. pandas leaves its index
// without a name.
std::optional<size_t> IdColumn(std::string_view header) {
  const std::string lower = absl::AsciiStrToLower(std::string(header));
  const std::vector<std::string> names = absl::StrSplit(lower, '\t');
  for (size_t i = 0; i < names.size(); ++i) {
    for (const char* name : {"id", "index", "idx", "token_id", "word_id"}) {
      if (names[i] == name || (i == 0 && names[i].empty())) return i;
    }
  }
  return std::nullopt;
}

// The projector's metadata has its keys first, and is in the rows' order. A
// column that numbers the rows says otherwise, unless it is another column and
// agrees with that order.
bool NumbersRows(TokenSample lines) {
  std::vector<std::vector<int64_t>> columns;
  for (const std::string_view line : lines) {
    size_t column = 0;
    for (const auto cell :
         absl::StrSplit(absl::string_view(line.data(), line.size()), '\t')) {
      if (column == columns.size()) columns.emplace_back();
      columns[column++].push_back(
          PlainInteger({cell.data(), cell.size()}).value_or(-1));
    }
  }
  std::vector<int64_t> rows(lines.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (size_t i = 0; i < columns.size() && rows.size() > 1; ++i) {
    const bool in_order = columns[i] == rows;
    std::sort(columns[i].begin(), columns[i].end());
    if (columns[i] == rows && (i == 0 || !in_order)) return true;
  }
  return false;
}

absl::Status SeveralColumns() {
  return Invalid(
      "line 1: the lines have several columns, and not a token with at most a "
      "number; see --format tsv and glove, or {}",
      kWholeLinesHint);
}

// Fills in where the numbers stand, and returns those of the sample, if any.
std::vector<Numbered> FindNumbers(TokenSample sample, bool given,
                                  TokenLayout& layout) {
  for (const char gap : {'\t', ' '}) {
    const bool header = gap == '\t' && IsColumnHeader(sample[0]);
    const TokenSample lines = sample.subspan(header ? 1 : 0);
    for (const Form form : {Form::kNumberLast, Form::kNumberFirst}) {
      std::vector<Numbered> found = SplitAll(lines, form, gap);
      if (given ? 2 * found.size() > lines.size()
                : IsColumn(found, lines.size(), gap)) {
        layout = {.form = form, .gap = gap, .header = header};
        return found;
      }
    }
  }
  return {};
}

}  // namespace

bool IsColumnHeader(std::string_view line) {
  return line.find('\t') != std::string_view::npos &&
         !SplitNumber(line, Form::kNumberLast, '\t') &&
         !SplitNumber(line, Form::kNumberFirst, '\t');
}

absl::StatusOr<TokenLayout> TokenLayout::Of(TokenSample sample,
                                            std::optional<TokenNumbers> given,
                                            bool for_keys) {
  TokenLayout layout;
  if (sample.empty() || given == TokenNumbers::kText) return layout;
  const auto has_tab = [](auto text) { return text.find('\t') != text.npos; };
  const auto tabbed = std::count_if(sample.begin(), sample.end(), has_tab);
  const bool columns = tabbed > 1 && 2 * tabbed > std::ssize(sample);
  const std::vector<Numbered> found =
      FindNumbers(sample, given.has_value(), layout);
  const std::optional<size_t> id_column = IdColumn(sample[0]);
  const bool two = std::count(sample[0].begin(), sample[0].end(), '\t') == 1;
  const bool names_ids =
      layout.header && two &&
      id_column == (layout.form == Form::kNumberFirst ? 0 : 1);
  if (columns && for_keys && !given && IsColumnHeader(sample[0])) {
    // A first column of ids holds the keys, unless they are the rows' numbers.
    const bool numbered =
        NumbersRows(sample.subspan(1)) || sample[0][0] == '\t';
    if (!numbered && !(names_ids && layout.form == Form::kNumberLast)) {
      return TokenLayout{.form = Form::kFirstColumn,
                         .header = true,
                         .watched_column = id_column};
    }
    if (!names_ids) return RowNumbersInDoubt();
  }
  if (found.empty()) {
    if (given) return Invalid("line 1: no numbers stand beside the tokens");
    if (columns) return SeveralColumns();
    return layout;
  }
  const auto wider = std::count_if(found.begin(), found.end(), [&](auto parts) {
    return has_tab(parts.token) || SplitNumber(parts.token, layout.form, ' ');
  });
  if ((!given || has_tab(found[0].token)) && 2 * wider > std::ssize(found))
    return SeveralColumns();

  if (!given && std::all_of(found.begin(), found.end(), [](auto parts) {
        return parts.token.ends_with(':');
      })) {
    return Invalid("line 1: the file looks like YAML; save it as JSON, or {}",
                   kWholeLinesHint);
  }

  if (given || names_ids) {
    layout.has_ids = given != TokenNumbers::kCounts;
  } else {
    layout.has_ids = layout.doubts_ids =
        !AreScores(found, layout.gap) && !AreCounts(found);
  }
  return layout;
}

absl::Status TokenLayout::InDoubt() { return Invalid("line 1: {}", kInDoubt); }

absl::Status TokenLayout::RowNumbersInDoubt() {
  return Invalid(
      "line 1: a column numbers the rows, and could be the tokens' ids; keep "
      "only the tokens and that column, and see --token-numbers");
}

std::optional<int64_t> TokenLayout::Watched(std::string_view line) const {
  if (!watched_column) return std::nullopt;
  const std::vector<absl::string_view> cells = absl::StrSplit(
      absl::string_view(line.data(), line.size()),
      absl::MaxSplits('\t', static_cast<int>(*watched_column) + 1));
  if (*watched_column >= cells.size()) return -1;
  const absl::string_view cell = cells[*watched_column];
  return PlainInteger({cell.data(), cell.size()}).value_or(-1);
}

absl::StatusOr<Token> TokenLayout::Cut(Token line) {
  if (form == Form::kFirstColumn) {
    unquoted = TsvCell(line.text.substr(0, line.text.find('\t'))).text;
    line.text = unquoted;
    return line;
  }
  const std::optional<Numbered> parts = SplitNumber(line.text, form, gap);
  if (!parts) {
    return Invalid("{} lacks the number that the other tokens have; {}",
                   Quoted(line.text), kWholeLinesHint);
  }
  line.text = parts->token;
  if (!has_ids) return line;
  line.id = PlainInteger(parts->number);
  if (!line.id) line.id = IdOfFloat(parts->number);
  if (line.id) return line;
  if (doubts_ids) return Invalid("{}", kInDoubt);
  return Invalid("{} is no id; see --token-numbers", Quoted(parts->number));
}

}  // namespace stowtable::formats
