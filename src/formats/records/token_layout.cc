#include "formats/records/token_layout.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/records/csv_rows.h"

namespace stowtable::formats {
namespace {

using Form = TokenLayout::Form;
using TokenSample = std::span<const std::string_view>;

constexpr std::string_view kWholeLinesHint =
    "to take each line whole, pass --token-numbers text";

struct Numbered {
  std::string_view token;
  std::string_view number;
};

std::optional<Numbered> SplitNumber(std::string_view line, Form form,
                                    char gap) {
  const bool first = form == Form::kNumberFirst;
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

// Scores are fractions or below zero. Counts are sorted, the greatest first.
bool AreScoresOrCounts(const std::vector<Numbered>& found, char gap) {
  constexpr size_t kTooManyToDescendByChance = 10;
  std::vector<int64_t> counts;
  for (const Numbered& parts : found) {
    // After a space, a fraction may be a version: "web 2.0".
    if (parts.number[0] == '-' ||
        (gap == '\t' && !IsIntegerText(parts.number))) {
      return true;
    }
    counts.push_back(PlainInteger(parts.number).value_or(-1));
  }
  if (!std::is_sorted(counts.rbegin(), counts.rend()) || counts.back() < 0) {
    return false;
  }
  if (std::adjacent_find(counts.begin(), counts.end()) != counts.end()) {
    return true;
  }
  return counts.size() >= kTooManyToDescendByChance &&
         counts.front() - counts.back() >= std::ssize(counts);
}

bool IsColumnHeader(std::string_view line) {
  return line.find('\t') != std::string_view::npos &&
         !SplitNumber(line, Form::kNumberLast, '\t') &&
         !SplitNumber(line, Form::kNumberFirst, '\t');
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

absl::StatusOr<TokenLayout> TokenLayout::Of(TokenSample sample,
                                            std::optional<TokenNumbers> given,
                                            bool for_keys) {
  TokenLayout layout;
  if (sample.empty() || given == TokenNumbers::kText) return layout;
  const auto has_tab = [](auto text) { return text.find('\t') != text.npos; };
  const auto tabbed = std::count_if(sample.begin(), sample.end(), has_tab);
  const bool columns = tabbed > 1 && 2 * tabbed > std::ssize(sample);
  const bool names_ids =
      absl::AsciiStrToLower(std::string(sample[0])).ends_with("\tid");
  if (columns && for_keys && !given && !names_ids &&
      IsColumnHeader(sample[0])) {
    return TokenLayout{.form = Form::kFirstColumn, .header = true};
  }

  const std::vector<Numbered> found =
      FindNumbers(sample, given.has_value(), layout);
  if (found.empty()) {
    if (given) return Invalid("line 1: no numbers stand beside the tokens");
    if (columns) return SeveralColumns();
    return layout;
  }
  const auto wider = std::count_if(found.begin(), found.end(), [&](auto parts) {
    return has_tab(parts.token) || SplitNumber(parts.token, layout.form, ' ');
  });
  if (!given && 2 * wider > std::ssize(found)) return SeveralColumns();

  if (given || (layout.header && names_ids)) {
    layout.has_ids = given != TokenNumbers::kCounts;
  } else {
    layout.has_ids = layout.doubts_ids = !AreScoresOrCounts(found, layout.gap);
  }
  return layout;
}

absl::Status TokenLayout::InDoubt() {
  return Invalid(
      "line 1: the number beside each token could be its id, its count or part "
      "of it; pass --token-numbers with ids, counts or text");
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
  if (line.id) return line;
  return Invalid("{} is no id; see --token-numbers", Quoted(parts->number));
}

}  // namespace stowtable::formats
