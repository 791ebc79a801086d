// Each test stops one thread at the worst spot and lets the other finish. The
// numbers are those of the invariants in table/cached_table.h.

#include "support/pause.h"
#include "table/fixture.h"

namespace stowtable::test {
namespace {

class CacheRace : public CachedTableTest {
 protected:
  // The third row keeps the table from becoming resident.
  void SetUp() override { Make({{"a", "old"}, {"b", "old"}, {"cold", "old"}}); }

  const Words old_ = {{"a", "old"}, {"b", "old"}};
  const Words new_ = {{"a", "new"}, {"b", "new"}};
};

// Invariant 5.
TEST_F(CacheRace, AMissReadsTheRunsThatWentWithItsHits) {
  Find({{"a", ""}});
  Pause miss(Spot::kMissLeftCache);
  auto found = Start([this] { return Find(old_); });
  ASSERT_TRUE(miss.WaitFor());
  ASSERT_OK(Write(new_));
  ASSERT_OK(table_->FoldJournal());
  miss.Resume();
  EXPECT_EQ(found.get(), old_) << "a hit and a miss saw different states";
  EXPECT_EQ(Find(old_), new_);
}

// Invariant 4, first half.
TEST_F(CacheRace, AMissCachesNothingIfAFoldHasEndedSince) {
  Pause miss(Spot::kMissWasRead);
  auto found = Start([this] { return Find(old_); });
  ASSERT_TRUE(miss.WaitFor());
  ASSERT_OK(Write({{"a", "new"}, {"b", "-"}}));
  ASSERT_OK(table_->FoldJournal());
  EvictAllThatMayGo();
  miss.Resume();
  EXPECT_EQ(found.get(), old_);
  EXPECT_EQ(Find(old_), (Words{{"a", "new"}}));
}

// Invariant 4, second half.
TEST_F(CacheRace, AMissDoesNotCoverAWriteOrARemoval) {
  Pause miss(Spot::kMissWasRead);
  auto found = Start([this] { return Find(old_); });
  ASSERT_TRUE(miss.WaitFor());
  ASSERT_OK(Write({{"a", "new"}, {"b", "-"}}));
  miss.Resume();
  EXPECT_EQ(found.get(), old_);
  EXPECT_EQ(CachedRows(), 1);
  EXPECT_EQ(Find(old_), (Words{{"a", "new"}}));
}

TEST_F(CacheRace, AMissCachesNothingInTheRowsThatReplaceItsOwn) {
  Pause miss(Spot::kMissWasRead);
  auto found = Start([this] { return Find(old_); });
  ASSERT_TRUE(miss.WaitFor());
  CachedTable::Content content = table_->NewContent(NewTable("t", new_));
  table_->cache().Change([&] { table_->Swap(content); });
  miss.Resume();
  EXPECT_EQ(found.get(), old_);
  EXPECT_EQ(Find(old_), new_);
}

// Invariant 2.
TEST_F(CacheRace, EvictionSparesWritesFromBeforeAndDuringAFold) {
  ASSERT_OK(Write({{"a", "new"}}));
  Pause ingestion(Spot::kFoldWillIngest);
  auto fold = Start([this] { return table_->FoldJournal(); });
  ASSERT_TRUE(ingestion.WaitFor());
  ASSERT_OK(Write({{"b", "new"}}));
  EvictAllThatMayGo();
  EXPECT_EQ(Find(old_), new_);
  ingestion.Resume();
  ASSERT_OK(fold.get());
  EvictAllThatMayGo();
  EXPECT_EQ(CachedRows(), 1) << "only the folded write may go";
  EXPECT_EQ(Find(old_), new_);
}

// Invariant 1, and the room that a write has reserved.
TEST_F(CacheRace, EvictionLeavesRoomForAWriteThatIsOnItsWay) {
  const Words many = Numbered(0, 500, "new");
  Pause commit(Spot::kCommitWasLogged);
  auto written = Start([&] { return Write(many); });
  ASSERT_TRUE(commit.WaitFor());
  EXPECT_EQ(Find(many), Words()) << "it shows before it is applied";
  EvictAllThatMayGo();
  EXPECT_GE(Must(table_->Stats()).buckets, 500);
  commit.Resume();
  ASSERT_OK(written.get());
  EXPECT_EQ(Find(many), many);
}

}  // namespace
}  // namespace stowtable::test
