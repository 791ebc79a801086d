#include "formats/records/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/status.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

using JsonKind = JsonScalar::Kind;

// Takes the parser's events, so that no tree is built.
class JsonEvents : public nlohmann::json::json_sax_t {
 public:
  explicit JsonEvents(std::string_view text) : text_(text) {}
  const absl::Status& status() const { return status_; }
  bool bad_syntax() const { return bad_syntax_; }

  bool null() override { return Scalar(JsonKind::kNull, "null"); }
  bool boolean(bool value) override {
    return Scalar(JsonKind::kBool, value ? "true" : "false");
  }
  // Only called for numbers with a minus sign.
  bool number_integer(int64_t value) override {
    return Scalar(JsonKind::kNumber, value == 0 ? "-0" : std::to_string(value));
  }
  bool number_unsigned(uint64_t value) override {
    return Scalar(JsonKind::kNumber, std::to_string(value));
  }
  bool number_float(double /*value*/, const std::string& digits) override {
    // The parser has put the locale's decimal mark into them.
    std::string text = digits;
    std::replace(text.begin(), text.end(), ',', '.');
    return Scalar(JsonKind::kNumber, std::move(text));
  }
  bool string(std::string& text) override {
    return Scalar(JsonKind::kString, std::move(text));
  }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    bad_syntax_ = true;
    // Its message quotes the input, raw and at any length. Keep the cause.
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    cause = dash == std::string_view::npos ? "a number is out of range"
                                           : cause.substr(dash + 3);
    const size_t shown = std::min(position, text_.size());
    if (shown > 0 && (text_.substr(shown - 1).starts_with("NaN") ||
                      text_.substr(shown - 1).starts_with("Infinity"))) {
      cause = R"(JSON has no NaN or Infinity; write "nan", "inf" or "-inf")";
    }
    if (shown > 0 && (text_.substr(shown - 1).starts_with("..."))) {
      return Check(Abbreviated());
    }
    if (text_.substr(shown > 0 ? shown - 1 : 0).starts_with("<<<<<<< ")) {
      return Check(Invalid("a merge conflict begins here; resolve it first"));
    }
    if (cause.ends_with("expected end of input") && text_.find('\n') < shown) {
      cause = "for one row on each line, pass --format jsonl";
    }
    const size_t from = shown - std::min<size_t>(shown, 20);
    return Check(Invalid("not valid JSON at byte {}, after {}: {}", position,
                         Quoted(text_.substr(from, shown - from)), cause));
  }

 protected:
  virtual bool Scalar(JsonKind kind, std::string text) = 0;

  bool Check(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }
  bool Descend() {
    return ++depth_ <= kMaxJsonDepth ||
           Check(Invalid("JSON nested deeper than the limit of {}",
                         kMaxJsonDepth));
  }
  void Ascend() { --depth_; }

 private:
  std::string_view text_;
  absl::Status status_;
  bool bad_syntax_ = false;
  size_t depth_ = 0;
};

class TensorCollector final : public JsonEvents {
 public:
  TensorCollector(std::string_view text, const JsonVisitor& visit)
      : JsonEvents(text), visit_(visit) {}

  bool start_object(size_t /*size*/) override {
    if (lengths_.empty()) {
      path_.emplace_back();
    } else {
      tensor_.regular = false;
    }
    return Descend();
  }
  bool key(std::string& name) override {
    if (lengths_.empty()) path_.back() = name;
    return true;
  }
  bool end_object() override {
    if (lengths_.empty()) path_.pop_back();
    Ascend();
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (!lengths_.empty()) ++lengths_.back();
    lengths_.push_back(0);
    if (lengths_.size() > tensor_.shape.size()) {
      if (!tensor_.scalars.empty()) tensor_.regular = false;
      tensor_.shape.push_back(kUnknown);
    }
    return Descend();
  }
  bool end_array() override {
    int64_t& dimension = tensor_.shape[lengths_.size() - 1];
    if (dimension == kUnknown) dimension = lengths_.back();
    if (dimension != lengths_.back()) tensor_.regular = false;
    lengths_.pop_back();
    Ascend();
    return !lengths_.empty() || Deliver();
  }

 private:
  static constexpr int64_t kUnknown = -1;

  bool Scalar(JsonKind kind, std::string text) override {
    if (tensor_.scalars.size() == kMaxWidth) {
      return Check(
          Invalid("an array is past the limit of {} elements", kMaxWidth));
    }
    if (lengths_.size() != tensor_.shape.size()) tensor_.regular = false;
    tensor_.scalars.push_back({kind, std::move(text)});
    if (lengths_.empty()) return Deliver();
    ++lengths_.back();
    return true;
  }
  bool Deliver() {
    const bool ok = Check(visit_(path_, tensor_));
    tensor_ = {};
    return ok;
  }

