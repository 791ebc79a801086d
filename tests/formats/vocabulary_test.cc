// Tokenizers' files, as tables and as --keys.

#include "base/status.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using namespace std::string_literals;
using enum Format;

// Three rows whose values are their numbers.
std::string WithKeys(std::string_view keys, const ImportOptions& options = {}) {
  return Read(kCsv, "0\n1\n2\n", options, keys);
}

// Each gives the ids 0, 1 and 2 to "a", "b c" and "7".
constexpr const char* kVocabularies[] = {
    "a\nb c\n7\n",
    "a\t0\nb c\t-1.5\n7\t-2\n",
    "a 9\nb c 4\n7 4 \n \n",
    "      9 a\n      9 b c\n      4 7\n",
    "a 9 #fairseq:overwrite\nb c 4\n7 4\n",
    "7\t2.0\na\t0.0\nb c\t1.0\n",
    "word\ttoken_id\n7\t2\na\t0\nb c\t1\n",
    "id\ttoken\n0\ta\n1\tb c\n2\t7\n",
    "\tword\n2\t7\n0\ta\n1\tb c\n",
    "7\t2\na\t0\nb c\t1\n",
    "7 2\nb c 1\na 0\n",
    "0\ta\n1\tb c\n2\t7\n",
    "token\tID\n7\t2\na\t0\nb c\t1\n",
    "word\tcount\r\na\t9\r\nb c\t4\r\n7\t4\r\n",
    "\xef\xbb\xbf{\r\n \"7\": 2,\r\n \"a\": 0,\r\n \"b\\u0020c\": 1\r\n}\r\n",
    R"(["a", "b c", "7"])",
    R"({"added_tokens": [{"id": 0, "content": "a"}, {"content": "7", "id": 2}],
        "post_processor": {"ids": [1]},
        "model": {"vocab": {"b c": 1, "a": 0}, "merges": [["b", "c"], "d e"]}})",
    R"({"model": {"unk_id": 0, "vocab": [["a", 0.0], ["b c", -2.5]]},
        "added_tokens": [{"id": 2, "content": "7", "special": true}]})",
};

using Vocabularies = WithStore;

TEST_F(Vocabularies, EveryLayoutServesAsATableAndAsKeys) {
  for (const char* text : kVocabularies) {
    EXPECT_EQ(Import({File("v", text)},
                     {.format = kVocab, .mode = LoadMode::kReplace}),
              "string -> int64: 7=2 a=0 b c=1")
        << text;
    EXPECT_EQ(WithKeys(text), "string -> int64: a=0 b c=1 7=2") << text;
  }
}

TEST_F(Vocabularies, NamesTellTheFormat) {
  const ImportOptions options{.mode = LoadMode::kReplace};
  EXPECT_EQ(Import({File("vocab.json", R"({"model": 7})"),
                    File("added_tokens.json", R"({"b": 9})")}),
            "string -> int64: b=9 model=7");
  EXPECT_EQ(Import({File("m.vocab", "a\t0\n")}, options),
            "string -> int64: a=0");
  EXPECT_EQ(Import({File("vocab.txt", "a\n")}, options),
            "string -> int64: a=0");
  EXPECT_REFUSED(Import({File("e.json", "{}")}, options), "no rows");
  EXPECT_REFUSED(Import({File("w.json", "<!DOCTYPE html>")}, options),
                 "web page");
}

TEST(Vocabulary, NumbersInDoubtNeedTheFlag) {
  for (const char* text :
       {"a 9\nb 5\nc 2\n", "a 3\nb 2\nc 1\n", "a\t5\nb\t9\nc\t5\n",
        "web 2.0\npython 3.11\n", "40.71 -74.0\n37.77 -122.41\n",
        "UTC -5\nCET +1\n", "Dune 2021\nSoul 2020\nTenet 2020\n",
        "<pad>\t-1\nb\t1\na\t0\n"}) {
    EXPECT_REFUSED(Read(kVocab, text), "--token-numbers") << text;
    EXPECT_REFUSED(WithKeys(text), "--token-numbers") << text;
  }
  const auto as = [](TokenNumbers numbers) {
    return Read(kVocab, "a 9\nb 5\n", {.token_numbers = numbers});
  };
  EXPECT_EQ(as(TokenNumbers::kIds), "string -> int64: a=9 b=5");
  EXPECT_EQ(as(TokenNumbers::kCounts), "string -> int64: a=0 b=1");
  EXPECT_EQ(as(TokenNumbers::kText), "string -> int64: a 9=0 b 5=1");
  EXPECT_EQ(
      Read(kVocab, R"({"a": 9})", {.token_numbers = TokenNumbers::kCounts}),
      "string -> int64: a=0");
  EXPECT_EQ(Read(kVocab, "a 1\nb 2\n"), "string -> int64: a=1 b=2");
  EXPECT_REFUSED(Read(kVocab, "a\nb\n", {.token_numbers = TokenNumbers::kIds}),
                 "no numbers");
}

