#include "base/threads/mutex.h"

#include "support/pause.h"
#include "support/support.h"

namespace stowtable {
namespace {

TEST(Mutex, TryLockForGivesUpOnlyWhileItIsHeld) {
  Mutex mutex;
  const auto other_gets_it = [&mutex] {
    return test::Start([&mutex] {
             return mutex.TryLockFor(absl::Milliseconds(5)).owns_lock();
           })
        .get();
  };
  {
    const MutexLock lock(mutex);
    EXPECT_FALSE(other_gets_it());
  }
  EXPECT_TRUE(other_gets_it());
}

class LockOrder : public testing::Test {
 protected:
  void SetUp() override {
#ifndef STOWTABLE_CHECKED
    GTEST_SKIP() << "needs STOWTABLE_CHECKED";
#endif
    // A plain fork() switches the detection off.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }
  static void Take(Mutex& first, Mutex& second) {
    const MutexLock outer(first);
    const MutexLock inner(second);
  }
};

TEST_F(LockOrder, ARankOutOfTurnShowsTheFirstTime) {
  Mutex writer(LockRank::kWriter);
  Mutex tables(LockRank::kTables);
  EXPECT_DEATH(Take(tables, writer), "Potential Mutex deadlock");
  Take(writer, tables);
}

TEST_F(LockOrder, TwoOfOneRankMustKeepTheirOrder) {
  Mutex a(LockRank::kWriter);
  Mutex b(LockRank::kWriter);
  Take(a, b);
  EXPECT_DEATH(Take(b, a), "Potential Mutex deadlock");
}

TEST_F(LockOrder, NothingIsTakenUnderALeaf) {
  Mutex a;
  Mutex b;
  EXPECT_DEATH(Take(a, b), "a leaf lock is held");
}

}  // namespace
}  // namespace stowtable
