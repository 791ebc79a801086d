#include <csignal>

#include "cli/shell.h"

namespace stowtable::test {
namespace {

using Examples = ShellTest;

std::string LastLine(const std::string& text) {
  return text.substr(text.rfind('\n', text.size() - 2) + 1);
}

TEST_F(Examples, Basic) {
  EXPECT_EQ(Out("example_basic"), "2.5\n3.5\n-1\n-1\n");
  EXPECT_EQ(Out("stowtable get monday.stow users --container ranking 7"),
            "7\t[0.5, 1.5]\n");
}

TEST_F(Examples, Demo) {
  const std::string words = Out("wc -l < /usr/share/dict/american-english");
  EXPECT_TRUE(Has(Out("TMPDIR=. example_demo"),
                  "has all " + words.substr(0, words.size() - 1) + ":"));
  EXPECT_EQ(Out("ls -A"), "");
}

TEST_F(Examples, AKilledTrainerResumesExactlyAndItsReplicaFollows) {
  const std::string endless = " 1000000000";
  Process replica(folder_.path(),
                  "exec example_replica killed/snapshots" + endless);
  replica.AwaitOutput("waiting");
  Out("example_trainer killed 1000");
  replica.AwaitOutput("offset 1000:");
  for (int kills = 0; kills < 3; ++kills) {
    Process trainer(folder_.path(), "exec example_trainer killed" + endless);
    trainer.AwaitOutput("loss");
    trainer.Signal(SIGKILL);
    ASSERT_EQ(trainer.AwaitExit().status, -SIGKILL);
  }
  const int64_t offset =
      JsonOut("stowtable get killed offsets clicks")["value"];
  EXPECT_GE(offset, 15000);
  const std::string events = std::to_string(offset + 1000);
  EXPECT_TRUE(Has(Out("example_trainer killed " + events),
                  "starting at offset " + std::to_string(offset) + "\n"));

  const std::string result =
      LastLine(Out("example_trainer straight " + events));
  // Guessing gives a loss of 0.69.
  EXPECT_TRUE(Has(result, "offset " + events + ": loss 0.5"));
  Out("stowtable diff straight killed");
  replica.AwaitOutput(result);
  EXPECT_EQ(Out("example_replica killed/snapshots " + events), result);
}

}  // namespace
}  // namespace stowtable::test