TEST(Vocabulary, IdsAreCheckedToTheLastLine) {
  std::string text;
  for (int id = 0; id < 1500; ++id) text += fmt::format("t{0}x {0}\n", id);
  EXPECT_TRUE(Read(kVocab, text).ends_with("t1499x=1499"));
  EXPECT_REFUSED(Read(kVocab, text + "u 7\n"), "could be its id");
  EXPECT_REFUSED(Read(kVocab, text + "u\n"),
                 "line 1501: \"u\" lacks the number");
}

TEST(Vocabulary, LookalikesAreWholeLines) {
  EXPECT_EQ(Read(kVocab, "{\n\"\n:\n}\n"), "string -> int64: {=0 \"=1 :=2 }=3");
  EXPECT_EQ(Read(kVocab, "[\n\"a\"\n"), "string -> int64: [=0 \"a\"=1");
  EXPECT_EQ(Read(kVocab, "user 0\nuser 1\n"),
            "string -> int64: user 0=0 user 1=1");
  EXPECT_EQ(Read(kVocab, "a\t1\nb\nc\n"), "string -> int64: a\\t1=0 b=1 c=2");
  EXPECT_EQ(Read(kVocab, "a\rb\nc\n"), "string -> int64: a\\rb=0 c=1");
  EXPECT_EQ(Read(kVocab, "a\rb\r"), "string -> int64: a=0 b=1");
}

TEST(Vocabulary, OtherFilesAreRefused) {
  EXPECT_REFUSED(Read(kVocab, "a 0.5 -1\nb 2 3\n"), "several columns");
  EXPECT_REFUSED(Read(kVocab, "</s>: 0\na: 1\n"), "YAML");
  EXPECT_REFUSED(Read(kVocab, "a\tnoun\nb\tverb\n"), "several columns");
  EXPECT_REFUSED(Read(kVocab, "{\"a\": 1,\n\"b\": \"gelu\"}"),
                 "line 2: expected tokens and their ids");
  EXPECT_REFUSED(Read(kVocab, "{\"a\": 1,\n\"b\": 2"),
                 "line 2: not valid JSON");
  EXPECT_REFUSED(Read(kVocab, "{\"a\": 1}\n{\"a\": 2}\n"), "--format jsonl");
  EXPECT_REFUSED(Read(kVocab, R"([["a", 7]])"), "a count or an id");
  EXPECT_REFUSED(
      Read(kVocab,
           R"({"added_tokens": [{"id": 1}], "model": {"vocab": {"a": 0}}})"),
      "lacks its id or content");
  EXPECT_REFUSED(Read(kVocab, "{\"a\":" + Repeat("[", 100)), "nested deeper");
}

TEST(Keys, TheProjectorsMetadataHasAHeaderIfItHasColumns) {
  EXPECT_EQ(WithKeys("word\tkind\tn\n\"a\"\tx\t1\nb\ty\t1\nc\tz\t0\n"),
            "string -> int64: a=0 b=1 c=2");
  EXPECT_EQ(WithKeys("id\ttitle\n7\tx\n0\ty\n9\tz\n"),
            "string -> int64: 7=0 0=1 9=2");
  EXPECT_REFUSED(WithKeys("word\tplace\na\t1\nb\t2\nc\t0\n"),
                 "--token-numbers");
  EXPECT_REFUSED(WithKeys("a\tx\nb\ty\nc\tz\n"), "only 2 keys for 3 rows");
}

TEST(Keys, AColumnOfIdsIsNoticedPastTheSample) {
  constexpr int kRows = 1200;
  const auto read = [](const std::string& header, int first_id) {
    std::string keys = header;
    for (int i = 0; i < kRows; ++i)
      keys += fmt::format("t{}\t{}\tx\n", i, first_id - i);
    return Read(kCsv, Repeat("1\n", kRows), {}, keys);
  };
  EXPECT_REFUSED(read("token\tid\tkind\n", kRows - 1),
                 "a column numbers the rows");
  EXPECT_TRUE(read("token\tid\tkind\n", 5000).ends_with("t1199=1"));
  EXPECT_EQ(WithKeys("name\tuser_id\na\t501\nb\t77\nc\t9\n"),
            "string -> int64: a=0 b=1 c=2");
}

