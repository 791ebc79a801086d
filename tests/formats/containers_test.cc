// Compressions and archives around a file.

#include <array>

#include "base/status.h"
#include "formats/file_limits.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

using enum Format;

constexpr std::array kCompressionEndings = {".bz2", ".xz", ".zst"};

std::string PackOne(const std::string& ending, const std::string& bytes) {
  return ending == ".gz" ? Gzip(bytes) : Pack(ending, {{"a", bytes}});
}

// Long enough to span several of a decoder's reads.
std::string ManyTokens() {
  std::string text;
  for (uint64_t i = 0; i < 4000; ++i) {
    text += fmt::format("t{}\n", i * 0x9e3779b97f4a7c15);
  }
  return text;
}

TEST(Containers, EveryKindAndNestingGivesTheSameRows) {
  const std::string text = ManyTokens();
  const std::string rows = Read(kVocab, text);
  for (const char* inner : {".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"}) {
    EXPECT_EQ(Read(kVocab, PackOne(inner, text)), rows) << inner;
    for (const char* outer : {".gz", ".zst", ".zip"}) {
      EXPECT_EQ(Read(kVocab, PackOne(outer, PackOne(inner, "a\nb\n"))),
                "string -> int64: a=0 b=1")
          << inner << outer;
    }
  }
}

TEST(Containers, StreamsFollowEachOtherAndOnlyZerosFollowThem) {
  for (const std::string ending : {".gz", ".bz2", ".xz", ".zst"}) {
    SCOPED_TRACE(ending);
    const std::string first = PackOne(ending, "a\n");
    std::string second = PackOne(ending, "b\n");
    EXPECT_EQ(Read(kVocab, first + second), "string -> int64: a=0 b=1");
    // zstd's own program refuses padding too.
    if (ending != ".zst") {
      EXPECT_EQ(Read(kVocab, first + std::string(40000, '\0')),
                "string -> int64: a=0");
    }
    EXPECT_REFUSED(Read(kVocab, first + std::string(40000, '\0') + "more"),
                   "damaged");
    for (size_t size = 1; size < second.size(); ++size) {
      EXPECT_REFUSED(Read(kVocab, first + second.substr(0, size)), "input: ")
          << size;
    }
    second[0] = 'x';
    EXPECT_REFUSED(Read(kVocab, first + second), "damaged");
  }
}

TEST(Containers, AFileCutOrChangedAnywhereGivesItsRowsOrAnError) {
  const std::string text = "plum\npear\nquince\n";
  const std::string rows = Read(kVocab, text);
  // A shorter start no longer shows what the file is.
  constexpr size_t kSignatureBytes = 14;
  for (const std::string& whole :
       {Gzip(text), PackOne(".bz2", text), PackOne(".xz", text),
        PackOne(".zip", text), Gzip(PackOne(".tar", text))}) {
    for (size_t at = kSignatureBytes; at < whole.size(); ++at) {
      std::string changed = whole;
      changed[at] ^= 4;
      for (const std::string& bytes : {whole.substr(0, at), changed}) {
        const std::string result = Read(kVocab, bytes);
        EXPECT_TRUE(result == rows || IsRefusal(result, "input: "))
            << "byte " << at << " of " << whole.size() << ": " << result;
      }
    }
  }
}

TEST(Containers, DamageIsNamedAndNotTheRowThatItSpoilt) {
  std::string zip = Pack(".zip", {{"a", "k,v\na,x\n" + ManyTokens()}});
  EXPECT_REFUSED(Read(kCsv, zip), "line 2: ");
  EXPECT_REFUSED(Read(kCsv, zip.substr(0, zip.size() - 200)),
                 "zip archive is damaged");
}

TEST(Containers, AnArchiveHoldsOneFileBesideWhatSystemsAdd) {
  for (const char* ending : {".zip", ".tar"}) {
    EXPECT_EQ(Read(kVocab, Pack(ending, {{"./d/", ""},
                                         {"./d/._é.txt", "junk"},
                                         {"./d/é.txt", "a\n"},
                                         {"__MACOSX/d/._é.txt", "junk"},
                                         {"d/.DS_Store", "junk"}})),
              "string -> int64: a=0");
    EXPECT_REFUSED(Read(kCsv, Pack(ending, {{"README", "Hello\n"},
                                            {"a.csv", "k,v\n1,2\n"}})),
                   R"(holds several files ("README", "a.csv")");
    EXPECT_REFUSED(Read(kVocab, Pack(ending, {{"d/", ""}})), "holds no file");
  }
}

