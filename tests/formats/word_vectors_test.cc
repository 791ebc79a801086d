// Word vectors and vocabularies, and the rules that all text files share.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include "base/status.h"
#include "formats/file_limits.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using namespace std::string_literals;
using enum Format;

constexpr std::string_view kTwoWords =
    "string -> float32[2]: a=[0.5, -1.0] b=[2.0, 3.0]";

struct TextSample {
  Format format;
  std::string text;
};

// The same two rows in every text format that has vectors.
std::vector<TextSample> TwoWordFiles() {
  return {{kWord2Vec, "2 2\na 0.5 -1\nb 2 3\n"},
          {kFastText, "2 2\na 0.5 -1 \nb 2 3 \n"},
          {kGlove, "a 0.5 -1\nb 2 3\n"},
          {kCsv, "word,x,y\na,0.5,-1\nb,2,3\n"},
          {kTsv, "word\tx\ty\na\t0.5\t-1\nb\t2\t3\n"},
          {kJsonl, R"({"key": "a", "value": [0.5, -1]})"
                   "\n"
                   R"({"key": "b", "value": [2, 3]})"
                   "\n"}};
}

std::string Replaced(std::string text, std::string_view from,
                     std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;
       at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(EveryTextFormat, ReadsFilesAsWindowsAndEditorsSaveThem) {
  for (const auto& [format, text] : TwoWordFiles()) {
    SCOPED_TRACE(text);
    EXPECT_EQ(Read(format, text), kTwoWords);
    EXPECT_EQ(Read(format, "\xef\xbb\xbf" + text), kTwoWords);
    EXPECT_EQ(Read(format, Replaced(text, "\n", "\r\n")), kTwoWords);
    EXPECT_EQ(Read(format, Replaced(text, "\n", "\r")), kTwoWords);
    EXPECT_EQ(Read(format, Replaced(text, "\n", "\r") + "\n"), kTwoWords);
    EXPECT_EQ(Read(format, Replaced(text, "\n", "\n \n\n")), kTwoWords);
    EXPECT_EQ(Read(format, Replaced(text, "\n", "  \n")), kTwoWords);
    EXPECT_EQ(Read(format, text.substr(0, text.size() - 1)), kTwoWords);
    EXPECT_EQ(Read(format, Gzip(text)), kTwoWords);
  }
}

TEST(EveryTextFormat, NamesWhatItCannotRead) {
  std::vector<TextSample> samples = TwoWordFiles();
  samples.push_back({kVocab, "ab\ncd\n"});
  for (const auto& [format, text] : samples) {
    SCOPED_TRACE(text);
    EXPECT_REFUSED(Read(format, "\xff\xfe" + text), "UTF-16");
    EXPECT_REFUSED(Read(format, "a\0b\0\n\0"s), "UTF-16");
    EXPECT_REFUSED(Read(format, "PK\x03\x04" + text), "zip archive");
    EXPECT_REFUSED(Read(format, ""), "input: ");
  }
}

TEST(EveryTextFormat, RefusesBadNumbersAtTheirLine) {
  for (const auto& [format, text] : TwoWordFiles()) {
    SCOPED_TRACE(text);
    const std::string line = fmt::format(
        "input: line {}: ", std::count(text.begin(), text.end(), '\n'));
    const std::string nan =
        Replaced(text, "3", format == kJsonl ? "\"nan\"" : "-NaN");
    EXPECT_REFUSED(Read(format, nan), line);
    EXPECT_REFUSED(Read(format, nan), "--allow-nan");
    EXPECT_EQ(Read(format, nan, {.allow_nan = true}),
              Replaced(std::string(kTwoWords), "3.0", "nan"));
    for (const char* bad : {"", "3x", "1e39", "0x3"}) {
      EXPECT_REFUSED(Read(format, Replaced(text, "3", bad)), line) << bad;
    }
    EXPECT_REFUSED(Read(format, text.substr(0, text.rfind('3') - 1)), line);
  }
}

TEST(EveryTextFormat, KeepsKeysAsBytes) {
  for (const auto& [format, text] : TwoWordFiles()) {
    if (format == kJsonl) continue;
    for (const std::string key : {"null", "nan", "#", "\\", "x\"y", "\xc2\xa0",
                                  "\xe2\x80\xa8", "\xe5\xb7", "new york"}) {
      const std::string shown =
          ToDisplayText(std::vector<std::string>{key}, {});
      EXPECT_EQ(Read(format, Replaced(text, "\nb", "\n" + key)),
                Replaced(std::string(kTwoWords), "b=", shown + "="));
    }
  }
}

TEST(Gzip, MembersFollowEachOtherAndDamageIsFound) {
  const std::string both = Gzip("a 0.5 -1\nb") + Gzip(" 2 3\n");
  EXPECT_EQ(Read(kGlove, both), kTwoWords);
  EXPECT_REFUSED(Read(kGlove, both.substr(0, both.size() - 1)), "cut short");
  EXPECT_REFUSED(Read(kGlove, both + "more"), "damaged");
  std::string bad_checksum = both;
  bad_checksum[both.size() - 6] ^= 1;
  EXPECT_REFUSED(Read(kGlove, bad_checksum), "damaged");
}

TEST(WordVectors, NumbersRoundAsStrtofRoundsThem) {
  std::mt19937_64 random(Seed());
  // A hair above a tie between floats: by way of a double it rounds down.
  std::vector<std::string> numbers = {"1.00000005960464477539062500001",
                                      "-0",
                                      "1e-46",
                                      "1.4e-45",
                                      "+2.5",
                                      "inf"};
  while (numbers.size() < 2000) {
    numbers.push_back(fmt::format("{}.{}e{}", random() % 100, random(),
                                  static_cast<int>(random() % 80) - 45));
  }
  std::string text;
  std::string expected = "string -> float32[1]:";
  for (const std::string& number : numbers) {
    // The second row has a space in its key, and so is read the slow way.
    text += fmt::format("a {0}\nb c {0}\n", number);
    const std::array value = {std::strtof(number.c_str(), nullptr)};
    expected += fmt::format(" a={0} b c={0}", ToDisplayText(value, {1}));
  }
  EXPECT_EQ(Read(kGlove, text), expected);
}

TEST(WordVectors, SixteenBitFloatsAreRoundedOnce) {
  // Just above the tie between 1 and the next float16; as a float32, on it.
  EXPECT_EQ(Read(kGlove, "a 1.00048828126\n", {.value_dtype = DType::kFloat16}),
            "string -> float16[1]: a=[1.0009766]");
  EXPECT_REFUSED(Read(kGlove, "a 70000\n", {.value_dtype = DType::kFloat16}),
                 "does not fit in float16");
}

TEST(WordVectors, KeysAreIntegersOnlyIfAskedAndPlain) {
  const ImportOptions options{.key_dtype = DType::kInt32};
  EXPECT_EQ(Read(kGlove, "-7 1.5\n", options), "int32 -> float32[1]: -7=[1.5]");
  EXPECT_REFUSED(Read(kGlove, "007 1.5\n", options), "not a plain int32");
  EXPECT_REFUSED(Read(kGlove, "2147483648 1.5\n", options), "does not fit");
}

TEST(WordVectors, AHeaderMustAgreeWithTheRows) {
  EXPECT_REFUSED(Read(kWord2Vec, "3 1\na 1\nb 2\n"),
                 "line 1: the header promises 3 rows, but 2 follow");
  EXPECT_REFUSED(Read(kWord2Vec, "1 1\na 1\nb 2\n"), "but 2 follow");
  EXPECT_REFUSED(Read(kWord2Vec, "2 1\na 0.5 1\nb 1.5 2\n"),
                 "line 1: this line gives a width of 1");
  // Only a row without a spare number tells such keys from a wrong header.
  EXPECT_REFUSED(Read(kWord2Vec, "2 1\nroute 66 1\napollo 11 2\n"),
                 "line 1: this line gives a width of 1");
  EXPECT_EQ(Read(kWord2Vec, "3 1\nroute 66 1\napollo 11 2\na 3\n"),
            "string -> float32[1]: route 66=[1.0] apollo 11=[2.0] a=[3.0]");
  EXPECT_EQ(Read(kWord2Vec, "0 3\n"), "string -> float32[3]:");
}

TEST(WordVectors, GlovesHeaderLeavesOutItsLastRow) {
  EXPECT_EQ(Read(kWord2Vec, "1 1\na 1\n<unk> 2\n"),
            "string -> float32[1]: a=[1.0] <unk>=[2.0]");
  EXPECT_REFUSED(Read(kWord2Vec, "1 1\n<unk> 2\na 1\n"), "but 2 follow");
  EXPECT_REFUSED(Read(kWord2Vec, "1 1\na 1\nb 1\n<unk> 2\n"), "but 3 follow");
}

TEST(WordVectors, TabsMaySeparateTheFields) {
  for (const char* text :
       {"2 2\na\t0.5\t-1\nb\t2\t3\t\n", "2\t2\na\t0.5 -1\nb\t2 3\n"}) {
    EXPECT_EQ(Read(kWord2Vec, text), kTwoWords);
  }
  EXPECT_EQ(Read(kGlove, "a\t0.5\t-1\nb\t2\t3\n"), kTwoWords);
  EXPECT_EQ(Read(kGlove, "a\tb 1\nc 2\n"),
            "string -> float32[1]: a\\tb=[1.0] c=[2.0]");
}

TEST(WordVectors, LaterRowsShowThatTheFirstKeyEndsInANumber) {
  EXPECT_EQ(Read(kGlove, "web 2.0 1\n7 2\nb 3\n"),
            "string -> float32[1]: web 2.0=[1.0] 7=[2.0] b=[3.0]");
  EXPECT_REFUSED(Read(kGlove, "a 1 2\nb 3 4\nc 5\n"),
                 "line 3: expected a key and 2");
  EXPECT_REFUSED(Read(kGlove, "a 1 2\nb 3\nc 4\nd 5 6\ne 7 8\n"), "line 2: ");
}

TEST(WordVectors, TheWrongFormatIsNamed) {
  const std::string binary = "1 2\na " + Bytes<float>({0.5, 1});
  EXPECT_REFUSED(Read(kWord2Vec, "a 0.5 1\n"), "--format glove");
  EXPECT_REFUSED(Read(kWord2Vec, binary), "--format word2vec-binary");
  EXPECT_REFUSED(Read(kGlove, "1 2\na 0.5 1\n"), "line 1: this is a header");
  EXPECT_REFUSED(Read(kGlove, "1 1\na 0.5\n"), "line 1: this is a header");
  EXPECT_REFUSED(Read(kGlove, "a\t0.5\t1\n"), "--format tsv");
  EXPECT_REFUSED(Read(kGlove, "a 0.5\nb 0.5 1\nc 1.5 2\n"), "line 1: ");
  // These eight bytes of text would pass for two floats.
  EXPECT_REFUSED(Read(kWord2VecBinary, "1 2\na 0.5 1.5\n"), "are text");
  for (const Format format : {kFastText, kWord2VecBinary}) {
    EXPECT_REFUSED(Read(format, Bytes<int32_t>({793712314, 12})),
                   "a fastText model");
  }
}

TEST(WordVectors, ABinaryFileCutAnywhereIsRefused) {
  const std::string whole =
      "2 2\na " + Bytes<float>({0.5, -1}) + "\nb " + Bytes<float>({2, 3});
  EXPECT_EQ(Read(kWord2VecBinary, whole), kTwoWords);
  EXPECT_EQ(Read(kWord2VecBinary, Gzip(whole + "\n")), kTwoWords);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_REFUSED(Read(kWord2VecBinary, whole.substr(0, size)), "input: ");
  }
  EXPECT_REFUSED(Read(kWord2VecBinary, whole.substr(0, whole.size() - 3)),
                 "row 2, at byte 14: the file ends 3 bytes short");
  EXPECT_REFUSED(Read(kWord2VecBinary, whole + "\nc"), "ends in a key");
}

