#include "cli/shell.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

using CliRows = ShellTest;

TEST_F(CliRows, AMissedKeyExitsWithOneAndTheOthersStillPrint) {
  MakeWords();
  Exit exit = Sh("stowtable get data words pier ferry");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.out, "ferry\t[3.0, 4.0]\n");
  EXPECT_EQ(exit.err, "stowtable: words has no key \"pier\"\n");

  exit = Sh("stowtable get data words pier --json");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(Json::parse(exit.out), Json({{"key", "pier"}, {"value", nullptr}}));
}

TEST_F(CliRows, NegativeNumbersAreKeysAndValues) {
  Write("ids.jsonl", R"({"key": -9223372036854775808, "value": -1.5})");
  Out("stowtable import data ids ids.jsonl; stowtable put data ids -1 -2.5");
  EXPECT_EQ(Out("stowtable get data ids -1 -9223372036854775808"),
            "-1\t-2.5\n-9223372036854775808\t-1.5\n");
  EXPECT_EQ(Out("stowtable remove data ids -1"), "removed 1 row\n");
  EXPECT_TRUE(Fails("stowtable get data ids 9223372036854775808", "bad key"));
  EXPECT_TRUE(Fails("stowtable get data ids 1.5", "bad key"));
}

TEST_F(CliRows, UnsignedKeysAreExactAndInUnsignedOrder) {
  ASSERT_OK(Must(Store::Open(folder_ / "data"))
                .OpenTable({"", "ids", DType::kUint64, DType::kInt32}));
  const std::string top = "18446744073709551615";
  const std::string middle = "9223372036854775809";
  Out("stowtable snapshot data before; for k in " + top + " 0 " + middle +
      "; do stowtable put data ids $k 7; done");
  EXPECT_EQ(JsonOut("stowtable info data")["tables"][0]["key_dtype"], "uint64");
  EXPECT_EQ(Out("stowtable get data ids --json " + top),
            "{\"key\": " + top + ", \"value\": 7}\n");
  EXPECT_EQ(Out("stowtable head data ids --keys-only --from 1"),
            middle + "\n" + top + "\n");
  EXPECT_TRUE(Has(Sh("stowtable diff before data").out, "+ " + top + "\n"));
  EXPECT_TRUE(Has(Sh("stowtable diff before data --json").out, ": " + middle));
  for (const std::string key : {"-1", "18446744073709551616"}) {
    EXPECT_TRUE(Fails("stowtable remove data ids " + key, "fit in uint64"));
  }
  EXPECT_EQ(Out("stowtable remove data ids " + top), "removed 1 row\n");
  EXPECT_TRUE(Fails("stowtable get data ids " + top, "has no key " + top));
}

TEST_F(CliRows, KeysThatLookLikeSyntaxStayAsTyped) {
  const std::string keys =
      "'[PAD]' '[a,b]' '[]' '{}' ++ '' - get -- -h --json --";
  Write("vocab.txt", "[PAD]\n[a,b]\n[]\n{}\n++\n\n-\nget\n-h\n--json\n--\n");
  Out("stowtable import data '[t]' vocab.txt --format vocab");
  EXPECT_EQ(Out("stowtable get data '[t]' " + keys + " | cut -f2"),
            Out("seq 0 10"));
  EXPECT_TRUE(Has(Out("stowtable snapshot --table '[t]' data a"), "11 rows"));
  EXPECT_EQ(Out("stowtable remove data '[t]' " + keys), "removed 11 rows\n");
}

TEST_F(CliRows, HexReachesAnyBytes) {
  MakeWords();
  Out("stowtable put data words --hex 00ff1b 5 6");
  EXPECT_EQ(JsonOut("stowtable get data words --hex 00FF1B"),
            Json({{"key", nullptr}, {"key_hex", "00ff1b"}, {"value", {5, 6}}}));
  EXPECT_TRUE(Fails("stowtable get data words --hex 0", "bad key"));
  EXPECT_EQ(JsonOut("stowtable remove data words --hex 00ff1b")["removed"], 1);
}

