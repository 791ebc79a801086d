#include "cli/shell.h"

namespace stowtable::test {
namespace {

class CliSnapshots : public ShellTest {
 protected:
  // backups/ gets 1.stow, and 2.stow with the changes since.
  void SetUp() override {
    MakeWords();
    Out("mkdir backups; stowtable snapshot data backups/1.stow --label first;"
        "stowtable put data words pier 5 6; stowtable remove data words ferry;"
        "stowtable put data words harbour 1 2.125;"
        "stowtable snapshot data backups/2.stow --since backups/1.stow");
  }
};

TEST_F(CliSnapshots, AStoreADeltaAndAFolderReadAlike) {
  for (const std::string path : {"data", "backups/2.stow", "backups"}) {
    EXPECT_EQ(Out("stowtable get " + path + " words pier"),
              "pier\t[5.0, 6.0]\n");
    EXPECT_EQ(Out("stowtable verify " + path),
              path + " is sound: 1 table, 2 rows\n");
    Out("stowtable diff data " + path);
  }
}

TEST_F(CliSnapshots, InfoShowsTheChain) {
  const Json info = JsonOut("stowtable info backups");
  EXPECT_EQ(info["kind"], "chain");
  const Json& chain = info["snapshots"];
  ASSERT_EQ(chain.size(), 2U);
  EXPECT_EQ(chain[0]["label"], "first");
  EXPECT_EQ(chain[0]["parent_id"], nullptr);
  EXPECT_EQ(chain[1]["parent_id"], chain[0]["id"]);
  EXPECT_EQ(chain[1]["parent_file"], "1.stow");
  EXPECT_LT(chain[0]["time"], chain[1]["time"]);
  EXPECT_EQ(chain[1]["bytes"], ReadFile(folder_ / "backups/2.stow").size());
  EXPECT_GT(info["tables"][0]["bytes"], 0);
}

TEST_F(CliSnapshots, AMergedChainStandsAlone) {
  Out("stowtable snapshot backups/2.stow merged.stow; rm backups/1.stow");
  EXPECT_EQ(JsonOut("stowtable info merged.stow")["kind"], "snapshot");
  Out("stowtable diff merged.stow data");
  EXPECT_TRUE(Fails("stowtable restore backups/2.stow copy", "1.stow"));
  EXPECT_EQ(Out("ls -A"), "backups\ndata\nmerged.stow\n");
}

TEST_F(CliSnapshots, ADeltaCannotReplaceItsOwnParent) {
  EXPECT_TRUE(
      Fails("stowtable snapshot data backups/1.stow --since backups/2.stow",
            "1.stow"));
  Out("stowtable verify backups/2.stow");
}

TEST_F(CliSnapshots, RestoreChangesOneTableOrTheWholeStore) {
  Out("seq 3 | stowtable import data extra - --format vocab");
  EXPECT_EQ(Out("stowtable restore backups/1.stow data --table words"),
            "restored 1 table, 2 rows into data\n");
  Out("stowtable get data words ferry; stowtable get data extra 1");
  EXPECT_TRUE(
      Fails("stowtable restore backups data --table extra", "no table"));
  EXPECT_TRUE(Has(Out("stowtable restore backups data"), "dropped extra"));
  Out("stowtable diff backups data");
}

TEST_F(CliSnapshots, AFolderThatEndsInChosenTablesIsRefusedButItsFileIsNot) {
  Out("seq 3 | stowtable import data extra - --format vocab");
  EXPECT_EQ(JsonOut("stowtable snapshot data backups/3.stow --table extra")
                ["whole_store"],
            false);
  EXPECT_TRUE(Has(Out("stowtable info backups"), "chosen tables"));
  EXPECT_TRUE(Fails("stowtable restore backups data", "backups/2.stow is the"));
  Out("stowtable get data words pier");
  EXPECT_TRUE(
      Has(Out("stowtable restore backups/3.stow data"), "dropped words"));
}

TEST_F(CliSnapshots, DiffNamesKeysAndHeedsTheTolerance) {
  Exit exit = Sh("stowtable diff backups/1.stow data");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.out,
            "words: 0 the same, 1 changed, 1 only in backups/1.stow, 1 only in "
            "data\n  - ferry\n  ~ harbour\n  + pier\n");
  exit =
      Sh("stowtable diff backups/1.stow data --tolerance 0.2 --max-keys 1 "
         "--json");
  EXPECT_EQ(Json::parse(exit.out), Json::parse(R"({"same": false, "tables": [{
    "container": "localhost", "name": "words", "result": "rows_differ",
    "same": 1, "changed": 0, "only_left": 1, "only_right": 1,
    "first_keys": [{"key": "ferry", "change": "only_left"}]}]})"));
}

TEST_F(CliSnapshots, DiffReportsOtherTypesAndOtherTables) {
  Out("for t in words z; do seq 3 | stowtable import b $t - --format vocab; "
      "done");
  const Exit exit = Sh("stowtable diff data b");
  EXPECT_EQ(exit.status, 1);
  EXPECT_TRUE(
      Has(exit.out, "string -> float32[2] in data, but string -> int64"));
  EXPECT_TRUE(Has(exit.out, "z: only in b\n"));
  EXPECT_TRUE(Has(Sh("stowtable diff b data").out, "z: only in b\n"));
}

TEST_F(CliSnapshots, ADamagedSnapshotIsRefused) {
  std::string bytes = ReadFile(folder_ / "backups/1.stow");
  bytes.at(bytes.find("harbour")) ^= 1;
  Write("bad.stow", bytes);
  const Exit exit = Sh("stowtable verify bad.stow --json");
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(Json::parse(exit.out)["ok"], false);
  EXPECT_TRUE(Fails("stowtable restore bad.stow data", "bad.stow"));
  Out("stowtable diff backups data");
}

TEST_F(CliSnapshots, RecoverRebuildsADamagedStoreAndSparesASoundOne) {
  EXPECT_EQ(JsonOut("stowtable recover data")["needed"], false);
  Out("stowtable compact data; rm data/db/*.sst");
  EXPECT_TRUE(Fails("stowtable get data words pier", "stowtable recover"));

  const std::string recover =
      "stowtable recover data --snapshots backups --snapshot-only";
  const std::string checksums = "find data -type f | sort | xargs cksum";
  const std::string before = Out(checksums);
  EXPECT_TRUE(Has(Out(recover + " --dry-run"), "nothing was changed"));
  EXPECT_EQ(Out(checksums), before);

  const Json report = JsonOut(recover);
  EXPECT_EQ(report["tables"][0]["source"], "snapshot");
  EXPECT_EQ(report["tables"][0]["rows"], 2);
  Out("test -d " + report["set_aside"].dump());
  Out("stowtable diff backups data");
}

}  // namespace
}  // namespace stowtable::test