TEST(Vocab, EmptyLinesCountExceptAtTheEnd) {
  EXPECT_EQ(Read(kVocab,
                 "\xef\xbb\xbf"
                 "a\n\n b \r\n\n\n"),
            "string -> int64: a=0 =1  b =2");
}

TEST(Vocab, IdsMustFitTheDType) {
  const ImportOptions options{.value_dtype = DType::kInt8};
  EXPECT_TRUE(Read(kVocab, Repeat("a\n", 128), options).ends_with("a=127"));
  EXPECT_REFUSED(Read(kVocab, Repeat("a\n", 129), options), "line 129: ");
}

TEST(TextLimits, LineLength) {
  // Blank, so that no time goes on parsing it.
  const std::string line = std::string(formats::kMaxLineBytes - 1, '\t') + "\n";
  const std::string row = R"({"key": 1, "value": 2})";
  EXPECT_EQ(Read(kJsonl, line + row), "int64 -> int64: 1=2");
  EXPECT_REFUSED(Read(kJsonl, "\t" + line + row),
                 "line 1: longer than the limit");
}

TEST(TextLimits, KeyLength) {
  const std::string key(kMaxKeyBytes, 'k');
  EXPECT_TRUE(Read(kVocab, key).ends_with("k=0"));
  EXPECT_REFUSED(Read(kVocab, "a\nk" + key), "line 2: the key is longer");
  const std::string vector = " " + Bytes<float>({1});
  EXPECT_TRUE(Read(kWord2VecBinary, "1 1\n" + key + vector).ends_with("[1.0]"));
  EXPECT_REFUSED(Read(kWord2VecBinary, "1 1\nkk" + key + vector),
                 "the key is longer");
}

