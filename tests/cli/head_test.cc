#include "cli/shell.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

class CliHead : public ShellTest {
 protected:
  // The table "n" has the keys -20, -18, ... 78, each with its double.
  void MakeNumbers() const {
    Out("seq -20 2 78 | awk '{ print \"{\\\"key\\\":\" $1 \",\\\"value\\\":\" "
        "2 * $1 \"}\" }' | stowtable import data n - --format jsonl");
  }
};

TEST_F(CliHead, PrintsTenRowsAsGetDoesFromAStoreASnapshotOrAFolder) {
  MakeNumbers();
  Out("stowtable snapshot data n.stow; stowtable snapshot data backups/");
  for (const std::string json : {"", " --json"}) {
    const std::string rows = Out("stowtable get data n $(seq -20 2 -2)" + json);
    for (const char* path : {"data n", "n.stow n", "backups n"}) {
      EXPECT_EQ(Out("stowtable head " + (path + json)), rows) << path;
    }
  }
}

TEST_F(CliHead, StartsAtAKeyOrTheNextAndStopsAtTheCount) {
  MakeNumbers();
  const std::string head = "stowtable head data n --keys-only ";
  EXPECT_EQ(Out(head + "--from -4 -n 3"), "-4\n-2\n0\n");
  EXPECT_EQ(Out(head + "--from 75"), "76\n78\n");
  EXPECT_EQ(Out(head + "--from 79"), "");
  EXPECT_EQ(Out(head + "-n 0"), "");
  EXPECT_EQ(Out(head + "-n all"), Out("seq -20 2 78"));
  EXPECT_EQ(Out(head + "-n 1 --json"), "{\"key\": -20}\n");
  EXPECT_TRUE(Fails(head + "--from ten", "bad key"));
}

TEST_F(CliHead, PartsShareOutEveryKeyOnce) {
  MakeNumbers();
  const std::string part = "stowtable head data n -n all --keys-only --parts ";
  EXPECT_EQ(Out("for i in 0 1 2; do " + part + "3 --part $i; done | sort -n"),
            Out("seq -20 2 78"));
  EXPECT_EQ(Out(part + "12 --part 09"), Out(part + "12 --part 9"));
}

TEST_F(CliHead, TakesAndEscapesAnyKey) {
  Write("vocab.txt", "\n[a,b]\n{}\n-x\n");
  Out("stowtable import data t vocab.txt --format vocab;"
      "stowtable put data t --hex ff1b2c 4");
  const std::string head = "stowtable head data t -n 1 --from ";
  EXPECT_EQ(Out("for k in '' '[a,b]' '{}' -x; do " + head + "\"$k\"; done"),
            "\t0\n[a,b]\t1\n{}\t2\n-x\t3\n");
  EXPECT_EQ(JsonOut(head + "ff --hex --keys-only"),
            Json({{"key", nullptr}, {"key_hex", "ff1b2c"}}));
  EXPECT_EQ(Out(head + "ff --hex --keys-only"),
            Out("stowtable get data t --hex ff1b2c | cut -f1"));
}

TEST_F(CliHead, VectorKeysAndStringValues) {
  ASSERT_OK(Must(Store::Open(folder_ / "data"))
                .OpenTable<int32_t, std::string>(
                    {.shared_name = "cells", .key_shape = {2}}));
  EXPECT_EQ(Out("stowtable head data cells"), "");
  Out("for k in 1,1 1,3 2,0; do stowtable put data cells $k v$k; done");
  EXPECT_EQ(Out("stowtable head data cells --from 1,2"),
            "[1, 3]\tv1,3\n[2, 0]\tv2,0\n");
}

TEST_F(CliHead, ReadsNoFurtherThanItPrints) {
  Out("seq -f 'key-%0500g' 10000 | stowtable import data t - --format vocab;"
      "stowtable snapshot data t.stow");
  std::string bytes = ReadFile(folder_ / "t.stow");
  bytes.at(bytes.find("00009001")) ^= 1;
  Write("t.stow", bytes);
  EXPECT_EQ(Out("stowtable head t.stow t | cut -f2"), Out("seq 0 9"));
  EXPECT_TRUE(Fails("stowtable head t.stow t -n all > /dev/null", "t.stow"));
  EXPECT_EQ(Sh("stowtable head t.stow t -n all > /dev/full").err,
            "stowtable: cannot write to standard output\n");
}

}  // namespace
}  // namespace stowtable::test