  const JsonVisitor& visit_;
  std::vector<std::string> path_;
  JsonTensor tensor_;
  Shape lengths_;  // so far, of each array that is open
};

// The parser does not say where it is, so its input counts the lines.
struct LineCounter {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return *at; }
  // An LF counts once what follows is read, as numbers end by reading ahead.
  LineCounter& operator++() {
    *line += after_lf ? 1 : 0;
    after_lf = *at++ == '\n';
    return *this;
  }
  bool operator==(const LineCounter& other) const { return at == other.at; }

  const char* at;
  int64_t* line;
  bool after_lf = false;
};

class ScalarWalker final : public JsonEvents {
 public:
  ScalarWalker(std::string_view text, const JsonWalker& visit,
               const int64_t& line)
      : JsonEvents(text), visit_(visit), line_(line) {}

  bool start_object(size_t /*size*/) override { return Enter(-1); }
  bool start_array(size_t /*size*/) override { return Enter(0); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }
  bool key(std::string& name) override {
    path_.back().name = name;
    return true;
  }

 private:
  bool Enter(int64_t index) {
    path_.push_back({{}, index});
    return Descend();
  }
  bool Leave() {
    path_.pop_back();
    Ascend();
    return Step();
  }
  bool Step() {
    if (!path_.empty() && path_.back().index >= 0) ++path_.back().index;
    return true;
  }
  bool Scalar(JsonKind kind, std::string text) override {
    JsonScalar scalar{kind, std::move(text)};
    return Check(visit_(path_, scalar, line_)) && Step();
  }

  const JsonWalker& visit_;
  const int64_t& line_;
  std::vector<JsonStep> path_;
};

// The parser would take it for the end, and ignore the rest.
absl::Status RefuseNul(std::string_view text) {
  const size_t at = text.find('\0');
  if (at == std::string_view::npos) return absl::OkStatus();
  return Invalid("not valid JSON: byte {} is NUL", at + 1);
}

void AppendJsonScalar(Elements elements, JsonStrings strings,
                      std::string& out) {
  if (elements.dtype() != DType::kString) {
    const size_t start = out.size();
    AppendElement(elements, 0, out);
    if (out.ends_with("nan") || out.ends_with("inf")) {
      out.insert(start, 1, '"') += '"';
    }
  } else if (strings == JsonStrings::kHex) {
    AppendQuoted(ToHex(elements.string(0)), out);
  } else {
    AppendQuoted(elements.string(0), out);
  }
}

void AppendJsonArrays(Elements elements, std::span<const int64_t> shape,
                      JsonStrings strings, std::string& out) {
  if (shape.empty()) return AppendJsonScalar(elements, strings, out);
  const auto length = static_cast<size_t>(shape[0]);
  const size_t step = length == 0 ? 0 : elements.size() / length;
  out += '[';
  for (size_t i = 0; i < length; ++i) {
    if (i > 0) out += ", ";
    AppendJsonArrays(elements.Slice(i * step, step), shape.subspan(1), strings,
                     out);
  }
  out += ']';
}

}  // namespace

std::optional<std::string> JsonTensor::AsScalar(JsonScalar::Kind kind) const {
  if (!shape.empty() || scalars.size() != 1 || scalars[0].kind != kind) {
    return std::nullopt;
  }
  return scalars[0].text;
}

std::optional<Shape> JsonTensor::AsSizes() const {
  if (!regular || shape.size() != 1) return std::nullopt;
  Shape sizes;
  for (const JsonScalar& scalar : scalars) {
    const int64_t size = PlainInteger(scalar.text).value_or(-1);
    if (scalar.kind != JsonKind::kNumber || size < 0) return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

absl::Status VisitJson(std::string_view text, const JsonVisitor& visit) {
  RETURN_IF_ERROR(RefuseNul(text));
  TensorCollector collector(text, visit);
  nlohmann::json::sax_parse(text.begin(), text.end(), &collector);
  return collector.status();
}

absl::Status WalkJson(std::string_view text, const JsonWalker& visit) {
  RETURN_IF_ERROR(RefuseNul(text));
  int64_t line = 1;
  ScalarWalker walker(text, visit, line);
  nlohmann::json::sax_parse(LineCounter{text.data(), &line},
                            LineCounter{text.data() + text.size(), &line},
                            &walker);
  return walker.bad_syntax() ? At(fmt::format("line {}", line), walker.status())
                             : walker.status();
}

void AppendJson(Elements elements, Shape shape, JsonStrings strings,
                std::string& out) {
  if (IsComplex(elements.dtype())) shape.push_back(2);
  AppendJsonArrays(AsReal(elements), shape, strings, out);
}

}  // namespace stowtable::formats
