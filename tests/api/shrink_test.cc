// Memory that removed rows have left goes back while the table is in use.

#include <atomic>
#include <thread>

#include "api/fixture.h"

namespace stowtable {
namespace {

class Shrinking : public StoreTest,
                  public testing::WithParamInterface<uint64_t> {
 protected:
  static constexpr int64_t kRows = 60'000;
  static constexpr int64_t kKept = kRows / 20;

  void SetUp() override {
    Reopen(
        {.durability = Durability::kProcessCrash, .memory_budget = GetParam()});
  }
  static uint64_t Bytes(const IntTable& table) {
    return Must(table.Stats()).memory_bytes;
  }
};

TEST_P(Shrinking, ReadersAndWritersGoOnMeanwhile) {
  const IntTable table = OpenInts();
  const Ints kept = Range(kRows - kKept, kRows);
  // The kept rows come last, so that each of them has to move.
  ASSERT_OK(table.Insert(Range(0, kRows), Range(0, kRows)));
  std::atomic<bool> done = false;
  std::thread reader([&] {
    for (size_t i = 0; !done; ++i) {
      const int64_t key = kept[i % kept.size()];
      EXPECT_EQ(Must(table.Get(key)), key);
      if (i % 1000 == 0) {
        EXPECT_EQ(Lookup(table, kept), kept);
      }
    }
  });
  std::thread writer([&] {
    for (int64_t i = 0; !done; ++i) {
      EXPECT_OK(table.Put(kRows + i % 100, i));
      EXPECT_EQ(Must(table.Get(kRows + i % 100)), i);
      if (i % 8 == 0) absl::SleepFor(absl::Milliseconds(1));
    }
  });
  for (int round = 0; round < 2; ++round) {
    const Ints others = Range(0, kRows - kKept);
    EXPECT_OK(table.Insert(others, others));
    const uint64_t full = Bytes(table);
    EXPECT_OK(table.Remove(others));
    // Under a budget, a removal stays until it has been folded.
    if (GetParam() != 0) {
      EXPECT_OK(store_.Compact());
    }
    EXPECT_TRUE(Eventually([&] { return Bytes(table) < full / 7; }))
        << Bytes(table) << " of " << full;
  }
  done = true;
  reader.join();
  writer.join();
  EXPECT_EQ(Lookup(table, kept), kept);
  EXPECT_EQ(Lookup(table, {0, 1}), (Ints{-1, -1}));
}

TEST_P(Shrinking, RowsRemovedWhileWarmingStayRemoved) {
  ASSERT_OK(OpenInts().Replace(Range(0, kRows), Range(0, kRows)));
  SetUp();
  const IntTable table = OpenInts();
  ASSERT_OK(table.Remove(Range(kKept, kRows)));
  ASSERT_OK(table.WaitUntilWarm());
  ASSERT_OK(store_.Compact());
  EXPECT_TRUE(Eventually([&] { return Bytes(table) < kKept * 100; }))
      << Bytes(table);
  EXPECT_EQ(Lookup(table, Range(kKept, kRows)), Ints(kRows - kKept, -1));
  EXPECT_EQ(Lookup(table, Range(0, kKept)), Range(0, kKept));
}

INSTANTIATE_TEST_SUITE_P(, Shrinking,
                         testing::Values(uint64_t{0}, uint64_t{256} << 20),
                         [](const auto& budget) {
                           return budget.param == 0 ? "NoBudget" : "Budget";
                         });

}  // namespace
}  // namespace stowtable
