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

// A table as runs under a journal, and as a chain of snapshots.
class CursorChoices : public StoreTest {
 protected:
  void SetUp() override {
    const IntTable table = OpenInts();
    Ints keys = Range(-10'000, 10'000);
    for (int64_t& key : keys) key *= 3;
    ASSERT_OK(table.Replace(keys, keys));
    ASSERT_OK(store_.WriteSnapshot(dir_ / "full.stow"));
    ASSERT_OK(table.Remove(Range(0, 3000)));
    ASSERT_OK(table.Insert(Range(2000, 2100), Range(0, 100)));
    ASSERT_OK(store_.WriteSnapshot(dir_ / "delta.stow",
                                   {.base = dir_ / "full.stow"}));
    rows_ = Content(table);
    tables_ = {table, Must(Must(View::Open(dir_ / "delta.stow"))
                               .GetTable<int64_t, int64_t>({"", "t"}))};
  }
  static IntMap Read(const IntTable& table, const CursorOptions& options) {
    IntMap content;
    auto rows = table.Rows(options);
    for (const auto [key, value] : rows)
      content.emplace_hint(content.end(), key[0],
                           value.empty() ? -1 : value[0]);
    EXPECT_OK(rows.status());
    return content;
  }

  IntMap rows_;
  std::vector<IntTable> tables_;
};

TEST_F(CursorChoices, ItStartsAtTheKeyOrAtTheNext) {
  for (const IntTable& table : tables_) {
    for (const int64_t from : Ints{INT64_MIN, -30'000, -29'999, 0, 2050, 2100,
                                   17'001, 29'997, 29'998}) {
      EXPECT_EQ(Read(table, {.from = Ints{from}}),
                IntMap(rows_.lower_bound(from), rows_.end()))
          << from;
    }
  }
}

TEST_F(CursorChoices, PartsAreEvenAndTheSameWhateverTheSource) {
  IntMap all;
  for (int64_t part = 0; part < 7; ++part) {
    const CursorOptions options{.keys_only = true, .part = part, .parts = 7};
    const IntMap keys = Read(tables_[0], options);
    EXPECT_EQ(Read(tables_[1], options), keys);
    EXPECT_NEAR(keys.size(), rows_.size() / 7.0, rows_.size() / 70.0);
    for (const auto& [key, value] : keys) {
      ASSERT_EQ(value, -1);
      ASSERT_TRUE(all.emplace(key, rows_.at(key)).second);
    }
  }
  EXPECT_EQ(all, rows_);
  // Jobs of different releases must agree.
  Ints first;
  for (const auto& [key, value] :
       Read(tables_[0], {.from = Ints{29'900}, .part = 1, .parts = 7}))
    first.push_back(key);
  EXPECT_EQ(first, (Ints{29'916, 29'928, 29'934, 29'937}));
}

TEST_F(CursorChoices, StringsStartAtAPrefixAndMayLeaveTheirValues) {
  const auto words =
      Must(store_.OpenTable<std::string, std::string>({.shared_name = "w"}));
  ASSERT_OK(words.Insert({"", "ant", "bee", "cat"}, {"0", "1", "2", "3"}));
  Array keys;
  Array values;
  const std::vector<std::string> from = {"b"};
  EXPECT_EQ(Must(Must(words.Export({.from = from, .keys_only = true}))
                     .Next(keys, values)),
            2);
  EXPECT_EQ(keys, Array(std::vector<std::string>{"bee", "cat"}));
  EXPECT_EQ(values, Array(DType::kString));
  const std::vector<std::string> empty = {""};
  EXPECT_EQ(Must(Must(words.Export({.from = empty})).Next(keys, values)), 4);
}

TEST_F(CursorChoices, ThoseThatMeanNothingAreRefused) {
  const IntTable& table = tables_[0];
  EXPECT_ERROR(table.Export({.part = 2, .parts = 2}), kInvalidArgument,
               "from 0");
  EXPECT_ERROR(table.Export({.parts = 0}), kInvalidArgument, "no part");
  EXPECT_ERROR(table.Export({.from = Ints{1, 2}}), kInvalidArgument, "one key");
  EXPECT_ERROR(table.Export({.from = std::vector<float>{1}}), kInvalidArgument,
               "the key to start from");
}

}  // namespace
}  // namespace stowtable
