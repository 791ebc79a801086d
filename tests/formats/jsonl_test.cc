#include "formats/file_limits.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

// Rows with the keys 0, 1, 2... and these values.
std::string ReadValues(std::initializer_list<std::string> values,
                       const ImportOptions& options = {}) {
  std::string text;
  int key = 0;
  for (const std::string& value : values) {
    text +=
        "{\"key\": " + std::to_string(key++) + ", \"value\": " + value + "}\n";
  }
  return Read(Format::kJsonl, text, options);
}

TEST(Jsonl, TheValuesTellTheType) {
  EXPECT_EQ(ReadValues({"1", "-2"}), "int64 -> int64: 0=1 1=-2");
  EXPECT_EQ(ReadValues({"-0", "2.5"}), "int64 -> float32: 0=-0.0 1=2.5");
  EXPECT_EQ(ReadValues({"[[true], [false]]"}),
            "int64 -> bool[2, 1]: 0=[[true], [false]]");
  EXPECT_EQ(ReadValues({R"("nan")", R"("1")"}), "int64 -> string: 0=nan 1=1");
  EXPECT_EQ(ReadValues({R"("inf")", "1"}), "int64 -> float32: 0=inf 1=1.0");
  EXPECT_EQ(ReadValues({"1", R"("-inf")"}), "int64 -> float32: 0=1.0 1=-inf");
  EXPECT_EQ(ReadValues({"[1, 2]"}, {.value_dtype = DType::kComplex64}),
            "int64 -> complex64: 0=[1.0, 2.0]");
}

TEST(Jsonl, NumbersAreRoundedOnceAndIntegersNever) {
  EXPECT_EQ(ReadValues({"1.00000005960464477539062500001"}),
            "int64 -> float32: 0=1.0000001");
  EXPECT_REFUSED(ReadValues({"18446744073709551615"}), "does not fit in int64");
  EXPECT_EQ(
      ReadValues({"18446744073709551615"}, {.value_dtype = DType::kUint64}),
      "int64 -> uint64: 0=18446744073709551615");
  EXPECT_REFUSED(ReadValues({"0.5", "9007199254740993"}), "would be rounded");
}

TEST(Jsonl, RowsMustAgree) {
  EXPECT_REFUSED(ReadValues({"1", R"("2")"}), "line 2: the string \"2\" among");
  EXPECT_REFUSED(ReadValues({R"("a")", "2"}), "line 2: 2 among string values");
  EXPECT_REFUSED(ReadValues({"true", "1"}), "line 2: ");
  EXPECT_REFUSED(ReadValues({"[1, 2]", "[[1], [2]]"}),
                 "line 2: a value of shape [2, 1], after values of shape [2]");
  const std::string keys = R"({"key": 1, "value": 1})"
                           "\n"
                           R"({"key": "2", "value": 2})";
  EXPECT_REFUSED(Read(Format::kJsonl, keys), "--key-dtype");
  EXPECT_EQ(Read(Format::kJsonl, keys, {.key_dtype = DType::kInt64}),
            "int64 -> int64: 1=1 2=2");
}

TEST(Jsonl, MalformedValuesAreRefused) {
  for (const char* ragged : {"[[1], [1, 2]]", "[1, [2]]", "[[1], 2]", "[[], 1]",
                             "[[1], [[2]]]", "[{}]", R"({"a": 1})"}) {
    EXPECT_REFUSED(ReadValues({ragged}), "arrays of equal length") << ragged;
  }
  EXPECT_REFUSED(ReadValues({"[1, null]"}), "a value is missing");
  EXPECT_REFUSED(ReadValues({R"(1, "value": 2)"}), "\"value\" comes twice");
  EXPECT_REFUSED(ReadValues({"1} {"}), "not valid JSON at byte 24");
  EXPECT_REFUSED(ReadValues({std::string("1}\0", 3)}), "NUL");
  EXPECT_REFUSED(ReadValues({"\"\xff\""}), "UTF-8");
  EXPECT_REFUSED(ReadValues({"-Infinity"}), "write \"nan\", \"inf\"");
  EXPECT_REFUSED(ReadValues({"1e999"}), "out of range");
  EXPECT_REFUSED(Read(Format::kJsonl, "[\n"), "one JSON object a line");
  EXPECT_REFUSED(Read(Format::kJsonl, R"({"key": 1.5, "value": 1})"), "plain");
  EXPECT_REFUSED(Read(Format::kJsonl, R"({"key_hex": "f", "value": 1})"),
                 "hex");
}

