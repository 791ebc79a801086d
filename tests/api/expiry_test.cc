#include "api/fixture.h"

namespace stowtable {
namespace {

class Expiry : public TinyStoreTest {
 protected:
  IntTable Expiring() const {
    return OpenInts("t", {.time_to_live = absl::Seconds(100)});
  }
  void SweepAt(int64_t seconds) {
    seconds_ = seconds;
    ASSERT_OK(store_.Compact());
  }
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Expiry);

TEST_P(Expiry, ARowLivesFromItsLastWriteAndReadsDoNotCount) {
  const IntTable table = Expiring();
  ASSERT_OK(OpenInts("forever").Put(1, 1));
  ASSERT_OK(table.Insert({1, 2, 3, 4}, {1, 2, 3, 4}));
  SweepAt(50);
  ASSERT_OK(table.Put(2, 2));
  ASSERT_OK(table.Accumulate(3, 0));
  Ints out(1);
  ASSERT_OK(table.FindOrInsert(4, 0, out));
  SweepAt(99);
  EXPECT_EQ(Must(table.Size()), 4);
  SweepAt(101);
  EXPECT_TRUE(Holds(table, {{2, 2}, {3, 3}}));
  EXPECT_EQ(Lookup(table, {1, 4}), (Ints{-1, -1}));
  ReopenTiny();
  SweepAt(149);
  EXPECT_TRUE(Holds(Expiring(), {{2, 2}, {3, 3}}));
  SweepAt(151);
  EXPECT_TRUE(Holds(Expiring(), {}));
  EXPECT_TRUE(Holds(OpenInts("forever"), {{1, 1}}));
}

TEST_P(Expiry, TheBackgroundSweepsEvenATableThatNobodyOpens) {
  ASSERT_OK(Expiring().Insert(Range(0, 10'000), Range(0, 10'000)));
  seconds_ = 990;
  ASSERT_OK(Expiring().Put(-1, 1));
  ReopenTiny();
  seconds_ = 1000;
  EXPECT_TRUE(
      Eventually([&] { return Must(store_.ListTables())[0].rows == 1; }));
  EXPECT_TRUE(Holds(Expiring(), {{-1, 1}}));
}

TEST_P(Expiry, SnapshotsKeepWriteTimesAndViewsKeepExpiredRows) {
  const IntTable table = Expiring();
  ASSERT_OK(table.Put(1, 1));
  seconds_ = 60;
  ASSERT_OK(table.Put(2, 2));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  const View before = Must(store_.GetView());
  SweepAt(120);
  EXPECT_TRUE(Holds(Must(before.GetTable<int64_t, int64_t>({"", "t"})),
                    {{1, 1}, {2, 2}}));
  ASSERT_OK(store_.Restore(dir_ / "s.stow"));
  SweepAt(120);
  EXPECT_TRUE(Holds(table, {{2, 2}}));
}

TEST_P(Expiry, AReplaceIsAWriteAndAClockThatGoesBackRemovesNothing) {
  seconds_ = 1000;
  ASSERT_OK(Expiring().Replace(1, 1));
  SweepAt(0);
  SweepAt(1099);
  EXPECT_TRUE(Holds(Expiring(), {{1, 1}}));
  SweepAt(1101);
  EXPECT_TRUE(Holds(Expiring(), {}));
}

TEST_P(Expiry, OpeningChecksATimeToLiveThatIsSet) {
  TableOptions options = Expiring().options();
  EXPECT_EQ(OpenInts().options().time_to_live, absl::Seconds(100));
  options.time_to_live = absl::Seconds(5);
  EXPECT_ERROR(store_.OpenTable(options), kInvalidArgument, "5s");
  options.shared_name = OpenInts("forever").options().shared_name;
  EXPECT_ERROR(store_.OpenTable(options), kInvalidArgument, "5s");
}

// The load need not name the time to live, and one that spills rewrites the
// table.
TEST_P(Expiry, ALargeMergeKeepsOldWriteTimesAndGivesNewOnes) {
  const IntTable table = OpenInts("t", {.time_to_live = absl::Seconds(10)});
  ASSERT_OK(table.Insert({-1, 500}, {1, 1}));
  seconds_ += 6;
  Loader loader =
      Must(store_.Load({.shared_name = "t", .value_dtype = DType::kInt64},
                       {.mode = LoadMode::kMerge}));
  ASSERT_OK(loader.Add(Range(0, 2000), Range(0, 2000)));
  ASSERT_OK(loader.Finish());
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Must(table.Size()), 2001);
  seconds_ += 6;
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Must(table.Size()), 2000);
  EXPECT_EQ(Lookup(table, {-1, 500}), (Ints{-1, 500}));
}

}  // namespace
}  // namespace stowtable
