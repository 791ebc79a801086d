#include <csignal>

#include "cli/shell.h"
#include "progress.h"

namespace stowtable::test {
namespace {

using cli::ProgressLine;
using cli::Unit;
using CliTerminal = ShellTest;

constexpr auto kOnTerminal = Process::Errors::kToTerminal;

// More than a pipe and the reader's buffer hold, so that once it has been fed
// the import is under way.
std::string ManyTokens() {
  std::string tokens;
  for (int i = 0; i < 5000; ++i) {
    tokens += std::to_string(i) + std::string(1000, 'x') + "\n";
  }
  return tokens;
}

TEST(CliProgressLine, ShowsShareRateAndTimeLeft) {
  EXPECT_EQ(
      ProgressLine("reading", Unit::kBytes, 1 << 30, int64_t{4} << 30,
                   absl::Seconds(32), 80),
      "reading [#####...............]  25%  1.0 GiB  32.0 MiB/s  1m36s left");
  EXPECT_EQ(ProgressLine("storing", Unit::kRows, 3000, 0, absl::Seconds(2), 80),
            "storing 3.0k rows  1.5k rows/s");
  EXPECT_EQ(ProgressLine("storing", Unit::kRows, 0, 9, absl::Seconds(0), 80),
            "storing [....................]   0%  0 rows");
}

TEST(CliProgressLine, NeverWraps) {
  for (int columns = 1; columns < 90; ++columns) {
    EXPECT_LT(std::ssize(ProgressLine("verifying", Unit::kRows, 20, 10,
                                      absl::Seconds(1), columns)),
              columns);
  }
}

TEST_F(CliTerminal, ATerminalGetsABarThatIsErasedAndAPipeGetsNothing) {
  Out("seq 20000 > tokens");
  const std::pair<const char*, const char*> kCases[] = {
      {"import data t tokens --format vocab --mode replace", "\rreading ["},
      {"export data t t.csv", "\rexporting ["},
      {"snapshot data t.stow", "\rwriting ["},
      {"restore t.stow copy", "\rrestoring ["},
      {"verify data", "\rverifying ["},
      {"diff data copy", "\rcomparing ["},
  };
  for (const auto& [arguments, bar] : kCases) {
    const std::string script = std::string("stowtable ") + arguments;
    const Exit exit = Process(folder_.path(), script, kOnTerminal).Finish();
    EXPECT_EQ(exit.status, 0);
    EXPECT_TRUE(Has(exit.err, bar));
    EXPECT_TRUE(exit.err.ends_with("\r\033[K")) << exit.err;
    EXPECT_EQ(Out(script), exit.out);
  }
}

TEST_F(CliTerminal, LookingAfterAStoreHasABarToo) {
  Out("seq 20000 | stowtable import data t - --format vocab");
  const std::pair<const char*, const char*> kCases[] = {
      {"copy data t u", "\rcopying ["},
      {"alter data t --time-to-live 1h", "\rrewriting ["},
      {"snapshot data backups/", "\rbacking up ["},
      {"put data t new 1; stowtable compact data", "\rcompacting ["},
  };
  for (const auto& [arguments, bar] : kCases) {
    const std::string script = std::string("stowtable ") + arguments;
    const Exit exit = Process(folder_.path(), script, kOnTerminal).Finish();
    EXPECT_EQ(exit.status, 0);
    EXPECT_TRUE(Has(exit.err, bar));
    EXPECT_TRUE(exit.err.ends_with("\r\033[K")) << exit.err;
  }
}

TEST_F(CliTerminal, OnlyJsonIsExportedToATerminal) {
  MakeWords();
  const std::string script = "stowtable export data words - >&2 --format ";
  Exit exit = Process(folder_.path(), script + "glove", kOnTerminal).Finish();
  EXPECT_EQ(exit.status, 1);
  exit = Process(folder_.path(), script + "jsonl", kOnTerminal).Finish();
  EXPECT_TRUE(exit.err.starts_with(R"({"key": "ferry")")) << exit.err;
}

TEST_F(CliTerminal, AnInterruptedImportLeavesNoNewStore) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    Process import(folder_.path(),
                   "exec stowtable import data t - --format vocab");
    import.Feed(ManyTokens());
    import.Signal(signal);
    const Exit exit = import.AwaitExit();
    EXPECT_EQ(exit.status, -signal);
    EXPECT_EQ(exit.err, "stowtable: interrupted; nothing was changed\n");
    EXPECT_EQ(Out("ls -A"), "");
  }
}

// Ctrl-C also ends the program that feeds the pipe, which must not pass for the
// end of the file.
TEST_F(CliTerminal, AnInterruptedImportLeavesTheOldTable) {
  MakeWords();
  Process import(
      folder_.path(),
      "exec stowtable import data words - --format vocab --mode replace");
  import.Feed(ManyTokens());
  import.Signal(SIGINT);
  EXPECT_EQ(import.Finish().status, -SIGINT);
  EXPECT_EQ(Out("stowtable get data words ferry"), "ferry\t[3.0, 4.0]\n");
}

TEST_F(CliTerminal, ARepeatIsRefusedThoughTheInputNeverEnds) {
  const Exit exit = Sh(
      "yes 'ferry 1 2' 2>/dev/null | stowtable import data t - --format glove");
  EXPECT_NE(exit.status, 0);
  EXPECT_EQ(exit.err,
            "stowtable: standard input: line 2: the key \"ferry\" repeats line "
            "1; pass "
            "--on-duplicate first or last to keep one\n");
}

TEST_F(CliTerminal, NohupIsHeeded) {
  Process import(folder_.path(),
                 "exec nohup stowtable import data t - --format vocab");
  import.Feed(ManyTokens());
  import.Signal(SIGHUP);
  EXPECT_TRUE(Has(import.Finish().out, "imported 5000 rows"));
}

// The signal is sent while blocked, and so arrives as the work begins.
TEST_F(CliTerminal, OtherInterruptedWorkChangesNothing) {
  MakeWords();
  Out("stowtable snapshot data old.stow; stowtable put data words pier 5 6");
  for (const char* arguments :
       {"export data words out.csv", "snapshot data out.stow",
        "restore old.stow copy", "restore old.stow data", "verify data",
        "diff old.stow data", "copy data words other",
        "alter data words --time-to-live 1h", "compact data",
        "snapshot data ./"}) {
    const Exit exit = Sh(
        std::string("exec env --block-signal=INT bash -c 'kill -INT $$; exec "
                    "stowtable ") +
        arguments + "'");
    EXPECT_EQ(exit.status, -SIGINT) << arguments;
    EXPECT_TRUE(Has(exit.err, "interrupted")) << arguments;
  }
  EXPECT_EQ(Out("ls -A; stowtable get data words pier"),
            "data\nold.stow\npier\t[5.0, 6.0]\n");
  const Json tables = JsonOut("stowtable info data")["tables"];
  ASSERT_EQ(tables.size(), 1U);
  EXPECT_EQ(tables[0]["time_to_live_seconds"], nullptr);
}

}  // namespace
}  // namespace stowtable::test
