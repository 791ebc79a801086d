// Cursors and views of a live store.

#include "api/fixture.h"

namespace stowtable {
namespace {

using Cursors = StoreTest;

constexpr int64_t kWideRow = 512;  // 4 KiB, so a cursor takes several steps
constexpr int64_t kWideRows = 1000;

TEST_F(Cursors, FollowNoLaterWriteFoldReplaceOrDrop) {
  const IntTable table = OpenInts("t", {.value_shape = {kWideRow}});
  const Ints wrote = Range(0, kWideRows * kWideRow);
  ASSERT_OK(table.Insert(Range(0, kWideRows), Ints(wrote.size())));
  ASSERT_OK(store_.Compact());
  ASSERT_OK(table.Insert(Range(0, kWideRows), wrote));
  Cursor cursor = Must(table.Export());
  Array all_keys(DType::kInt64);
  Array all_values(DType::kInt64);
  const auto step = [&] {
    Array keys;
    Array values;
    const size_t rows = Must(cursor.Next(keys, values));
    all_keys.Append(keys);
    all_values.Append(values);
    return rows;
  };
  ASSERT_OK(table.Put(-1, Ints(kWideRow)));
  EXPECT_GT(step(), 0U);
  ASSERT_OK(table.Remove(Range(0, kWideRows)));
  ASSERT_OK(store_.Compact());
  EXPECT_GT(step(), 0U);
  ASSERT_OK(table.Replace(5, Ints(kWideRow)));
  EXPECT_GT(step(), 0U);
  ASSERT_OK(store_.DropTable({"", "t"}));
  while (step() > 0) {
  }
  EXPECT_EQ(step(), 0U);
  EXPECT_EQ(cursor.rows(), kWideRows);
  EXPECT_TRUE(all_keys == Array(Range(0, kWideRows)));
  EXPECT_TRUE(all_values == Array(wrote));
}

TEST_F(Cursors, FailOnceTheStoreIsClosed) {
  const IntTable table = OpenInts("t", {.value_shape = {kWideRow}});
  ASSERT_OK(table.Replace(Range(0, kWideRows), Ints(kWideRows * kWideRow)));
  Cursor cursor = Must(table.Export());
  Array keys;
  Array values;
  ASSERT_OK(cursor.Next(keys, values));
  auto rows = table.Rows();
  Reopen();
  EXPECT_ERROR(cursor.Next(keys, values), kFailedPrecondition, "closed");
  EXPECT_ERROR(cursor.Next(keys, values), kFailedPrecondition, "closed");
  int64_t seen = 0;
  for (const auto row : rows) EXPECT_EQ(row.key[0], seen++);
  EXPECT_LT(seen, kWideRows);
  EXPECT_ERROR(rows.status(), kFailedPrecondition, "closed");
}

TEST_F(Cursors, ALoopMayWriteToItsOwnTable) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Insert({3, -7}, {1, 2}));
  auto rows = table.Rows();
  for (const auto [key, value] : rows) {
    ASSERT_OK(table.Erase(key));
    ASSERT_OK(table.Put(key[0] + 100, value));
  }
  EXPECT_TRUE(Holds(table, {{93, 2}, {103, 1}}));
}

TEST_F(Cursors, AViewIsReadOnlyAndStaysAtItsInstant) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Insert({1, 2}, {10, 20}));
  ASSERT_OK(store_.Compact());
  ASSERT_OK(table.Erase(1));
  ASSERT_OK(table.Put(3, 30));
  const View view = Must(store_.GetView());
  ASSERT_OK(table.Put(2, 21));
  ASSERT_OK(store_.Compact());
  ASSERT_OK(store_.DropTable({"", "t"}));
  OpenInts("later");

  const IntTable then = Must(view.GetTable<int64_t, int64_t>({"", "t"}));
  EXPECT_TRUE(Holds(then, {{2, 20}, {3, 30}}));
  EXPECT_FALSE(Must(then.Contains(1)));
  EXPECT_ERROR(view.GetTable({"", "later"}), kNotFound, "later");
  EXPECT_ERROR(then.Put(1, 1), kFailedPrecondition, "");
  EXPECT_ERROR(then.Replace(1, 1), kFailedPrecondition, "");
  EXPECT_OK(view.Verify());
  ASSERT_OK(store_.Close());
  EXPECT_ERROR(then.Get(2), kFailedPrecondition, "closed");
}

}  // namespace
}  // namespace stowtable
