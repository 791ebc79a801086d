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
  Process replica(folder_.path(),
                  "exec example_replica killed/snapshots 40000");
  replica.AwaitOutput("waiting");
  // The replica has a model before there is any more training.
  Out("example_trainer killed 1000");
  replica.AwaitOutput("offset 1000:");
  for (int kills = 0; kills < 2; ++kills) {
    Process trainer(folder_.path(), "exec example_trainer killed 40000");
    trainer.AwaitOutput("loss");
    trainer.Signal(SIGKILL);
    trainer.AwaitExit();
  }
  const std::string resumed = Out("example_trainer killed 40000");
  EXPECT_GE(std::stoi(resumed.substr(resumed.find_first_of("0123456789"))),
            10000);

  const std::string result = LastLine(Out("example_trainer straight 40000"));
  // Guessing gives a loss of 0.69.
  EXPECT_TRUE(Has(result, "offset 40000: loss 0.5"));
  Out("stowtable diff straight killed");
  const Exit followed = replica.Finish();
  EXPECT_EQ(followed.status, 0) << followed.err;
  EXPECT_EQ(LastLine(followed.out), result);
}

}  // namespace
}  // namespace stowtable::test