TEST(Containers, TextThatResemblesOneIsText) {
  EXPECT_EQ(Read(kVocab, "PK001\nBZh9\n"), "string -> int64: PK001=0 BZh9=1");
  EXPECT_EQ(Read(kVocab, "BZh9\n"), "string -> int64: BZh9=0");
}

TEST(Containers, AnNpzHoldsValuesAndPerhapsTheirKeys) {
  const std::string npz =
      Pack(".zip",
           {{"ids.npy", Npy("'<u8'", "(2,)", Bytes<uint64_t>({UINT64_MAX, 5}))},
            {"_v.npy", Npy("'|u1'", "(2, 2)", "abcd", true)}});
  EXPECT_REFUSED(Read(kNpy, npz), "choose an array with --tensor");
  EXPECT_REFUSED(Read(kNpy, npz, {.tensor = "w"}),
                 R"(holds "ids.npy", "_v.npy")");
  EXPECT_EQ(Read(kNpy, npz, {.tensor = "_v"}),
            "int64 -> uint8[2]: 0=[97, 99] 1=[98, 100]");
  EXPECT_EQ(Read(kNpy, npz, {.key_column = "ids", .tensor = "_v"}),
            "uint64 -> uint8[2]: 18446744073709551615=[97, 99] 5=[98, 100]");
  EXPECT_REFUSED(Read(kNpy, Npy("'|u1'", "(1,)", "a"), {.tensor = "v"}),
                 "no .npz");
}

TEST(ContainerLimits, EndlessExpansionIsRefused) {
  const std::string block = PackOne(".bz2", std::string(size_t{4} << 20, '\0'));
  const std::string header =
      PackOne(".bz2", Npy("'<f8'", "(99999999, 131072)", ""));
  // Rows without keys are passed over, so that no time goes on storing them.
  EXPECT_REFUSED(Read(kNpy, header + Repeat(block, 250),
                      {.allow_extra_rows = true}, "a\n"),
                 "expands past the limit");
}

TEST(ContainerLimits, SoIsExpansionBetweenTwoLayers) {
  // To xz, zeros after its stream are padding.
  const std::string block = PackOne(".zst", std::string(size_t{4} << 20, '\0'));
  EXPECT_REFUSED(
      Read(kVocab, PackOne(".zst", PackOne(".xz", "a\n")) + Repeat(block, 250)),
      "expands past the limit");
}

TEST(ContainerLimits, EndlessBlankLinesAreRefused) {
  EXPECT_REFUSED(
      Read(kGlove, Gzip(std::string(formats::kMaxBlankLines + 1, '\n'))),
      "more blank lines in a row than the limit");
}

TEST(ContainerLimits, NestingIsLimited) {
  for (const char* ending : {".gz", ".zip", ".zst"}) {
    std::string bytes = "a\n";
    for (int i = 0; i < formats::kMaxPackings; ++i)
      bytes = PackOne(ending, bytes);
    EXPECT_EQ(Read(kVocab, bytes), "string -> int64: a=0");
    EXPECT_REFUSED(Read(kVocab, PackOne(ending, bytes)), "packed more often");
  }
}

using ContainerNames = WithStore;

TEST_F(ContainerNames, TheFormatIsToldOutsideOrWithin) {
  const std::string text = "k,v\na,1\n";
  const ImportOptions options{.mode = LoadMode::kReplace};
  for (const std::string ending : kCompressionEndings) {
    EXPECT_EQ(Import({File("a.csv.tar" + ending,
                           PackOne(ending, PackOne(".tar", text)))},
                     options),
              "string -> int64: a=1");
  }
  EXPECT_EQ(Import({File("download.zip", Pack(".zip", {{"d/a.csv", text}}))},
                   options),
            "string -> int64: a=1");
  EXPECT_REFUSED(Import({File("b.zip", Pack(".zip", {{"a", text}}))}, options),
                 "--format");
}

}  // namespace
}  // namespace stowtable::test
