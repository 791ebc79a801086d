#include <array>
#include <cstdlib>
#include <random>

#include "base/file.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using enum Format;
using Words = std::vector<std::string>;

// Strings made of whatever is special in some format.
std::string AwkwardString(std::mt19937_64& random, bool one_word) {
  static constexpr std::array<std::string_view, 24> kPieces = {"a",
                                                               "7",
                                                               "0.5",
                                                               "nan",
                                                               "\"",
                                                               "'",
                                                               ",",
                                                               ";",
                                                               "=",
                                                               "-",
                                                               "\\",
                                                               "|",
                                                               "sep=",
                                                               "\xff",
                                                               "\x1b",
                                                               "\xe2\x80\xa8",
                                                               "é",
                                                               {"\0", 1},
                                                               "\xef\xbb\xbf",
                                                               "#",
                                                               " ",
                                                               "\t",
                                                               "\r",
                                                               "\n"};
  std::string text;
  for (size_t n = random() % 4; n > 0; --n) {
    text += kPieces[random() % (kPieces.size() - (one_word ? 4 : 0))];
  }
  return text;
}

// Any bits but those of a NaN, whose payload text does not keep.
Array RandomElements(std::mt19937_64& random, DType dtype, size_t size,
                     bool one_word = false) {
  Array array(dtype, size);
  if (dtype == DType::kString) {
    for (std::string& text : array.as<std::string>()) {
      text = AwkwardString(random, one_word);
    }
    return array;
  }
  const MutableElements real = formats::AsReal(MutableElements(array));
  const size_t step = DTypeSize(real.dtype());
  for (size_t i = 0; i < real.size(); ++i) {
    char* const element = static_cast<char*>(real.data()) + i * step;
    do {
      const uint64_t bits = random() >> (dtype == DType::kBool ? 63 : 0);
      std::memcpy(element, &bits, step);
    } while (ToDisplayText({real.dtype(), element, 1}, {}) == "nan");
  }
  return array;
}

class Exporting : public WithStore {
 protected:
  std::string Text(const AnyTable& table, Format format) {
    const auto rows = ExportFile(table, dir_ / "out", {.format = format});
    if (!rows.ok()) return fmt::format("error: {}", Message(rows.status()));
    return ReadFile(dir_ / "out");
  }

  AnyTable RandomTable(DType key, const Shape& key_shape, DType value,
                       const Shape& shape, bool one_word) {
    constexpr size_t kRows = 40;
    return Fill(RandomElements(random_, key,
                               kRows * formats::CountOf(key_shape), one_word),
                RandomElements(random_, value, kRows * formats::CountOf(shape),
                               one_word),
                shape, key_shape);
  }

  void ExpectRoundTrip(const AnyTable& table, Format format,
                       bool keys_file = false) {
    const TableOptions& type = table.options();
    SCOPED_TRACE(fmt::format(
        "{} of {} -> {}{}", FormatName(format), DTypeName(type.key_dtype),
        DTypeName(type.value_dtype), formats::ShapeText(type.value_shape)));
    constexpr std::array kNames = {"out", "out.gz", "out.bz2", "out.xz",
                                   "out.zst"};
    const std::string path =
        dir_ / kNames[format == kRaw ? 0 : random_() % kNames.size()];
    const std::string keys = keys_file ? dir_ / "keys" : "";
    ASSERT_OK(ExportFile(table, path, {.format = format, .keys_file = keys}));
    ASSERT_OK(ImportFiles(store_, {.shared_name = "back"}, {path},
                          {.format = format,
                           .mode = LoadMode::kReplace,
                           .key_dtype = type.key_dtype,
                           .value_dtype = type.value_dtype,
                           .value_shape = type.value_shape,
                           .keys_file = keys}));
    const AnyTable back = Must(store_.GetTable({.shared_name = "back"}));
    EXPECT_TRUE(ContentOf(back) == ContentOf(table)) << Show(table) << "\n"
                                                     << Show(back);
  }

  std::mt19937_64 random_{Seed()};
};

TEST_F(Exporting, EveryDTypeComesBackExactly) {
  const std::array<Shape, 4> shapes = {{{}, {1}, {3}, {2, 2}}};
  for (int number = 1; !DTypeName(DType(number)).empty(); ++number) {
    const auto dtype = static_cast<DType>(number);
    const Shape& shape = shapes[random_() % shapes.size()];
    const DType key =
        std::array{DType::kInt64, DType::kInt32, DType::kUint64}[number % 3];
    const AnyTable table = RandomTable(key, {}, dtype, shape, false);
    ExpectRoundTrip(table, kJsonl);
    if (!formats::IsComplex(dtype)) ExpectRoundTrip(table, kCsv);
    if (dtype == DType::kString) continue;
    ExpectRoundTrip(table, kRaw);
    ExpectRoundTrip(table, kNpy, true);
    if (dtype != DType::kComplex128) ExpectRoundTrip(table, kSafetensors, true);
  }
}

