// Single keys and values as text.

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/records/json.h"
#include "stowtable/formats.h"

namespace stowtable {
namespace formats {
namespace {

void AppendMember(std::string_view name, Elements elements, const Shape& shape,
                  std::string& out) {
  bool text = true;
  for (size_t i = 0; elements.dtype() == DType::kString && i < elements.size();
       ++i) {
    text = text && IsUtf8(elements.string(i));
  }
  if (!text) out += fmt::format("\"{}\": null, ", name);
  out += fmt::format("\"{}{}\": ", name, text ? "" : kHexSuffix);
  AppendJson(elements, shape, text ? JsonStrings::kText : JsonStrings::kHex,
             out);
}

absl::StatusOr<std::vector<std::string>> TypedStrings(std::string_view text) {
  const auto malformed = [text] {
    return Invalid("expected a JSON array of strings, but found {}",
                   Quoted(text));
  };
  if (!TrimSpaces(text).starts_with('[')) return malformed();
  std::vector<std::string> strings;
  RETURN_IF_ERROR(VisitJson(text, [&](auto /*path*/, JsonTensor& tensor) {
    if (!tensor.regular) return malformed();
    for (JsonScalar& scalar : tensor.scalars) {
      if (scalar.kind != JsonScalar::Kind::kString) return malformed();
      strings.push_back(std::move(scalar.text));
    }
    return absl::OkStatus();
  }));
  return strings;
}

// Not by way of JSON, which would refuse the [inf, 1] of ToDisplayText. A gap
// between commas gives an empty string.
std::vector<std::string> TypedNumbers(std::string_view text) {
  std::vector<std::string> numbers;
  for (const auto part :
       absl::StrSplit(absl::string_view(text.data(), text.size()), ',')) {
    const size_t before = numbers.size();
    for (const auto word : absl::StrSplit(part, absl::ByAnyChar(" \t\r\n[]\""),
                                          absl::SkipEmpty())) {
      numbers.emplace_back(word);
    }
    if (numbers.size() == before) numbers.emplace_back();
  }
  return numbers;
}

}  // namespace
}  // namespace formats

std::string RowToJson(const TableOptions& table, Elements key,
                      std::optional<Elements> value) {
  std::string line = "{";
  formats::AppendMember("key", key, table.key_shape, line);
  line += ", ";
  if (value) {
    formats::AppendMember("value", *value, table.value_shape, line);
  } else {
    line += "\"value\": null";
  }
  return line += '}';
}

std::string ToDisplayText(Elements elements, const Shape& shape) {
  if (elements.dtype() == DType::kString && shape.empty()) {
    return formats::Escaped(elements.string(0));
  }
  std::string text;
  formats::AppendJson(elements, shape, formats::JsonStrings::kText, text);
  if (elements.dtype() != DType::kString) std::erase(text, '"');  // around nan
  return text;
}

absl::StatusOr<Array> ParseText(std::string_view text, DType dtype,
                                const Shape& shape) {
  return CatchAsStatus([&]() -> absl::StatusOr<Array> {
    if (DTypeName(dtype).empty()) return Invalid("unknown dtype");
    if (dtype == DType::kString && shape.empty()) {
      return Array(Elements(dtype, &text, 1));
    }
    const size_t count = ElementCount(shape);
    std::vector<std::string> scalars;
    if (dtype == DType::kString) {
      ASSIGN_OR_RETURN(scalars, formats::TypedStrings(text));
    } else {
      scalars = formats::TypedNumbers(text);
      if (count == 0) std::erase(scalars, "");
    }
    const size_t parts = formats::IsComplex(dtype) ? 2 : 1;
    if (scalars.size() % parts != 0 || scalars.size() / parts != count) {
      return Invalid("{} has {} elements, but {}{} takes {}", Quoted(text),
                     scalars.size(), DTypeName(dtype),
                     shape.empty() ? "" : ShapeText(shape), count * parts);
    }
    Array array(dtype, count);
    const MutableElements out = formats::AsReal(MutableElements(array));
    for (size_t i = 0; i < scalars.size(); ++i) {
      RETURN_IF_ERROR(
          formats::ParseElement(scalars[i], /*allow_nan=*/true, out, i));
    }
    return array;
  });
}

absl::StatusOr<Array> ParseHex(std::string_view hex, DType dtype,
                               const Shape& shape) {
  const std::optional<std::string> bytes = formats::FromHex(hex);
  if (!bytes) return Invalid("{} is not pairs of hex digits", Quoted(hex));
  return ParseText(*bytes, dtype, shape);
}

}  // namespace stowtable
