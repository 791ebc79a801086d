#include "formats/cell.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "schema/key_dtype.h"

namespace stowtable::formats {
namespace {

constexpr std::string_view kOpeners = "[{(";
constexpr std::string_view kClosers = "]})";

// From here on, a float of this dtype stands for several integers.
double FirstInexact(DType dtype) {
  if (dtype == DType::kFloat64) return 0x1p53;
  if (dtype == DType::kFloat32) return 0x1p24;
  return dtype == DType::kFloat16 ? 0x1p11 : 0x1p8;
}

bool IsWordEnd(char c) {
  switch (c) {
    case ',':
    case '[':
    case ']':
    case '{':
    case '}':
    case '(':
    case ')':
      return true;
    default:
      return absl::ascii_isspace(c);
  }
}

// Brackets make dimensions. A call such as np.float32(1) or array([1, 2],
// dtype=float32) is only a wrapper, unless it has several arguments.
class VectorParser {
 public:
  VectorParser(std::string_view text, std::vector<std::string_view>& numbers)
      : text_(text), rest_(text), numbers_(numbers) {}

  absl::StatusOr<Shape> Whole() {
    // PostgreSQL states bounds that do not start at 1: [0:2]={1,2,3}.
    if (const size_t bounds = rest_.find("]={"); bounds != rest_.npos) {
      rest_.remove_prefix(bounds + 2);
    }
    ASSIGN_OR_RETURN(Shape shape, Item(0));
    if (TrimSpaces(rest_).empty()) return shape;
    return Malformed("more follows its closing bracket");
  }

 private:
  absl::Status Malformed(std::string_view cause) const {
    return Invalid("{} is not a vector: {}", Quoted(text_), cause);
  }

  void SkipSpaces() {
    while (!rest_.empty() && absl::ascii_isspace(rest_[0])) {
      rest_.remove_prefix(1);
    }
  }

  std::string_view PeekWord() const {
    return {rest_.begin(), std::find_if(rest_.begin(), rest_.end(), IsWordEnd)};
  }

  absl::StatusOr<Shape> Item(size_t depth) {
    SkipSpaces();
    const std::string_view word = PeekWord();
    if (IsEllipsis(word)) return Abbreviated();
    rest_.remove_prefix(word.size());
    if (!word.empty() && !rest_.starts_with('(')) {
      if (numbers_.size() == kMaxWidth) {
        return Invalid("the vector is wider than the limit of {}", kMaxWidth);
      }
      numbers_.push_back(word);
      return Shape{};
    }
    if (rest_.empty()) return Malformed("a bracket is never closed");
    if (kOpeners.find(rest_[0]) == std::string_view::npos) {
      return Malformed("a value is missing");
    }
    if (depth == kMaxJsonDepth) {
      return Invalid("brackets nested deeper than the limit of {}", depth);
    }
    return List(depth + 1, /*call=*/!word.empty());
  }

  absl::StatusOr<Shape> List(size_t depth, bool call) {
    const char closer = kClosers[kOpeners.find(rest_[0])];
    rest_.remove_prefix(1);
    Shape inner;
    int64_t length = 0;
    for (SkipSpaces(); !rest_.starts_with(closer); SkipSpaces()) {
      if (call && PeekWord().find('=') != std::string_view::npos) {
        SkipOptions();
        if (rest_.starts_with(closer)) break;
      }
      ASSIGN_OR_RETURN(Shape shape, Item(depth));
      if (length++ > 0 && shape != inner) {
        return Malformed("its lists differ in length, as in a sparse one");
      }
      inner = std::move(shape);
      SkipSpaces();
      if (rest_.starts_with(',')) rest_.remove_prefix(1);
    }
    rest_.remove_prefix(1);
    if (!call || length != 1) inner.insert(inner.begin(), length);
    return inner;
  }

  // Up to the parenthesis that ends the call.
  void SkipOptions() {
    for (int open = 0; !rest_.empty(); rest_.remove_prefix(1)) {
      open += rest_[0] == '(' ? 1 : rest_[0] == ')' ? -1 : 0;
      if (open < 0) return;
    }
  }