TEST(TextLimits, Width) {
  const std::string limit = std::to_string(formats::kMaxWidth);
  EXPECT_EQ(Read(kWord2Vec, "0 " + limit), "string -> float32[" + limit + "]:");
  EXPECT_REFUSED(Read(kWord2Vec, fmt::format("0 {}", formats::kMaxWidth + 1)),
                 limit);
  EXPECT_REFUSED(Read(kGlove, "a" + Repeat(" 1", formats::kMaxWidth + 1)),
                 limit);
  EXPECT_REFUSED(Read(kCsv, Repeat("1,", formats::kMaxWidth + 1), {}, "a"),
                 limit);
  EXPECT_REFUSED(
      Read(kJsonl, "{\"value\": [1" + Repeat(",1", formats::kMaxWidth)), limit);
}

TEST(VectorWidth, NumbersDoNotSlideIntoEveryKey) {
  EXPECT_REFUSED(Read(kGlove, "a\t1.5 2.5 3.5\nb\t4.5 5.5 6.5\n"),
                 "line 1: a tab");
  EXPECT_REFUSED(Read(kGlove, "a\t1.5 2.5\n"), "line 1: a tab");
  EXPECT_REFUSED(Read(kGlove, "a 1.5\nb 1.5 2.5\n"), "a width of 1");
  EXPECT_REFUSED(Read(kWord2Vec, "2 2\na 1 2 3\nb 4 5 6\n"), "a width of 2");
  EXPECT_EQ(Read(kGlove, "a 1.5\nroute 66 2.5\n"),
            "string -> float32[1]: a=[1.5] route 66=[2.5]");
}

}  // namespace
}  // namespace stowtable::test
