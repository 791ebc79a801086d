#include "formats/csv_doubts.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "base/status.h"
#include "formats/cell.h"
#include "formats/element.h"

namespace stowtable::formats {
namespace {

bool MayBeGrouped(std::string_view cell, size_t mark_at) {
  const int64_t head = PlainInteger(cell.substr(0, mark_at)).value_or(0);
  const std::string_view tail = cell.substr(mark_at + 1);
  return head != 0 && head > -1000 && head < 1000 && tail.size() == 3 &&
         IsIntegerText(tail);
}

bool IsTotalsLabel(std::string_view key) {
  key = TrimSpaces(key);
  if (key.ends_with(':')) key = TrimSpaces(key.substr(0, key.size() - 1));
  constexpr std::array kLabels = {"", "total", "totals", "grand total", "sum"};
  return std::any_of(kLabels.begin(), kLabels.end(), [key](const char* label) {
    return absl::EqualsIgnoreCase({key.data(), key.size()}, label);
  });
}

}  // namespace

absl::StatusOr<std::string_view> DecimalMarks::Respell(std::string_view cell,
                                                       int64_t line) {
  const size_t at = cell.find_first_of(".,");
  if (at == std::string_view::npos) {
    if (trusts_usual_ && !shows_locale_ && IsIntegerText(cell)) {
      trusts_usual_ = false;
    }
    return cell;
  }
  const char mark = cell[at];
  if (mark == '.' && mark_ == '.' && sure_) return cell;
  respelled_ = cell;
  respelled_[at] = '.';
  if (!IsNumber(respelled_)) return cell;
  if (mark_.value_or(mark) != mark) {
    return Invalid(
        "{} has '{}' where {} '{}'; save the file without thousands separators",
        Quoted(cell), mark,
        given_ ? "--decimal-mark is" : "earlier numbers have", *mark_);
  }
  if (!mark_) doubt_ = fmt::format("line {}: {}", line, Quoted(cell));
  mark_ = mark;
  sure_ = sure_ || given_ || !MayBeGrouped(cell, at);
  return respelled_;
}

absl::Status DecimalMarks::Finish() const {
  if (sure_ || !mark_ || given_ || (mark_ == usual_ && trusts_usual_)) {
    return absl::OkStatus();
  }
  return Invalid(
      "{} may have a decimal mark or a thousands separator; pass "
      "--decimal-mark '{}' for the first, or save the file without the second",
      doubt_, *mark_);
}

void KeyDoubts::Note(std::string_view key, MutableElements value,
                     int64_t line) {
  if (rows_++ == 0) first_line_ = line;
  all_fractions_ = all_fractions_ && IsNumber(key) &&
                   key.find('.') != std::string_view::npos;
  if (all_ids_ && !key.empty()) {
    const bool floated = key.ends_with(".0") && IsNumber(key);
    const bool rounded = IsRoundedId(key) || (floated && !IdOfFloat(key));
    if (rounded && rounded_.ok()) {
      rounded_ = At(fmt::format("line {}", line), RoundedId(key));
    }
    all_ids_ = rounded || IdOfFloat(key) || IsIntegerText(key);
    all_float_ids_ = all_float_ids_ && IdOfFloat(key);
    float_ids_ += all_float_ids_ ? 1 : 0;
  }
  double first = 0;
  if (value.dtype() == DType::kString ||
      !Convert({value.dtype(), value.data(), 1}, {DType::kFloat64, &first, 1})
           .ok()) {
    return;
  }
  // Leaves room for the rounding of each value to float32.
  constexpr double kTolerance = 1e-6;
  const bool adds_up = std::abs(first - sum_) < kTolerance * scale_;
  totals_line_ = rows_ > 2 && adds_up && IsTotalsLabel(key) ? line : 0;
  sum_ += first;
  scale_ += std::abs(first);
}

absl::Status KeyDoubts::CheckIds() const {
  return all_ids_ ? rounded_ : absl::OkStatus();
}

absl::Status KeyDoubts::Finish(bool chosen, bool has_header) const {
  if (totals_line_ != 0) {
    return Invalid(
        "line {}: a row of totals; remove it, or pass --key-dtype string to "
        "keep it",
        totals_line_);
  }
  if (all_float_ids_ && float_ids_ > 0) {
    return Invalid(
        "line {}: the keys are whole numbers written as floats; pass "
        "--key-dtype int64 if they are ids, or see --key-column",
        first_line_);
  }
  if (chosen || rows_ < (has_header ? 2 : 1) || !all_fractions_)
    return absl::OkStatus();
  return Invalid(
      "line {}: every key is a fraction, so the first column may hold values; "
      "name the keys' column with --key-column, or their file with --keys",
      first_line_);
}

}  // namespace stowtable::formats