TEST_F(CliRows, ControlBytesNeverReachTheTerminal) {
  const Exit exit = Sh(R"(
    set +e
    e=$'\e]0;title\a\xc2\x9b\r\x7f'
    echo 'a 1' | stowtable import "s$e" "t$e" - --format glove --container "$e"
    stowtable snapshot "s$e" "before$e" --label "$e"
    stowtable put "s$e" "t$e" --container "$e" "k$e" 2
    for json in '' --json; do
      stowtable get "s$e" "t$e" --container "$e" "k$e" "absent$e" $json
      stowtable info "before$e" $json
      stowtable diff "before$e" "s$e" $json
    done
    stowtable get "s$e" "t$e" a
    stowtable info "absent$e"
    stowtable info a "--$e"
    stowtable "$e")");
  const std::string all = exit.out + exit.err;
  EXPECT_TRUE(Has(exit.out, "  + k\\"));
  EXPECT_EQ(all.find_first_of("\033\a\r\x7f\x9b"), std::string::npos) << all;
}

TEST_F(CliRows, PutTakesAVectorInAnyOfItsSpellings) {
  MakeWords();
  Out("stowtable put data words a 5 -6; stowtable put data words b 5,-6;"
      "stowtable put data words ferry '[5, -6]'");
  EXPECT_EQ(Out("stowtable get data words a b ferry | cut -f2 | uniq"),
            "[5.0, -6.0]\n");
  EXPECT_TRUE(Fails("stowtable put data words c 1 2 3", "bad value"));
  EXPECT_TRUE(Fails("stowtable get data words c", "no key"));
}

TEST_F(CliRows, VectorKeysAndStringValues) {
  ASSERT_OK(Must(Store::Open(folder_ / "data"))
                .OpenTable<int32_t, std::string>(
                    {.shared_name = "cells", .key_shape = {2}}));
  Out("stowtable put data cells -1,2 'two  words'");
  EXPECT_EQ(Out("stowtable get data cells '[-1, 2]'"), "[-1, 2]\ttwo  words\n");
  EXPECT_TRUE(Fails("stowtable put data cells 1,2 two words", "in quotes"));
  EXPECT_TRUE(Fails("stowtable get data cells 1", "bad key"));
}

TEST_F(CliRows, RemoveCountsRowsAndNamesAbsentKeys) {
  MakeWords();
  const Exit exit = Sh("stowtable remove data words ferry ferry pier");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.out, "removed 1 row\n");
  EXPECT_TRUE(Has(exit.err, "\"pier\""));
  EXPECT_EQ(JsonOut("stowtable info data")["tables"][0]["rows"], 1);
}

TEST_F(CliRows, InfoDescribesEveryTable) {
  {
    const Store store = Must(Store::Open(folder_ / "data"));
    const auto table = Must(store.OpenTable<int64_t, float>(
        {.container = "ads",
         .shared_name = "caf\xe9",
         .value_shape = {1, 2},
         .time_to_live = absl::Hours(2),
         .attributes = {{"owner", "ranking"}}}));
    ASSERT_OK(table.Insert(7, {1.0F, 2.0F}));
    ASSERT_OK(store.Compact());
  }
  const Json info = JsonOut("stowtable info data");
  EXPECT_EQ(info["kind"], "store");
  Json table = info["tables"][0];
  EXPECT_GT(table["bytes"], 0);
  EXPECT_GT(info["bytes"], table["bytes"]);
  EXPECT_TRUE(table["last_write"].is_string());
  table.erase("bytes");
  table.erase("last_write");
  EXPECT_EQ(table, Json::parse(R"({
    "container": "ads", "name": null, "name_hex": "636166e9", "rows": 1,
    "key_dtype": "int64", "key_shape": [],
    "value_dtype": "float32", "value_shape": [1, 2],
    "time_to_live_seconds": 7200,
    "attributes": [{"name": "owner", "value": "ranking"}]})"));
  const std::string text = Out("stowtable info data");
  EXPECT_TRUE(Has(text, "(container ads)  int64  float32[1, 2]  1 "));
  EXPECT_TRUE(Has(text, "rows live 2h"));
}

TEST_F(CliRows, CompactGivesBackTheSpaceOfADroppedTableAndKeepsTheRest) {
  MakeWords();
  Out("seq 50000 | stowtable import data big - --format vocab");
  const int64_t before = JsonOut("stowtable info data")["bytes"];
  EXPECT_EQ(Out("stowtable drop data big"), "dropped big, with 50000 rows\n");
  EXPECT_LT(JsonOut("stowtable compact data")["bytes"], before);
  EXPECT_TRUE(Fails("stowtable get data big 1", "no table"));
  EXPECT_EQ(Out("stowtable get data words ferry"), "ferry\t[3.0, 4.0]\n");
}

}  // namespace
}  // namespace stowtable::test