TEST(Jsonl, MembersAreChosenByName) {
  const std::string text =
      R"({"id": "a", "x": 1, "more": {"x": [{}, 2]}, "y": [2, 3]})"
      "\n";
  const ImportOptions options{.key_column = "id", .value_columns = {"y", "x"}};
  EXPECT_EQ(Read(Format::kJsonl, text, options),
            "string -> int64[3]: a=[2, 3, 1]");
  EXPECT_REFUSED(Read(Format::kJsonl, text), "no member \"key\"");
  EXPECT_REFUSED(Read(Format::kJsonl,
                      text + R"({"id": "b", "x": [1, 2], "y": 3})", options),
                 "line 2: the members have [1, 2] elements");
}

TEST(Jsonl, NumbersInQuotesNeedADType) {
  const ImportOptions floats{.value_dtype = DType::kFloat32};
  for (const char* value :
       {R"(["0.5", "2"])", R"("[0.5, 2]")", R"("{0.5,2}")"}) {
    EXPECT_REFUSED(ReadValues({value}),
                   "line 1: the values are numbers in quotes");
    EXPECT_EQ(ReadValues({value}, floats), "int64 -> float32[2]: 0=[0.5, 2.0]");
  }
  EXPECT_EQ(ReadValues({R"("[0.5]")"}, {.value_dtype = DType::kString}),
            "int64 -> string: 0=[0.5]");
  EXPECT_EQ(ReadValues({R"("1.5")", R"("1.5.1")"}),
            "int64 -> string: 0=1.5 1=1.5.1");
  EXPECT_EQ(ReadValues({R"("01234")"}), "int64 -> string: 0=01234");
}

TEST(Jsonl, SparksDenseVectorsAreUnwrapped) {
  EXPECT_EQ(ReadValues({R"({"type": 1, "values": [0.5, 2.0]})"}),
            "int64 -> float32[2]: 0=[0.5, 2.0]");
  EXPECT_REFUSED(
      ReadValues(
          {R"({"type": 0, "size": 9, "indices": [1], "values": [2.0]})"}),
      "must be a scalar, or arrays");
}

TEST(Jsonl, KeysMayBeUnsignedOrHaveBeenFloats) {
  const auto keys = [](const std::string& first, const std::string& second) {
    const std::string rest = ", \"value\": 1}\n";
    return Read(Format::kJsonl,
                "{\"key\": " + first + rest + "{\"key\": " + second + rest);
  };
  EXPECT_EQ(keys("1", "18446744073709551615"),
            "uint64 -> int64: 1=1 18446744073709551615=1");
  EXPECT_REFUSED(keys("-1", "9223372036854775808"),
                 "line 1: \"-1\" does not fit in uint64");
  EXPECT_EQ(keys("17.0", "-3.0"), "int64 -> int64: 17=1 -3=1");
  EXPECT_REFUSED(keys("1", "9007199254740992.0"), "has lost digits");
}

TEST(Jsonl, NestingIsLimited) {
  const auto nested = [](size_t depth) {
    return ReadValues({"1, \"x\": " + Repeat("[", depth) + Repeat("]", depth)});
  };
  EXPECT_EQ(nested(formats::kMaxJsonDepth - 1), "int64 -> int64: 0=1");
  EXPECT_REFUSED(nested(formats::kMaxJsonDepth), "nested deeper");
}

}  // namespace
}  // namespace stowtable::test