  const std::string_view text_;
  std::string_view rest_;
  std::vector<std::string_view>& numbers_;
};

}  // namespace

std::optional<int64_t> IdOfFloat(std::string_view text) {
  const size_t exponent = text.find_first_of("eE");
  const std::string_view mantissa = text.substr(0, exponent);
  const size_t point = mantissa.find('.');
  const bool signed_exponent = text.find('+') != std::string_view::npos;
  double value = 0;
  if ((point == std::string_view::npos && !signed_exponent) ||
      !PlainInteger(mantissa.substr(0, point)) ||
      !ParseElement(text, false, {DType::kFloat64, &value, 1}, 0).ok() ||
      std::abs(value) >= FirstInexact(DType::kFloat64) ||
      value != std::trunc(value)) {
    return std::nullopt;
  }
  const auto id = static_cast<int64_t>(value);
  // %g cuts a number to six digits, and so does a spreadsheet one of twelve or
  // more. Java's 1.0E7 and R's 1e+05 have all the digits that matter.
  const bool spelled_out = mantissa.size() > std::to_string(id).size();
  const bool small = std::abs(value) < 1e11;
  const bool exact = signed_exponent ? small && point == std::string_view::npos
                                     : small || mantissa.size() > 8;
  return spelled_out || exact ? std::optional(id) : std::nullopt;
}

bool IsRoundedId(std::string_view text) {
  const size_t exponent = text.find_first_of("eE");
  if (exponent == std::string_view::npos ||
      text.find('-', exponent) != text.npos ||
      text.find_first_of(".,+") == std::string_view::npos) {
    return false;
  }
  std::string number(text);
  std::replace(number.begin(), number.end(), ',', '.');
  const std::string_view power = text.substr(exponent + 1);
  return IsNumber(number) && !IdOfFloat(number) &&
         power.size() == (power.starts_with('+') ? 3 : 2) &&
         !power.ends_with("00");
}

absl::Status RoundedId(std::string_view text) {
  return Invalid(
      "the key {} is an id that was rounded to a float, and has lost digits; "
      "save the ids again, as text",
      Quoted(text));
}

absl::Status ParseKeyElement(std::string_view text, MutableElements out,
                             size_t i) {
  if (out.dtype() == DType::kString && text.size() > kMaxKeyBytes) {
    return Invalid("the key is longer than the limit of {} bytes",
                   kMaxKeyBytes);
  }
  // A number past int64 is plain too, and may fit a uint64.
  if (out.dtype() == DType::kString || PlainInteger(text) ||
      (IsIntegerText(text) && text[0] > '0')) {
    return ParseElement(text, /*allow_nan=*/false, out, i);
  }
  if (const std::optional<int64_t> id = IdOfFloat(text)) {
    return ParseElement(std::to_string(*id), /*allow_nan=*/false, out, i);
  }
  if (IsRoundedId(text) ||
      (text.ends_with(".0") && PlainInteger(text.substr(0, text.size() - 2)))) {
    return RoundedId(text);
  }
  return Invalid("the key {} is not a plain {}", Quoted(text),
                 DTypeName(out.dtype()));
}

absl::Status ConvertKey(Elements from, MutableElements to) {
  if (IsInteger(from.dtype()) && IsInteger(to.dtype())) {
    return Convert(from, to);
  }
  std::string text;
  for (size_t i = 0; i < from.size(); ++i) {
    text.clear();
    AppendElement(from, i, text);
    if (IsFloat(from.dtype())) {
      double value = 0;
      RETURN_IF_ERROR(Convert(from.Slice(i, 1), {DType::kFloat64, &value, 1}));
      if (std::abs(value) >= FirstInexact(from.dtype())) return RoundedId(text);
      if (value == std::trunc(value)) text = fmt::format("{:.0f}", value);
    }
    RETURN_IF_ERROR(ParseKeyElement(text, to, i));
  }
  return absl::OkStatus();
}

absl::StatusOr<DType> KeyDTypeFor(DType dtype, std::optional<DType> given) {
  if (CheckKeyDType(dtype).ok()) return dtype;
  if (IsInteger(dtype)) return DType::kInt64;
  if (IsFloat(dtype) && given) return *given;
  return Invalid("the keys are {}{}", DTypeName(dtype),
                 IsFloat(dtype)
                     ? "; if they are whole numbers, pass --key-dtype int64"
                     : ", and not integers or strings");
}

bool PrintedVector::Opens(std::string_view text) {
  text = TrimSpaces(text);
  bool opened = false;
  while (!text.empty()) {
    const std::string_view word(
        text.begin(), std::find_if(text.begin(), text.end(), IsWordEnd));
    text.remove_prefix(word.size());
    if (!word.empty() && !text.starts_with('(')) {
      return opened &&
             (IsNumber(word) || IsEllipsis(word) ||
              (word.find(':') != word.npos && text.starts_with("]=")));
    }
    if (text.empty() || kOpeners.find(text[0]) == std::string_view::npos) break;
    // An accountant's (1,234) is no tuple, and f(1) is a label.
    if (!opened && text[0] == '(' && text.find(", ") == text.npos &&
        !text.ends_with(",)") &&
        (word.empty() || text.find_first_of("[.") == text.npos)) {
      break;
    }
    opened = true;
    text = TrimSpaces(text.substr(1));
  }
  return false;
}

absl::Status PrintedVector::Parse(std::string_view text) {
  numbers.clear();
  ASSIGN_OR_RETURN(shape, VectorParser(text, numbers).Whole());
  return absl::OkStatus();
}

}  // namespace stowtable::formats
