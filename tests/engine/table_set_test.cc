// Changes to the set of tables, against a commit that is stopped halfway.

#include "api/fixture.h"
#include "support/pause.h"

namespace stowtable {
namespace {

using test::Start;

class HalfwayCommit : public StoreTest {
 protected:
  // Runs `change` while a commit to both tables is in RocksDB but in no cache.
  void Meanwhile(const std::function<absl::Status()>& change) {
    test::Pause logged(Spot::kCommitWasLogged);
    test::SpotWatch waits(Spot::kWaitsForLock);
    auto commit = Start([this] {
      return store_.Apply(
          Commit().Insert(a_, Ints{1}, Ints{10}).Insert(b_, Ints{1}, Ints{10}));
    });
    ASSERT_TRUE(logged.WaitFor());
    auto changed = Start(change);
    EXPECT_TRUE(waits.Catches(changed));
    logged.Resume();
    EXPECT_OK(commit.get());
    EXPECT_OK(changed.get());
    // A cost that was added after its table had gone would stall writers for
    // ever.
    EXPECT_EQ(Must(store_.Stats()).journal_bytes,
              Must(b_.Stats()).journal_bytes);
    EXPECT_TRUE(Holds(b_, {{1, 10}}));
  }

  const IntTable a_ = OpenInts("a");
  const IntTable b_ = OpenInts("b");
};

TEST_F(HalfwayCommit, ADropWaitsForIt) {
  Meanwhile([this] { return store_.DropTable({"", "a"}); });
  EXPECT_ERROR(a_.Size(), kNotFound, "dropped");
  Reopen();
  EXPECT_EQ(Names(), std::vector<std::string>{"b"});
  EXPECT_TRUE(Holds(OpenInts("b"), {{1, 10}}));
}

TEST_F(HalfwayCommit, AReplacementWaitsForIt) {
  Meanwhile([this] { return a_.Replace({2}, {20}); });
  EXPECT_TRUE(Holds(a_, {{2, 20}}));
  Reopen();
  EXPECT_TRUE(Holds(OpenInts("a"), {{2, 20}}));
}

}  // namespace
}  // namespace stowtable
