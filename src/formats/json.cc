#include "formats/json.h"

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
class TensorCollector final : public nlohmann::json::json_sax_t {
 public:
  TensorCollector(std::string_view text, const JsonVisitor& visit)
      : text_(text), visit_(visit) {}
  const absl::Status& status() const { return status_; }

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
    --depth_;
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
    --depth_;
    return !lengths_.empty() || Deliver();
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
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
    const size_t from = shown - std::min<size_t>(shown, 20);
    return Check(Invalid("not valid JSON at byte {}, after {}: {}", position,
                         Quoted(text_.substr(from, shown - from)), cause));
  }

 private:
  static constexpr int64_t kUnknown = -1;

  bool Check(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }
  bool Descend() {
    return ++depth_ <= kMaxJsonDepth ||
           Check(Invalid("JSON nested deeper than the limit of {}",
                         kMaxJsonDepth));
  }
  bool Scalar(JsonKind kind, std::string text) {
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

  std::string_view text_;
  const JsonVisitor& visit_;
  absl::Status status_;
  size_t depth_ = 0;
  std::vector<std::string> path_;
  JsonTensor tensor_;
  Shape lengths_;  // so far, of each array that is open
};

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
  // The parser would take it for the end, and ignore the rest.
  if (const size_t at = text.find('\0'); at != std::string_view::npos) {
    return Invalid("not valid JSON: byte {} is NUL", at + 1);
  }
  TensorCollector collector(text, visit);
  nlohmann::json::sax_parse(text.begin(), text.end(), &collector);
  return collector.status();
}

void AppendJson(Elements elements, Shape shape, JsonStrings strings,
                std::string& out) {
  if (IsComplex(elements.dtype())) shape.push_back(2);
  AppendJsonArrays(AsReal(elements), shape, strings, out);
}

}  // namespace stowtable::formats
