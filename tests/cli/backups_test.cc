// snapshot into a folder.

#include "absl/time/clock.h"
#include "cli/shell.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

class CliBackups : public ShellTest {
 protected:
  void SetUp() override { MakeWords(); }

  // Changes a row, and takes a backup into "b".
  Json Next(const std::string& flags = "") {
    return JsonOut("stowtable put data words pier 0 " +
                   std::to_string(++changes_) +
                   "; stowtable snapshot data b/ " + flags);
  }

  // As in "full delta ".
  std::string Kinds() const {
    return Out(
        R"(ls b | sed -n 's/^auto-.*-\(.*\)\.stow$/\1/p' | tr '\n' ' ')");
  }

  int changes_ = 0;
};

TEST_F(CliBackups, AFolderIsOneThatExistsEndsInASlashOrComesWithKeep) {
  Out("mkdir there");
  for (const std::string target : {"there", "slash/", "kept --keep 1"}) {
    EXPECT_TRUE(Has(Out("stowtable snapshot data " + target),
                    "-full.stow: 1 table, 2 rows, "));
  }
  Out("for f in there slash kept; do stowtable diff data $f/; done");
  Out("stowtable snapshot data plain; test -f plain");
  EXPECT_TRUE(Fails("stowtable snapshot data plain --keep 1", "--keep", 2));
  EXPECT_TRUE(Fails("stowtable snapshot data plain/", "plain"));
  EXPECT_TRUE(
      Fails("stowtable snapshot data there --since plain", "--since", 2));
}

TEST_F(CliBackups, WithoutKeepChainsGrowAndNothingIsDeleted) {
  const Json full = Next("--label nightly");
  EXPECT_EQ(full["label"], "nightly");
  const Json delta = Next();
  EXPECT_EQ(delta["parent_id"], full["id"]);
  EXPECT_EQ(delta["deleted"], Json::array());
  Next("--deltas-per-chain 1");
  Next("--deltas-per-chain 0");
  EXPECT_EQ(Kinds(), "full delta full full ");
  Out("stowtable restore b copy; stowtable diff copy data");
}

TEST_F(CliBackups, KeepDeletesOldChainsNamesThemAndSparesOtherFiles) {
  Out("mkdir b; echo mine > b/notes; stowtable snapshot data b/mine.stow");
  const std::string flags = "--keep 2 --deltas-per-chain 1";
  const Json first = Next(flags);
  const Json second = Next(flags);
  Next(flags);
  EXPECT_EQ(Next(flags)["deleted"], Json::array());
  EXPECT_EQ(Next(flags)["deleted"], Json::array({{{"path", first["path"]}},
                                                 {{"path", second["path"]}}}));
  EXPECT_EQ(Kinds(), "full delta full ");
  EXPECT_TRUE(
      Has(Out("stowtable snapshot data b --keep 1 --deltas-per-chain 0"),
          "\ndeleted b/auto-"));
  EXPECT_EQ(Kinds(), "full ");
  Out("stowtable diff b data; stowtable verify b/mine.stow; test -f b/notes");
}

TEST_F(CliBackups, AKeptChainThatIsDamagedFailsTheRunButNotTheNewBackup) {
  Next();
  const std::string damaged = Next("--deltas-per-chain 0")["path"];
  std::string bytes = ReadFile(folder_ / damaged);
  bytes.at(bytes.find("harbour")) ^= 1;
  Write(damaged, bytes);
  EXPECT_TRUE(Fails("stowtable snapshot data b --keep 2", damaged));
  EXPECT_EQ(Kinds(), "full full full ");
  Out("stowtable verify b; stowtable diff b data");
}

TEST_F(CliBackups, AFailedRunKeepsTheOldBackups) {
  Next();
  Out("seq 5000 | stowtable import data big - --format vocab");
  const std::string before = Out("ls -A b");
  const std::string flags = " b --keep 1 --deltas-per-chain 0";
  EXPECT_TRUE(Fails("stowtable snapshot typo" + flags, "typo"));
  EXPECT_TRUE(Fails("ulimit -f 8; stowtable snapshot data" + flags, "b/"));
  EXPECT_EQ(Out("ls -A b"), before);
}

TEST_F(CliBackups, ARunThatOverlapsAnotherFails) {
  Exit second;
  const auto overlap = [&](int64_t /*done*/, int64_t /*total*/) {
    second = Sh("stowtable snapshot data b/");
    return true;
  };
  ASSERT_OK(Must(View::Open(folder_ / "data"))
                .WriteBackup(folder_ / "b", {.progress = overlap}));
  EXPECT_EQ(second.status, 1);
  EXPECT_TRUE(Has(second.err, "backup"));
  EXPECT_EQ(Kinds(), "full ");
}

TEST_F(CliBackups, NothingIsPutAmongAStoresOwnFiles) {
  Next();
  const std::string before = Out("find data");
  for (const std::string arguments :
       {"b data", "data data/db", "data data/STORE"}) {
    EXPECT_TRUE(Fails("stowtable snapshot " + arguments, "store")) << arguments;
  }
  EXPECT_EQ(Out("find data"), before);
  Out("stowtable verify data");
}

TEST_F(CliBackups, ChosenTablesGoAlone) {
  Out("seq 3 | stowtable import data extra - --format vocab");
  EXPECT_EQ(Next("--table words")["whole_store"], false);
  EXPECT_TRUE(Fails("stowtable head b extra", "no table"));
}

TEST_F(CliBackups, InfoTellsTheAgeOfAFolder) {
  const auto earlier = [] { return absl::Now() - absl::Minutes(150); };
  ASSERT_OK(Must(Store::Open(folder_ / "data", {.clock = earlier}))
                .WriteBackup(folder_ / "b"));
  EXPECT_TRUE(Has(Out("stowtable info b"), "\nits rows are 2h30m"));
  EXPECT_NEAR(JsonOut("stowtable info b").at("age_seconds"), 9030, 30);
}

}  // namespace
}  // namespace stowtable::test