TEST(Keys, RowsWithoutKeysAreCountedAndNeedTheFlag) {
  const ImportOptions extra{.allow_extra_rows = true};
  const std::string refusal = WithKeys("a\n");
  EXPECT_REFUSED(refusal, "only 1 keys for 3 rows");
  EXPECT_REFUSED(refusal, "--allow-extra-rows");
  EXPECT_EQ(WithKeys("a\n\n", extra), "string -> int64: a=0");
  EXPECT_EQ(WithKeys("a\nb\n\n"), "string -> int64: a=0 b=1 =2");
  EXPECT_REFUSED(WithKeys(R"({"a": 2, "b": 1})"), "only 2 keys for 3 rows");
  EXPECT_EQ(WithKeys(R"({"a": 2, "b": 1})", extra), "string -> int64: b=1 a=2");
  EXPECT_REFUSED(WithKeys("", extra), "only 0 keys");
  EXPECT_REFUSED(WithKeys("a\nb\nc\nd\ne\n", extra),
                 "line 4: there are 5 keys for 3 rows");
  EXPECT_REFUSED(WithKeys("{\"a\": 0,\n\"b\": 3}", extra),
                 "line 2: \"b\" has the id 3");
  EXPECT_REFUSED(WithKeys("{\"a\": 0,\n\"b\": 0}"),
                 "line 2: \"b\" has the id 0, and so has \"a\"");
  EXPECT_REFUSED(WithKeys(R"({"a": -1})"), "negative");
}

TEST(Keys, AnNpyArrayHoldsNumbersOrStrings) {
  EXPECT_EQ(WithKeys(Npy("'>i2'", "(3, 1)", "\0\7\1\0\xff\xff"s)),
            "int64 -> int64: 7=0 256=1 -1=2");
  EXPECT_EQ(WithKeys(Npy("'|S2'", "(3,)", "a\0bc\0\0"s)),
            "string -> int64: a=0 bc=1 =2");
  EXPECT_EQ(WithKeys(Npy("'<U2'", "(3,)",
                         Bytes<uint32_t>({0xe9, 0, 0x1f600, 'a', 'b', 0}))),
            "string -> int64: é=0 😀a=1 b=2");
  EXPECT_EQ(WithKeys(Npy("'>U1'", "(3,)", "\0\0\0\xe9\0\1\xf6\0\0\0\0z"s)),
            "string -> int64: é=0 😀=1 z=2");
  for (const uint32_t bad : {0xd800U, 0x110000U, 0xffffffffU}) {
    EXPECT_REFUSED(WithKeys(Npy("'<U1'", "(3,)", Bytes<uint32_t>({1, bad, 2}))),
                   "row 2: the key is not Unicode");
  }
  EXPECT_REFUSED(WithKeys(Npy("'|u1'", "(3, 2)", "abcdef")),
                 "not one key for each row");
  EXPECT_REFUSED(WithKeys(Npy("'|u1'", "(4,)", "abcd")), "4 keys for 3 rows");
  const ImportOptions integers{.key_dtype = DType::kInt64};
  const auto floats = [](float last) {
    return Npy("'<f4'", "(3,)", Bytes<float>({17, 1e6, last}));
  };
  EXPECT_REFUSED(WithKeys(floats(3)), "--key-dtype int64");
  EXPECT_EQ(WithKeys(floats(3), integers),
            "int64 -> int64: 17=0 1000000=1 3=2");
  EXPECT_REFUSED(WithKeys(floats(0.5), integers), "row 3: ");
  EXPECT_REFUSED(WithKeys(floats(0x1p24), integers), "has lost digits");
}

TEST_F(Vocabularies, AnErrorAboutAKeyNamesWhereTheKeyCameFrom) {
  const std::vector<std::string> shards = {
      File("a.npy", Npy("'|u1'", "(2,)", "ab")),
      File("b.npy", Npy("'|u1'", "(1,)", "c"))};
  const std::string path = dir_ / "keys";
  const auto with = [&](std::string_view keys,
                        std::optional<DType> dtype = {}) {
    return Import(shards,
                  {.key_dtype = dtype, .keys_file = File("keys", keys)});
  };
  const auto repeat = [&](std::string_view later, std::string_view first) {
    return fmt::format("{0} of {2}: the key \"x\" repeats {1} of {2}", later,
                       first, path);
  };
  EXPECT_REFUSED(with("x\ny\nx\n"), repeat("line 3", "line 1"));
  EXPECT_REFUSED(with("w\tn\nx\t1\ny\t1\nx\t1\n"), repeat("line 4", "line 2"));
  EXPECT_REFUSED(with("{\n\"x\": 2,\n\"y\": 1,\n\"x\": 0\n}"),
                 repeat("line 2", "line 4"));
  EXPECT_REFUSED(with(Npy("'|S1'", "(3,)", "yxx")), repeat("row 3", "row 2"));
  EXPECT_REFUSED(with("1\n2\nx\n", DType::kInt64),
                 path + ": line 3: the key \"x\"");
  EXPECT_REFUSED(with("a\n" + std::string(kMaxKeyBytes + 1, 'k')),
                 path + ": line 2: the key is longer");
}

TEST_F(Vocabularies, RepeatsOnOneLineKeepTheirOrder) {
  const std::string path = File("v.json", R"({"a": 0, "b": 1, "a": 2})");
  EXPECT_REFUSED(Import({path}), "the key \"a\" repeats line 1");
  EXPECT_EQ(Import({path}, {.on_duplicate = OnDuplicate::kLast}),
            "string -> int64: a=2 b=1");
}

}  // namespace
}  // namespace stowtable::test
