// Folders of parts, and the order of shards.

#include <filesystem>

#include "base/status.h"
#include "formats/harness.h"

namespace stowtable::test {
namespace {

class Parts : public WithStore {
 protected:
  std::string Again(const std::vector<std::string>& paths,
                    ImportOptions options = {}) {
    options.mode = LoadMode::kReplace;
    return Import(paths, options);
  }
  std::string Shard(const std::string& name, char value) {
    return File(name, Npy("'|u1'", "(1,)", {&value, 1}));
  }
};

TEST_F(Parts, AFolderStandsForItsDataAtAnyDepth) {
  File("out/_SUCCESS", "");
  File("out/.part-0.csv.crc", "junk");
  File("out/_logs/a.csv", "junk");
  const std::string empty = File("out/day=1/part-0.csv", "");
  File("out/day=1/part-1.csv.gz", Gzip(""));
  File("out/day=1/part-2.csv", "k,v\n");
  const std::string full = File("out/day=2/part-0.csv", "k,v\na,\"[1,2]\"\n");
  EXPECT_EQ(Again({dir_ / "out"}), "string -> int64[2]: a=[1, 2]");
  EXPECT_EQ(Again({dir_ / "out/"}, {.value_dtype = DType::kInt8}),
            "string -> int8[2]: a=[1, 2]");
  EXPECT_EQ(Again({empty, full}), "string -> int64[2]: a=[1, 2]");
  for (const char* ending : {".bz2", ".xz", ".zst"}) {
    File("out/day=2/part-1.csv", Pack(ending, {{"a", ""}}));
    EXPECT_EQ(Again({dir_ / "out"}), "string -> int64[2]: a=[1, 2]") << ending;
    File("out/day=2/part-1.csv",
         Pack(ending, {{"a", "k,v\nb,1\n"}}).substr(0, 15));
    EXPECT_REFUSED(Again({dir_ / "out"}), "cut short") << ending;
  }
  File("out/day=2/part-1.csv", "k,v\nb,\"[1,x]\"\n");
  EXPECT_REFUSED(Again({dir_ / "out"}), "day=2/part-1.csv: line 2: ");
}

TEST_F(Parts, TheFolderOrItsPartsTellTheFormat) {
  File("a.tsv/part-00000", "k\tv\na\t1\n");
  EXPECT_EQ(Again({dir_ / "a.tsv"}), "string -> int64: a=1");
  File("b.json/part-00000.json", R"({"key": "b", "value": 2})");
  EXPECT_EQ(Again({dir_ / "b.json"}), "string -> int64: b=2");
  File("b.json/c.csv", "k,v\n");
  EXPECT_REFUSED(Again({dir_ / "b.json"}), "c.csv is csv, but ");
}

TEST_F(Parts, AFolderThatIsNotWholeIsRefused) {
  File("a/_SUCCESS", "");
  EXPECT_REFUSED(Again({dir_ / "a"}), "holds no file of data");
  Shard("a/m-00000-of-00003.npy", 0);
  Shard("a/m-00002-of-00003.npy", 2);
  EXPECT_REFUSED(Again({dir_ / "a"}), "holds 2 of the 3 parts");
  Shard("a/m-00001-of-00003.npy", 1);
  EXPECT_EQ(Again({dir_ / "a"}), "int64 -> uint8: 0=0 1=1 2=2");
  File("a/_delta_log/0.json", "");
  EXPECT_REFUSED(Again({dir_ / "a"}), "include deleted rows");
  File("a/_temporary/0", "");
  EXPECT_REFUSED(Again({dir_ / "a"}), "has not finished");
  Shard("b/0.npy", 0);
  std::filesystem::create_directory_symlink(".", dir_ / "b/loop");
  EXPECT_REFUSED(Again({dir_ / "b"}), "a link to a folder");
  Shard("c/" + Repeat("d/", 17) + "0.npy", 0);
  EXPECT_REFUSED(Again({dir_ / "c"}), "nested deeper than the limit");
}

TEST_F(Parts, TheFirstShowsTheLayoutOfAll) {
  EXPECT_EQ(
      Again({File("a.vocab", "a 9\nb 1\nc 1\n"), File("b.vocab", "d 1\n")}),
      "string -> int64: a=0 b=1 c=2 d=3");
  EXPECT_EQ(
      Again({File("a.vocab", "a 1\nb 0\n"), File("b.vocab", "c 3\nd 2\n")}),
      "string -> int64: a=1 b=0 c=3 d=2");
  EXPECT_EQ(Again({File("a.csv", "a,-0.5\n"), File("b.csv", "b,2\n")}),
            "string -> float32: a=-0.5 b=2.0");
  EXPECT_REFUSED(Again({dir_ / "a.csv", File("b.csv", ",0\nb,2\n")}),
                 "looks like a header");
}

TEST_F(Parts, NumbersOrderAFolderAndAShellsOrderIsRefused) {
  const std::string one = Shard("s/e_1.npy", 1);
  const std::string two = Shard("s/e_2.npy", 2);
  const std::string ten = Shard("s/e_10.npy", 10);
  EXPECT_EQ(Again({dir_ / "s"}), "int64 -> uint8: 0=1 1=2 2=10");
  EXPECT_EQ(Again({dir_ / "s"}, {.keys_file = File("s/keys.txt", "a\nb\nc\n")}),
            "string -> uint8: a=1 b=2 c=10");
  EXPECT_REFUSED(Again({one, ten, two}), "e_10.npy comes before ");
  EXPECT_REFUSED(Again({ten, one, two}), "e_10.npy comes before ");
  EXPECT_EQ(Again({two, one}), "int64 -> uint8: 0=2 1=1");
  EXPECT_EQ(Again({ten, dir_ / "s/./e_2.npy"}), "int64 -> uint8: 0=10 1=2");
  EXPECT_EQ(Again({File("10.csv", "k,v\na,1\n"), File("2.csv", "k,v\nb,2\n")}),
            "string -> int64: a=1 b=2");
}

}  // namespace
}  // namespace stowtable::test
