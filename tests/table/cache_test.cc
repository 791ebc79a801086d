#include "table/fixture.h"
#include "table/warmer.h"

namespace stowtable::test {
namespace {

using Caching = CachedTableTest;

TEST_F(Caching, AMissIsCachedAndThenHits) {
  Make({{"a", "1"}, {"b", "2"}});
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Find({{"a", ""}}), (Words{{"a", "1"}}));
  const TableStats stats = Must(table_->Stats());
  EXPECT_EQ(stats.misses, 1U);
  EXPECT_EQ(stats.hits, 2U);
}

TEST_F(Caching, OnceEveryRowIsCachedAnAbsentKeyIsNoMiss) {
  Make({{"a", "1"}});
  EXPECT_EQ(Find({{"a", ""}, {"absent", ""}}).size(), 1U);
  EXPECT_EQ(Find({{"absent", ""}}), Words());
  EXPECT_EQ(Must(table_->Stats()).misses, 2U);
}

TEST_F(Caching, WritesAndRemovalsStayUntilTheyAreFolded) {
  const Words old = Numbered(0, 100, "old");
  Make(old, /*budget=*/1);
  Words changes = Numbered(0, 50, "new");
  changes.merge(Numbered(50, 60, "-"));
  ASSERT_OK(Write(changes));
  Words wanted = old;
  Change(wanted, changes);

  EvictAllThatMayGo();
  EXPECT_EQ(CachedRows(), 50);
  EXPECT_EQ(Find(old), wanted);
  EXPECT_GT(Must(table_->FoldJournal()), 0U);
  EvictAllThatMayGo();
  EXPECT_EQ(CachedRows(), 0);
  EXPECT_EQ(Find(old), wanted);
}

TEST_F(Caching, AScanDoesNotPushOutTheRowsInUse) {
  const std::string value(100, 'v');
  Make(Numbered(0, 5000, value), /*budget=*/64 << 10);
  for (int first = 0; first < 5000; first += 50)
    ASSERT_EQ(Find(Numbered(first, first + 50, "")).size(), 50U);
  EXPECT_LE(budget_.used, budget_.limit + budget_.limit / 8);
  // Only a false alarm of the filter of recent misses lets a row in.
  EXPECT_LT(Must(table_->Stats()).evictions, 100U);

  // Rows that are asked for again do get in.
  const Words later = Numbered(4000, 4020, value);
  for (int i = 0; i < 6; ++i) Find(later);
  const uint64_t misses = Must(table_->Stats()).misses;
  EXPECT_EQ(Find(later), later);
  EXPECT_LE(Must(table_->Stats()).misses - misses, 5U);
}

TEST_F(Caching, TheBudgetIsTakenFromTheTableThatIsAskedLeast) {
  const Words rows = Numbered(0, 2000, std::string(100, 'v'));
  Make(rows, /*budget=*/16 << 20);
  std::optional<CachedTable> idle(std::in_place, NewTable("idle", rows),
                                  budget_, finds_);
  internal::Warmer warmer(*idle);
  warmer.Want();
  while (warmer.Step()) {
  }
  EXPECT_EQ(Find(rows), rows);
  const uint64_t busy_bytes = table_->cache().bytes();
  EXPECT_EQ(budget_.used, busy_bytes + idle->cache().bytes());

  budget_.limit = busy_bytes + busy_bytes / 4;
  ASSERT_TRUE(budget_.exceeded());
  budget_.Enforce(std::array{&table_->cache(), &idle->cache()});
  EXPECT_FALSE(budget_.exceeded());
  EXPECT_EQ(table_->cache().bytes(), busy_bytes);
  idle.reset();
  EXPECT_EQ(budget_.used, busy_bytes);
}

TEST_F(Caching, WarmingFillsTheCacheAndKeepsLaterWrites) {
  Words rows = Numbered(0, 40'000, std::string(300, 'o'));
  Make(rows, /*budget=*/0);
  internal::Warmer warmer(*table_);
  EXPECT_FALSE(warmer.Step()) << "nobody has opened the table";
  warmer.Want();
  ASSERT_TRUE(warmer.Step());
  EXPECT_ERROR(warmer.Wait(absl::ZeroDuration()), kDeadlineExceeded, "warming");
  const Words changes = {{"9998", "new"}, {"9999", "-"}};
  ASSERT_OK(Write(changes));
  while (warmer.Step()) {
  }
  EXPECT_OK(warmer.Wait(absl::ZeroDuration()));
  EXPECT_EQ(CachedRows(), 39'999);
  EXPECT_EQ(Find(changes), (Words{{"9998", "new"}}));
  EXPECT_EQ(Must(table_->Stats()).misses, 0U);
}

}  // namespace
}  // namespace stowtable::test
