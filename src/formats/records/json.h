// JSON, read as the scalars and arrays that its objects hold, and written from
// keys and values.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "stowtable/types.h"

namespace stowtable::formats {

// JSON strings are Unicode. When a member's strings are other bytes, it is
// null, and a member with this after its name has them in hex.
inline constexpr std::string_view kHexSuffix = "_hex";

// Numbers stay text, so that they are rounded once, to the dtype they are for.
struct JsonScalar {
  enum class Kind { kNull, kBool, kNumber, kString };
  Kind kind = Kind::kNull;
  std::string text;
};

// A scalar, or arrays of them nested to any depth, laid flat.
struct JsonTensor {
  std::vector<JsonScalar> scalars;
  Shape shape;
  // False, and the rest meaningless, if arrays side by side differ in length or
  // depth, or hold objects.
  bool regular = true;

  // The text of a lone scalar of this kind.
  std::optional<std::string> AsScalar(JsonScalar::Kind kind) const;
  // A flat array of integers that are not negative.
  std::optional<Shape> AsSizes() const;
};

// Calls `visit` for each tensor, with the names of the members that lead to it.
// It may take the tensor's content.
using JsonVisitor = std::function<absl::Status(
    std::span<const std::string> path, JsonTensor& tensor)>;
absl::Status VisitJson(std::string_view text, const JsonVisitor& visit);

// One step into a document: a member's name, or else a place in an array.
struct JsonStep {
  std::string name;
  int64_t index = -1;
};
using JsonPath = std::span<const JsonStep>;

// For a document of many lines and of any form: calls `visit` for each scalar,
// which it may take. Errors of syntax name the line.
using JsonWalker = std::function<absl::Status(JsonPath path, JsonScalar& scalar,
                                              int64_t line)>;
absl::Status WalkJson(std::string_view text, const JsonWalker& visit);

// Nested arrays of `shape`, or a scalar. A complex number is [real, imaginary],
// and NaN and the infinities are strings.
enum class JsonStrings { kText, kHex };
void AppendJson(Elements elements, Shape shape, JsonStrings strings,
                std::string& out);

}  // namespace stowtable::formats
