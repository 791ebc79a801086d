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
        "diff typo typo", "recover typo", "import data t typo.csv"}) {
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
        "snapshot data out.stow --table wrods"}) {
    EXPECT_TRUE(Fails(std::string("stowtable ") + arguments,
                      "; did you mean \"words\"?\n"));
  }
  EXPECT_TRUE(Fails("stowtable get data users a",
                    "did you mean \"users\" with --container \"ads\"?"));
  EXPECT_TRUE(Fails("stowtable get data zzz a", "; it has \"users\""));
  EXPECT_EQ(Out("ls -A"), "data\n");
}

TEST_F(CliUsage, AHeldStoreNamesItsHolderAndHowToReadIt) {
  MakeWords();
  Out("mv data 'our data'");
  const Store store = Must(Store::Open(folder_ / "our data"));
  const std::string pid = std::to_string(getpid());
  EXPECT_TRUE(Fails("stowtable put 'our data' words a 1 2", pid));
  EXPECT_TRUE(Fails("stowtable import 'our data' t - --format vocab", pid));
  EXPECT_TRUE(Fails("stowtable info 'our data'", pid));

  Out("mkdir -p 'our data/snapshots'");
  ASSERT_OK(store.WriteSnapshot(folder_ / "our data/snapshots/a.stow"));
  const Exit refusal = Sh("stowtable get 'our data' words ferry");
  EXPECT_EQ(refusal.status, 1);
  EXPECT_TRUE(Has(refusal.err, pid));
  const size_t advice = refusal.err.find("\n  stowtable get ");
  ASSERT_NE(advice, std::string::npos) << refusal.err;
  EXPECT_EQ(Out(refusal.err.substr(advice)), "ferry\t[3.0, 4.0]\n");
}

TEST_F(CliUsage, OutputThatCannotBeWrittenIsAFailure) {
  MakeWords();
  EXPECT_TRUE(Fails("stowtable info data > /dev/full", "standard output"));
}

}  // namespace
}  // namespace stowtable::test
