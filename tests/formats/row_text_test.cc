#include <array>
#include <cmath>

#include "formats/harness.h"

namespace stowtable::test {
namespace {

using Strings = std::vector<std::string>;

TEST(RowText, JsonIsExact) {
  const TableOptions vectors{.value_shape = {5}};
  EXPECT_EQ(RowToJson(vectors, std::array{INT64_MIN},
                      std::array{0.1F, -0.0F, 1e30F, NAN, -INFINITY}),
            R"({"key": -9223372036854775808, )"
            R"("value": [0.1, -0.0, 1e+30, "nan", "-inf"]})");
  EXPECT_EQ(RowToJson(vectors, Strings{"é\"\x1b"}, std::nullopt),
            R"({"key": "é\"\u001b", "value": null})");
  EXPECT_EQ(RowToJson({.value_shape = {2}}, Strings{"\xe5\xb7"},
                      Strings{"a", "\xed\xa0\x80"}),
            R"({"key": null, "key_hex": "e5b7", )"
            R"("value": null, "value_hex": ["61", "eda080"]})");
}

TEST(RowText, DisplayTextCannotSteerATerminal) {
  EXPECT_EQ(ToDisplayText(Strings{"雨 \"\\\x1b[2J\r\x7f\xc2\x9b\xc0\x80"}, {}),
            R"(雨 "\\\u001b[2J\r\u007f\u009b\xc0\x80)");
  EXPECT_EQ(ToDisplayText(Strings{"a\n", "\xff"}, {2}), R"(["a\n", "\xff"])");
  EXPECT_EQ(ToDisplayText(std::array{NAN, 1.0F}, {2}), "[nan, 1.0]");
}

TEST(RowText, TypedTextIsParsedByType) {
  const Array pair(std::array{1.5F, -2.0F});
  for (const char* text : {"1.5,-2", " 1.5 -2", "1.5, -2", "[1.5, -2]"}) {
    EXPECT_TRUE(Must(ParseText(text, DType::kFloat32, {2})) == pair) << text;
  }
  EXPECT_TRUE(Must(ParseText(R"([inf, "-inf"])", DType::kFloat32, {2})) ==
              Array(std::array{INFINITY, -INFINITY}));
  EXPECT_TRUE(Must(ParseText(" [a", DType::kString, {})) ==
              Array(Strings{" [a"}));
  EXPECT_TRUE(Must(ParseText(R"(["a", "b,c"])", DType::kString, {2})) ==
              Array(Strings{"a", "b,c"}));
  EXPECT_TRUE(Must(ParseHex("FF00", DType::kString, {})) ==
              Array(Strings{{"\xff\0", 2}}));
  EXPECT_TRUE(Must(ParseHex("2d37", DType::kInt32, {})) ==
              Array(std::array{-7}));
}

TEST(RowText, BadTypedTextIsRefused) {
  EXPECT_ERROR(ParseText("1", DType::kFloat32, {2}), kInvalidArgument,
               "float32[2] takes 2");
  EXPECT_ERROR(ParseText("1,,2", DType::kInt8, {3}), kInvalidArgument,
               "missing");
  EXPECT_ERROR(ParseText("128", DType::kInt8, {}), kInvalidArgument, "int8");
  EXPECT_ERROR(ParseText("", DType::kInt64, {}), kInvalidArgument, "missing");
  EXPECT_ERROR(ParseText("yes", DType::kBool, {}), kInvalidArgument, "true or");
  EXPECT_ERROR(ParseHex("f", DType::kString, {}), kInvalidArgument, "hex");
}

}  // namespace
}  // namespace stowtable::test
