// Tables larger than memory, and warming. These count; none of them times.

#include "api/fixture.h"

namespace stowtable {
namespace {

// Rows of 512 bytes, each element of which is the key.
class Budget : public StoreTest {
 protected:
  static constexpr int64_t kWidth = 64;
  static constexpr int64_t kRows = 16'000;
  static constexpr uint64_t kBytes = 2 << 20;  // a quarter of them

  static Ints ValuesOf(const Ints& keys) {
    Ints values;
    for (const int64_t key : keys) values.insert(values.end(), kWidth, key);
    return values;
  }
  static void Read(const IntTable& table, int64_t first, int64_t end) {
    for (; first < end; first += 100) {
      const Ints keys = Range(first, std::min(first + 100, end));
      Ints out(keys.size() * kWidth);
      ASSERT_OK(table.Find(keys, -1, out));
      ASSERT_TRUE(out == ValuesOf(keys)) << first;
    }
  }
  static uint64_t MissesReading(const IntTable& table, int64_t first,
                                int64_t end) {
    const uint64_t before = Must(table.Stats()).misses;
    Read(table, first, end);
    return Must(table.Stats()).misses - before;
  }

  IntTable Wide(const std::string& name = "t") const {
    return OpenInts(name, {.value_shape = {kWidth}});
  }
  IntTable FillAndReopen(uint64_t budget) {
    EXPECT_OK(Wide().Replace(Range(0, kRows), ValuesOf(Range(0, kRows))));
    Reopen({.durability = Durability::kProcessCrash, .memory_budget = budget});
    return Wide();
  }
  uint64_t CachedBytes() const {
    uint64_t bytes = 0;
    for (const TableStats& table : Must(store_.Stats()).tables) {
      bytes += table.memory_bytes;
    }
    return bytes;
  }
};

TEST_F(Budget, WithNoneATableServesAtOnceAndBecomesResident) {
  const IntTable table = FillAndReopen(0);
  Read(table, kRows - 100, kRows);
  ASSERT_OK(table.WaitUntilWarm());
  EXPECT_OK(table.WaitUntilWarm(absl::ZeroDuration()));
  const TableStats warm = Must(table.Stats());
  EXPECT_TRUE(warm.warm);
  EXPECT_EQ(warm.resident_rows, kRows);
  Read(table, 0, kRows);
  EXPECT_FALSE(Must(table.Contains(-1)));
  const TableStats after = Must(table.Stats());
  EXPECT_EQ(after.misses, warm.misses);
  EXPECT_EQ(after.hits, warm.hits + kRows + 1);
}

TEST_F(Budget, WarmingDoesNotUndoWrites) {
  const IntTable table = FillAndReopen(0);
  ASSERT_OK(table.Erase(kRows - 1));
  ASSERT_OK(table.Put(kRows - 2, Ints(kWidth, 7)));
  ASSERT_OK(store_.Compact());
  ASSERT_OK(table.WaitUntilWarm());
  Ints out(kWidth);
  EXPECT_FALSE(Must(table.Get(kRows - 1, out)));
  EXPECT_TRUE(Must(table.Get(kRows - 2, out)));
  EXPECT_EQ(out, Ints(kWidth, 7));
  EXPECT_EQ(Must(table.Stats()).resident_rows, kRows - 1);
}

TEST_F(Budget, EvictionIsNotDeletion) {
  const IntTable table = FillAndReopen(kBytes);
  ASSERT_OK(table.WaitUntilWarm());
  EXPECT_GT(Must(table.Stats()).resident_rows, 0);
  EXPECT_GT(MissesReading(table, 0, kRows), uint64_t{kRows} / 2);
  for (int64_t first = kRows; first < 2 * kRows; first += 100) {
    const Ints keys = Range(first, first + 100);
    ASSERT_OK(table.Insert(keys, ValuesOf(keys)));
    ASSERT_LE(CachedBytes(), kBytes);
  }
  Read(table, 0, 2 * kRows);
  const TableStats stats = Must(table.Stats());
  EXPECT_EQ(stats.rows, 2 * kRows);
  EXPECT_GT(stats.evictions, 0U);
  EXPECT_LT(stats.resident_rows, kRows / 4);
  EXPECT_LE(CachedBytes(), kBytes);
}

TEST_F(Budget, AScanDoesNotEvictTheHotRows) {
  const IntTable table = FillAndReopen(kBytes);
  ASSERT_OK(table.WaitUntilWarm());
  // Warming goes in key order, so these have to earn their place.
  constexpr int64_t kHot = kRows - 200;
  for (int round = 0; round < 8; ++round) Read(table, kHot, kRows);
  EXPECT_LT(MissesReading(table, kHot, kRows), 20U);
  Read(table, 0, kHot);
  EXPECT_EQ(std::ssize(Content(table)), kRows);
  EXPECT_LT(MissesReading(table, kHot, kRows), 40U);
}

TEST_F(Budget, SizeIsExactForKeysThatAreNotCached) {
  ASSERT_OK(OpenInts().Replace(Range(0, 1000), Range(0, 1000)));
  Reopen({.memory_budget = kTinyBudget});
  const IntTable table = OpenInts();
  // Each of these batches is also larger than the whole budget.
  ASSERT_OK(table.Insert(Range(500, 1500), Ints(1000, 5)));
  EXPECT_EQ(Must(table.Size()), 1500);
  ASSERT_OK(table.Remove(Range(-500, 400)));
  EXPECT_EQ(Must(table.Size()), 1100);
  ASSERT_OK(table.Accumulate(Range(300, 600), Ints(300, 1)));
  EXPECT_EQ(Must(table.Size()), 1200);
  EXPECT_EQ(Lookup(table, {0, 300, 450, 550, 1499}), (Ints{-1, 1, 451, 6, 5}));
  EXPECT_EQ(Content(table).size(), 1200U);
}

TEST_F(Budget, ManyTablesShareIt) {
  Reopen({.durability = Durability::kProcessCrash, .memory_budget = kBytes});
  std::vector<IntTable> tables;
  const Ints keys = Range(0, 300);
  for (int i = 0; i < 40; ++i) {
    tables.push_back(Wide(std::to_string(i)));
    ASSERT_OK(tables.back().Insert(keys, ValuesOf(keys)));
  }
  for (const IntTable& table : tables) Read(table, 0, 300);
  ASSERT_OK(store_.Compact());
  EXPECT_LE(CachedBytes(), kBytes);
  // Idle tables give way to a busy one.
  EXPECT_TRUE(
      Eventually([&] { return MissesReading(tables[20], 0, 300) < 30; }));
}

TEST_F(Budget, AnEmptyTableIsSmall) {
  EXPECT_LT(Must(Wide().Stats()).memory_bytes, 256U << 10);
}

}  // namespace
}  // namespace stowtable
