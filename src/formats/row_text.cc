// Single keys and values as text.

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/json.h"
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

// The scalars of a key or value that someone typed.
absl::StatusOr<std::vector<std::string>> TypedScalars(std::string_view text,
                                                      DType dtype) {
  std::vector<std::string> scalars;
  if (!text.starts_with('[') && !text.starts_with('"')) {
    if (dtype == DType::kString) {
      return Invalid("expected a JSON array of strings, but found {}",
                     Quoted(text));
    }
    for (const auto part :
         absl::StrSplit(absl::string_view(text.data(), text.size()), ',')) {
      const size_t before = scalars.size();
      for (const auto word : absl::StrSplit(part, ' ', absl::SkipEmpty())) {
        scalars.emplace_back(word);
      }
      if (scalars.size() == before) scalars.emplace_back();  // missing
    }
    return scalars;
  }
  RETURN_IF_ERROR(VisitJson(text, [&](auto /*path*/, JsonTensor& tensor) {
    if (!tensor.regular) return Invalid("the arrays differ in length");
    for (JsonScalar& scalar : tensor.scalars) {
      if (scalar.kind == JsonScalar::Kind::kNull)
        return Invalid("a value is missing");
      scalars.push_back(std::move(scalar.text));
    }
    return absl::OkStatus();
  }));
  return scalars;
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
  return CatchBadAlloc([&]() -> absl::StatusOr<Array> {
    if (DTypeName(dtype).empty()) return Invalid("unknown dtype");
    if (dtype == DType::kString && shape.empty()) {
      return Array(Elements(dtype, &text, 1));
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> scalars,
                     formats::TypedScalars(formats::TrimSpaces(text), dtype));
    const size_t count = formats::CountOf(shape);
    const size_t parts = formats::IsComplex(dtype) ? 2 : 1;
    if (scalars.size() % parts != 0 || scalars.size() / parts != count) {
      return Invalid("{} has {} elements, but {}{} takes {}", Quoted(text),
                     scalars.size(), DTypeName(dtype),
                     shape.empty() ? "" : formats::ShapeText(shape),
                     count * parts);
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
