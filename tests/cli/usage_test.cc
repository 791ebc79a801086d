#include "cli/shell.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

using CliUsage = ShellTest;

TEST_F(CliUsage, WrongUsageExitsWithTwoAndCreatesNothing) {
  const std::pair<const char*, const char*> kCases[] = {
      {"", "Usage:"},
      {"imprt", "did you mean import?"},
      {"import data words", "FILE is required"},
      {"import data words a.csv --mode upsert", "create,replace,merge"},
      {"import data words a.csv --format excel", "safetensors"},
      {"import data words a.csv --key-dtype float32", "int32,int64,string"},
      {"import data words a.csv --memory-budget lots", "--memory-budget"},
      {"import data words a.csv --value-shape 2x3", "4,16"},
      {"get data words", "KEY is required"},
      {"get data words key --jsn", "--jsn"},
      {"get data words -x", "unexpected argument \"-x\""},
      {"info data more", "more"},
      {"diff a b --tolerance -1", "0 or more"},
      {"diff a b --tolerance nan", "0 or more"},
      {"snapshot data a.stow --container ranking", "--table"},
      {"snapshot data b --keep 0", "--keep must be a whole number, 1 or more"},
      {"snapshot data a.stow --keep 2", "--keep is for a folder"},
      {"snapshot data b --keep 2 --since a", "--since does not go with --keep"},
      {"snapshot data b/ --since a", "--since does not go with a folder"},
      {"snapshot data b --deltas-per-chain 3", "--deltas-per-chain is for a"},
      {"snapshot data b/ --deltas-per-chain -1", "--deltas-per-chain must"},
      {"head data t -n -1", "-n must"},
      {"head data t --part 1", "--parts"},
      {"head data t --parts 2", "--part"},
      {"head data t --part 2 --parts 2", "less than --parts"},
      {"head data t --from a --from b", "--from"},
      {"head data t --hex", "--from"},
      {"rename data t", "NEW is required"},
      {"rename data t t --to-container localhost", "the same table"},
      {"copy data t t --replace", "the same table"},
      {"alter data t", "nothing to change"},
      {"alter data t --set owner", "NAME=VALUE"},
      {"alter data t --set a=1 --unset a", "more than once"},
      {"alter data t --time-to-live 30", "like 30d"},
      {"alter data t --time-to-live 0s", "above 0"},
      {"alter data t --time-to-live 1d-1h", "like 30d"},
      {"alter data t --time-to-live 1h2d", "like 30d"},
  };
  for (const auto& [arguments, text] : kCases) {
    EXPECT_TRUE(Fails(std::string("stowtable ") + arguments, text, 2))
        << arguments;
  }
  EXPECT_EQ(Out("ls -A"), "");
}

TEST_F(CliUsage, HelpAndVersionSucceed) {
  EXPECT_TRUE(Has(Out("stowtable --help"), "Exit status"));
  EXPECT_TRUE(Has(Out("stowtable --version"), "stowtable 0."));
  EXPECT_EQ(Out("stowtable help get"), Out("stowtable get --help"));
}

TEST_F(CliUsage, AMistypedPathCreatesNothing) {
  for (const char* arguments :
       {"info typo", "get typo t k", "put typo t k 1", "remove typo t k",
        "drop typo t", "compact typo", "export typo t out.csv",
        "snapshot typo out.stow", "restore typo data", "verify typo",
        "diff typo typo", "recover typo", "import data t typo.csv",
        "head typo t", "rename typo t u", "copy typo t u",
        "alter typo t --set a=b", "snapshot typo backups/"}) {
    EXPECT_TRUE(Fails(std::string("stowtable ") + arguments, "typo"))
        << arguments;
    ASSERT_EQ(Out("ls -A"), "") << arguments;
  }
}

TEST_F(CliUsage, AFolderOfOtherFilesIsLeftAlone) {
  Out("mkdir home; echo mine > home/notes");
  EXPECT_TRUE(
      Fails("echo a | stowtable import home t - --format vocab", "home"));
  EXPECT_TRUE(Fails("stowtable info home", "home"));
  EXPECT_EQ(Out("ls -A home; cat home/notes"), "notes\nmine\n");
}

TEST_F(CliUsage, AMistypedTableListsNearOnes) {
  MakeWords();
  Out("echo a | stowtable import data users - --format vocab --container ads");
  for (const char* arguments :
       {"get data wrods k", "put data Words k 1", "remove data word k",
        "drop data wards", "export data wrods out.csv",
        "snapshot data out.stow --table wrods", "head data wrods",
        "rename data wrods t", "copy data wrods t",
        "alter data wrods --set a=b", "snapshot data backups/ --table wrods"}) {
    EXPECT_TRUE(Fails(std::string("stowtable ") + arguments,
                      "; did you mean \"words\"?\n"));
  }
  EXPECT_TRUE(Fails("stowtable get data users a",
                    "did you mean \"users\" with --container \"ads\"?"));
  EXPECT_TRUE(Fails("stowtable get data zzz a", "; it has \"users\""));
  EXPECT_EQ(Out("ls -A"), "data\n");
}

TEST_F(CliUsage, AHeldStoreNamesItsHolderAndCanBeRead) {
  MakeWords();
  Out("mv data 'our data'");
  const Store store = Must(Store::Open(folder_ / "our data"));
  const std::string pid = std::to_string(getpid());
  EXPECT_TRUE(Fails("stowtable put 'our data' words a 1 2", pid));
  EXPECT_TRUE(Fails("stowtable import 'our data' t - --format vocab", pid));
  EXPECT_EQ(Out("stowtable get 'our data' words ferry"), "ferry\t[3.0, 4.0]\n");
}

TEST_F(CliUsage, OutputThatCannotBeWrittenIsAFailure) {
  MakeWords();
  EXPECT_TRUE(Fails("stowtable info data > /dev/full", "standard output"));
}

}  // namespace
}  // namespace stowtable::test
