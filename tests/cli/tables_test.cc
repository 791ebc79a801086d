// rename, copy and alter.

#include "absl/time/clock.h"
#include "cli/shell.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

class CliTables : public ShellTest {
 protected:
  void SetUp() override { MakeWords(); }

  Json FirstTable() const {
    return JsonOut("stowtable info data")["tables"][0];
  }
};

TEST_F(CliTables, RenameMovesATableAndCopyMakesOneOfItsOwn) {
  EXPECT_EQ(Out("stowtable rename data words terms"),
            "renamed words to terms, with 2 rows\n");
  EXPECT_TRUE(Fails("stowtable get data words ferry", "no table"));
  EXPECT_EQ(Out("stowtable copy data terms spare"),
            "copied terms to spare, with 2 rows\n");
  Out("stowtable put data terms ferry 7 8");
  EXPECT_EQ(Out("for t in terms spare; do stowtable get data $t ferry; done"),
            "ferry\t[7.0, 8.0]\nferry\t[3.0, 4.0]\n");
}

TEST_F(CliTables, TheNewContainerIsTheOldOneUnlessNamed) {
  EXPECT_EQ(JsonOut("stowtable copy data words words --to-container ads"),
            Json::parse(R"({"rows": 2, "replaced": false,
              "from": {"container": "localhost", "name": "words"},
              "to": {"container": "ads", "name": "words"}})"));
  EXPECT_EQ(
      Out("stowtable rename data words a --container ads"),
      "renamed words (container ads) to a (container ads), with 2 rows\n");
  Out("stowtable rename data a a --container ads --to-container ''");
  EXPECT_EQ(Out("stowtable head data a"), Out("stowtable head data words"));
}

TEST_F(CliTables, ATakenNameGivesWayOnlyToReplace) {
  for (const std::string verb : {"copy", "rename"}) {
    Out("seq 3 | stowtable import data taken - --format vocab --mode replace");
    const std::string move = "stowtable " + verb + " data words taken";
    EXPECT_TRUE(Fails(move, "--replace"));
    EXPECT_EQ(Out("stowtable get data taken 3"), "3\t2\n");
    EXPECT_TRUE(Has(Out(move + " --replace"), "replaced a table of 3 rows"));
    EXPECT_EQ(Out("stowtable head data taken --keys-only"), "ferry\nharbour\n");
  }
}

TEST_F(CliTables, AlterChangesWhatItNamesAndInfoShowsIt) {
  const std::string alter = "stowtable alter data words ";
  EXPECT_EQ(Out(alter + "--time-to-live 1d12h --set url=a=b --set '[x]='"),
            "altered words: rows live 36h, 2 attributes\n");
  const std::string info = Out("stowtable info data");
  EXPECT_TRUE(Has(info, "rows live 36h\n"));
  EXPECT_TRUE(Has(info, "words  [x]        \"\"\nwords  url        \"a=b\"\n"));

  EXPECT_EQ(JsonOut(alter + "--unset '[x]' --set url=c"), Json::parse(R"({
    "container": "localhost", "name": "words", "time_to_live_seconds": 129600,
    "attributes": [{"name": "url", "value": "c"}]})"));
  EXPECT_EQ(Out(alter + "--time-to-live off"),
            "altered words: no expiry, 1 attribute\n");
  EXPECT_EQ(FirstTable()["time_to_live_seconds"], nullptr);
  EXPECT_EQ(Out("stowtable get data words ferry"), "ferry\t[3.0, 4.0]\n");
}

TEST_F(CliTables, AMistypedAttributeChangesNothing) {
  const Json before = FirstTable();
  EXPECT_TRUE(Fails("stowtable alter data words --set a=b --unset onwer",
                    "words has no attribute \"onwer\""));
  EXPECT_EQ(FirstTable()["attributes"], before["attributes"]);
}

TEST_F(CliTables, AttributesNeverReachTheTerminalRaw) {
  const std::string all =
      Out(R"(stowtable alter data words --set $'\e\xff=\e\xc2\x9b\n' --json;
             stowtable info data)");
  EXPECT_TRUE(Has(all, "\"name_hex\": \"1bff\""));
  EXPECT_EQ(all.find_first_of("\033\x9b\xff"), std::string::npos) << all;
}

TEST_F(CliTables, RowsKeepTheirAgesThroughCopyRenameAndAlter) {
  {
    const auto two_hours_ago = [] { return absl::Now() - absl::Hours(2); };
    const Store store =
        Must(Store::Open(folder_ / "aged", {.clock = two_hours_ago}));
    ASSERT_OK(Must(store.OpenTable<int64_t, int64_t>(
                       {.shared_name = "a", .time_to_live = absl::Hours(24)}))
                  .Put(1, 1));
  }
  Out("stowtable put aged a 2 2; stowtable copy aged a b;"
      "stowtable rename aged b c; stowtable alter aged c --time-to-live 1h;"
      "stowtable compact aged");
  EXPECT_EQ(Out("stowtable head aged a"), "1\t1\n2\t2\n");
  EXPECT_EQ(Out("stowtable head aged c"), "2\t2\n");
}

}  // namespace
}  // namespace stowtable::test
