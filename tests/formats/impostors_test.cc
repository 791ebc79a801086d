// Files that are not the data at all, and data that merely resembles them.

#include "formats/harness.h"

namespace stowtable::test {
namespace {

using namespace std::string_literals;
using enum Format;

TEST(Impostors, EveryFormatNamesThem) {
  const std::pair<std::string, const char*> impostors[] = {
      {"version https://git-lfs.github.com/spec/v1\r\noid sha256:0\r\nsize "
       "9\r\n",
       "Git LFS"},
      {"/annex/objects/SHA256E-s9--0.txt\n", "git-annex"},
      {"\xef\xbb\xbf\n\n<!doctype HTML>\n<p>Sign in", "a web page"},
      {"<html>\r\n<head><title>404</title></head>\r\n", "a web page"},
      {"<html lang=\"en\">\n", "a web page"},
      {"<?xml version=\"1.0\"?>\n<Error><Code>AccessDenied</Code>",
       "a web page"},
      {"Entry not found", "error message"},
      {"\n\x0e\n\x05<unk>\x15\0\0\0\0"s, "SentencePiece model"},
      {"\x80\x04\x95 and so on", "pickle"},
  };
  for (const auto& [bytes, cause] : impostors) {
    for (const Format format : {kWord2Vec, kWord2VecBinary, kGlove, kVocab,
                                kCsv, kJsonl, kNpy, kSafetensors, kParquet}) {
      EXPECT_REFUSED(Read(format, bytes), cause) << FormatName(format);
    }
    EXPECT_REFUSED(Read(kVocab, Gzip(bytes)), cause);
    EXPECT_REFUSED(Read(kCsv, "1,2\n", {}, bytes), "keys: the file is ");
  }
}

TEST(Impostors, TagsAndMarksAreAlsoTokens) {
  EXPECT_EQ(Read(kVocab, "<html>\n<body>\n</body>\n</html>\n"),
            "string -> int64: <html>=0 <body>=1 </body>=2 </html>=3");
  EXPECT_EQ(Read(kVocab, "<<<<<<<\n=======\n>>>>>>>\n"),
            "string -> int64: <<<<<<<=0 ========1 >>>>>>>=2");
  EXPECT_EQ(Read(kGlove, "<<<<<<< 1\n======= 2\n>>>>>>> 3\n... 4\n"),
            "string -> float32[1]: <<<<<<<=[1.0] ========[2.0] >>>>>>>=[3.0] "
            "...=[4.0]");
  EXPECT_EQ(Read(kVocab, "Not Found\nOK\n"),
            "string -> int64: Not Found=0 OK=1");
}

TEST(Impostors, AMergeConflictIsNamedAtItsLine) {
  const auto conflict = [](const std::string& row, const std::string& end) {
    return row + end + "<<<<<<< HEAD" + end + row + end + "=======" + end +
           ">>>>>>> topic" + end;
  };
  for (const std::string end : {"\n", "\r\n"}) {
    for (const auto& [format, row] : {std::pair{kVocab, "a"},
                                      {kVocab, R"({"a": 1,)"},
                                      {kGlove, "a 1"},
                                      {kCsv, "k,v"},
                                      {kJsonl, R"({"key": 1, "value": 2})"}}) {
      EXPECT_REFUSED(Read(format, conflict(row, end)),
                     "line 2: a merge conflict")
          << row;
    }
  }
  EXPECT_TRUE(Read(kCsv, "k,v\n1,\"" + conflict("a", "\n") + "\"\n",
                   {.value_dtype = DType::kString})
                  .starts_with("int64 -> string: 1=a"));
}

TEST(Impostors, AnAbbreviatedArrayIsNamedInEveryFormat) {
  for (const auto& [format, text] :
       {std::pair{kCsv, "k,v\na,[1. 2. ... 8. 9.]\n"},
        {kCsv, "k,v\na,\"tensor([1., 2.,  ..., 9.])\"\n"},
        {kCsv, "k,v\na,\"[0.1, 0.2, 0.3...\"\n"},
        {kCsv, "k,x,...,z\na,1,...,9\n"},
        {kTsv, "k\tv\na\t[1, 2, \xe2\x80\xa6]\n"},
        {kGlove, "\na 1 2 ... 8 9\n"},
        {kWord2Vec, "1 9\na 1 2 ... 8 9\n"},
        {kJsonl, "\n{\"key\": 1, \"value\": [1, ..., 9]}"}}) {
    const std::string result = Read(format, text);
    EXPECT_REFUSED(result, "abbreviated") << text;
    EXPECT_REFUSED(result, "line 2: ");
  }
}

}  // namespace
}  // namespace stowtable::test