TEST_F(Exporting, AwkwardStringsComeBackExactly) {
  const DType text = DType::kString;
  for (int round = 0; round < 3; ++round) {
    const AnyTable any = RandomTable(text, {}, text, {2}, false);
    ExpectRoundTrip(any, kCsv);
    ExpectRoundTrip(any, kJsonl);
    ExpectRoundTrip(RandomTable(text, {2}, text, {}, false), kJsonl);
    ExpectRoundTrip(RandomTable(text, {}, text, {}, true), kTsv);
  }
}

TEST_F(Exporting, WordVectorsComeBackExactly) {
  for (const DType dtype :
       {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    const AnyTable table = RandomTable(DType::kString, {}, dtype, {3}, true);
    ASSERT_OK(table.Insert(Words{""}, Array(dtype, 3)));
    ExpectRoundTrip(table, kWord2Vec);
    ExpectRoundTrip(table, kGlove);
    ExpectRoundTrip(RandomTable(DType::kUint64, {}, dtype, {3}, true),
                    kWord2Vec);
    ExpectRoundTrip(table, kTsv, true);
    if (dtype != DType::kFloat64) ExpectRoundTrip(table, kWord2VecBinary);
  }
}

TEST_F(Exporting, EmptyTablesAndEmptyValuesComeBack) {
  const AnyTable empty =
      Fill(Array(DType::kInt64), Array(DType::kFloat32), {2});
  for (const Format format : {kWord2Vec, kWord2VecBinary, kGlove, kCsv, kJsonl,
                              kNpy, kSafetensors, kRaw}) {
    ExpectRoundTrip(empty, format);
  }
  ExpectRoundTrip(
      RandomTable(DType::kInt32, {2}, DType::kComplex64, {2, 0, 3}, false),
      kJsonl);
}

TEST_F(Exporting, TheUsualTypesNeedNoOptionsToComeBack) {
  for (const AnyTable& table :
       {Fill(Words{"a"}, std::array{2.0F}, {1}),
        Fill(std::array<int64_t, 1>{-1}, std::array{INT64_MAX})}) {
    for (const Format format : {kCsv, kTsv, kJsonl}) {
      EXPECT_EQ(Read(format, Text(table, format)), Show(table));
    }
  }
}

TEST_F(Exporting, FloatsSurviveReadersThatGoByWayOfADouble) {
  const float value = 7.038531e-26F;
  ASSERT_NE(static_cast<float>(7.038531e-26), value);
  const std::string text = Text(Fill(Words{""}, std::array{value}), kGlove);
  EXPECT_EQ(static_cast<float>(std::strtod(text.c_str(), nullptr)), value);
  EXPECT_EQ(std::strtof(text.c_str(), nullptr), value);
}

TEST_F(Exporting, FormulasStayTextInASpreadsheet) {
  const AnyTable table = Fill(Words{"=1+1", "'=x", "@a", " -2", "it's"},
                              Words{"+1", "a,b", "", "\tx", "plain"});
  EXPECT_EQ(Text(table, kCsv),
            "key,value\n"
            "\"' -2\",\"'\tx\"\n"
            "\"''=x\",\"a,b\"\n"
            "\"'=1+1\",\"'+1\"\n"
            "\"'@a\",\"\"\n"
            "it's,plain\n");
}

TEST_F(Exporting, AVocabularyIsWrittenInIdOrder) {
  const Words words = {"a", "", "c d"};
  EXPECT_EQ(Text(Fill(words, std::array{2, 1, 0}), kVocab), "c d\n\na\n");
  EXPECT_REFUSED(Text(Fill(words, std::array{3, 1, 0}), kVocab),
                 "key \"a\": ids must count lines from 0 to 2");
  EXPECT_REFUSED(Text(Fill(words, std::array{0, 1, 0}), kVocab), "has id 2");
  EXPECT_REFUSED(Text(Fill(words, std::array{0, 2, 1}), kVocab), "empty line");
}

TEST_F(Exporting, AKeyThatDoesNotFitIsNamedAndNoFileChanges) {
  File("out", "old");
  const auto refusal = [this](const std::string& key, Format format) {
    const Words keys = {key};
    return Text(format == kVocab ? Fill(keys, std::array{0})
                                 : Fill(keys, std::array{1.0F}),
                format);
  };
  for (const Format format :
       {kWord2Vec, kWord2VecBinary, kGlove, kVocab, kTsv}) {
    EXPECT_REFUSED(refusal("a\nb", format), R"(key "a\nb": )");
  }
  EXPECT_REFUSED(refusal("new york", kWord2Vec), "key \"new york\": ");
  EXPECT_REFUSED(refusal("route 66", kGlove), "key \"route 66\": ");
  EXPECT_REFUSED(refusal("a\r", kVocab), "CR");
  EXPECT_REFUSED(refusal("\xef\xbb\xbfword", kVocab), "another kind");
  EXPECT_REFUSED(refusal("\x1f\x8b\x08", kGlove), "another kind");
  EXPECT_REFUSED(refusal("a", kNpy), "key \"a\": it is not its row's number");
  EXPECT_ERROR(ExportFile(Fill(Words{"a\n"}, std::array{1}), dir_ / "m.npy",
                          {.keys_file = dir_ / "keys"}),
               kInvalidArgument, "line break");
  EXPECT_EQ(ReadFile(dir_ / "out"), "old");
  EXPECT_EQ(Must(ListDirectory(dir_.path())), Words{"out"});
}

TEST_F(Exporting, ATypeThatDoesNotFitIsNamed) {
  const AnyTable strings = Fill(Words{"a"}, Words{"b"});
  for (const Format format :
       {kWord2Vec, kWord2VecBinary, kVocab, kNpy, kSafetensors, kRaw}) {
    EXPECT_REFUSED(Text(strings, format), "the table is string -> string");
  }
  EXPECT_REFUSED(Text(Fill(std::array{1, 2}, std::array{3}, {}, {2}), kCsv),
                 "it holds scalar keys, and the table is int32[2] -> int32");
}

TEST_F(Exporting, CancellingOrABadPathLeavesNoFile) {
  const AnyTable table = Fill(std::array{0}, std::array{1});
  EXPECT_ERROR(ExportFile(table, dir_ / "a.csv",
                          {.progress = [](int64_t, int64_t) { return false; }}),
               kCancelled, "");
  // Also once the last row has been written.
  int calls = 0;
  EXPECT_ERROR(
      ExportFile(
          table, dir_ / "a.csv",
          {.progress = [&calls](int64_t, int64_t) { return ++calls == 1; }}),
      kCancelled, "");
  EXPECT_ERROR(ExportFile(table, dir_ / "no/a.csv"), kNotFound, "no/a.csv");
  EXPECT_ERROR(
      ExportFile(table, dir_ / "a.npy", {.keys_file = dir_ / "./a.npy"}),
      kInvalidArgument, "another file");
  EXPECT_EQ(Must(ListDirectory(dir_.path())), Words{});
}

TEST_F(Exporting, TheNameChoosesACompressionButNoArchive) {
  const AnyTable table = Fill(std::array{0}, std::array{1});
  for (const auto& [name, start] : {std::pair{"a.csv.gz", "\x1f\x8b"},
                                    {"a.csv.BZ2", "BZh"},
                                    {"a.csv.xz", "\xfd\x37zXZ"},
                                    {"a.csv.zst", "\x28\xb5\x2f\xfd"}}) {
    ASSERT_OK(ExportFile(table, dir_ / name));
    EXPECT_TRUE(ReadFile(dir_ / name).starts_with(start)) << name;
  }
  for (const char* name : {"a.csv.zip", "a.npz", "a.csv.tar.gz"}) {
    EXPECT_ERROR(ExportFile(table, dir_ / name), kInvalidArgument, "archive");
  }
  EXPECT_ERROR(ExportFile(table, dir_ / "a.json"), kInvalidArgument,
               "--format");
  EXPECT_ERROR(ExportFile(table, dir_ / "a.parquet"), kUnimplemented,
               "pip install");
  EXPECT_EQ(Must(ListDirectory(dir_.path())).size(), 4);
}

TEST_F(Exporting, RawArraysInAFolderHaveHugeCtrsNames) {
  ASSERT_OK(ExportFile(Fill(std::array{7}, std::array{0.5F}), dir_.path()));
  EXPECT_EQ(ReadFile(dir_ / "key"), Bytes({7}));
  EXPECT_EQ(ReadFile(dir_ / "emb_vector"), Bytes({0.5F}));
}

TEST_F(Exporting, KeysThatAnImportWouldDoubtAreRefused) {
  EXPECT_REFUSED(Text(Fill(Words{"a\rb"}, std::array{0}), kVocab), "CR alone");
  ExpectRoundTrip(Fill(Words{"a\rb", "c"}, std::array{0, 1}), kVocab);
  const AnyTable tabbed = Fill(Words{"a\t1.5"}, std::array{1.0F}, {1});
  EXPECT_REFUSED(Text(tabbed, kWord2Vec), "part of the vector");
  ExpectRoundTrip(tabbed, kWord2VecBinary);
}

}  // namespace
}  // namespace stowtable::test
