// Commits, read-modify-writes and deadlines.

#include "api/fixture.h"

namespace stowtable {
namespace {

using Updating = StoreTest;

TEST_F(Updating, ACommitMakesItsStepsInOrder) {
  const IntTable a = OpenInts("a");
  const IntTable b = OpenInts("b");
  ASSERT_OK(a.Insert({1, 2}, {10, 20}));
  Commit commit;
  commit.Remove(a, Ints{1, 2})
      .Insert(b, Ints{1, 2}, Ints{5, 6})
      .Accumulate(a, Ints{1}, Ints{3})
      .Accumulate(OpenInts("b"), Ints{1}, Ints{1})
      .Remove(b, Ints{2});
  ASSERT_OK(store_.Apply(commit));
  ASSERT_OK(store_.Apply(Commit()));
  EXPECT_TRUE(Holds(a, {{1, 3}}));
  Reopen();
  EXPECT_TRUE(Holds(OpenInts("a"), {{1, 3}}));
  EXPECT_TRUE(Holds(OpenInts("b"), {{1, 6}}));
}

TEST_F(Updating, OneBadStepRefusesTheWholeCommit) {
  const IntTable table = OpenInts();
  const IntTable dropped = OpenInts("dropped");
  ASSERT_OK(store_.DropTable({"", "dropped"}));
  const AnyTable foreign =
      Must(Must(Store::Open(dir_ / "other")).OpenTable(table.options()));
  const AnyTable viewed = Must(Must(store_.GetView()).GetTable({"", "t"}));
  const Ints one = {1};
  const auto apply = [&](const AnyTable& second, const Ints& values) {
    return store_.Apply(
        Commit().Insert(table, one, one).Insert(second, one, values));
  };
  EXPECT_ERROR(apply(OpenInts("b"), {1, 2}), kInvalidArgument, "not 2");
  EXPECT_ERROR(apply(dropped, one), kNotFound, "dropped");
  EXPECT_ERROR(apply(foreign, one), kInvalidArgument, "store");
  EXPECT_FALSE(apply(viewed, one).ok());
  EXPECT_TRUE(Holds(table, {}));
  EXPECT_EQ(Must(foreign.Size()), 0);
}

TEST_F(Updating, ATransactionAloneSeesItsWrites) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Insert({1, 2}, {10, 20}));
  const auto edit = [&](const absl::Status& outcome) {
    return table.Update([&](Transaction& transaction) {
      EXPECT_OK(transaction.Remove(Ints{1, 3}));
      EXPECT_OK(transaction.Insert(Ints{3, 4}, Ints{30, 40}));
      EXPECT_OK(transaction.Remove(Ints{4}));
      EXPECT_ERROR(transaction.Insert(Ints{8, 9}, Ints{0}), kInvalidArgument,
                   "");
      Ints out(4);
      Mask found(4);
      EXPECT_OK(transaction.Find(Range(1, 5), Ints{-1}, out, found));
      EXPECT_EQ(out, (Ints{-1, 20, 30, -1}));
      EXPECT_EQ(found, (Mask{0, 1, 1, 0}));
      EXPECT_TRUE(Holds(table, {{1, 10}, {2, 20}}));
      return outcome;
    });
  };
  EXPECT_ERROR(edit(absl::AbortedError("no")), kAborted, "no");
  ASSERT_OK(edit(absl::OkStatus()));
  EXPECT_TRUE(Holds(table, {{2, 20}, {3, 30}}));
}

TEST_F(Updating, AnEditThatThrowsLeavesTheTableUsable) {
  const IntTable table = OpenInts();
  const auto edit = [](Transaction& transaction) -> absl::Status {
    EXPECT_OK(transaction.Insert(Ints{1}, Ints{1}));
    throw std::logic_error("oops");
  };
  EXPECT_THROW(table.Update(edit).IgnoreError(), std::logic_error);
  ASSERT_OK(table.Put(2, 2));
  EXPECT_TRUE(Holds(table, {{2, 2}}));
}

TEST_F(Updating, TakenIdsNeverComeBack) {
  const auto take = [this](int64_t count) {
    absl::StatusOr<int64_t> first;
    const absl::Status status =
        OpenInts().Update([&](Transaction& transaction) {
          first = transaction.TakeIds(count);
          return first.status();
        });
    return status.ok() ? first : status;
  };
  EXPECT_EQ(Must(take(3)), 0);
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  Reopen();
  EXPECT_EQ(Must(take(1)), 3);
  ASSERT_OK(store_.Compact());
  ASSERT_OK(OpenInts().Replace(Ints{}, Ints{}));
  EXPECT_EQ(Must(take(1)), 4);
  ASSERT_OK(store_.Restore(dir_ / "s.stow"));
  Reopen();
  EXPECT_ERROR(take(-1), kInvalidArgument, "");
  EXPECT_ERROR(take(INT64_MAX), kResourceExhausted, "");
  EXPECT_EQ(Must(take(INT64_MAX - 5)), 5);
  EXPECT_ERROR(take(2), kResourceExhausted, "");
}

template <typename V>
void ExpectSum(const Store& store, V start, V delta, V sum) {
  const std::string name(DTypeName(kDTypeOf<V>));
  const auto table = Must(store.OpenTable<int32_t, V>({.shared_name = name}));
  ASSERT_OK(table.Accumulate(1, start));
  ASSERT_OK(table.Accumulate(1, delta));
  EXPECT_EQ(Array(std::vector{Must(table.Get(1)).value()}),
            Array(std::vector{sum}))
      << name;
}

template <typename... V>
void ExpectWrapping(const Store& store) {
  (ExpectSum<V>(store, std::numeric_limits<V>::max(), 2,
                std::numeric_limits<V>::min() + 1),
   ...);
}

TEST_F(Updating, AccumulateAddsEveryKindOfNumber) {
  ExpectWrapping<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                 uint64_t>(store_);
  ExpectSum(store_, 1.5F, -4.0F, -2.5F);
  ExpectSum(store_, 1e300, 1e300, 2e300);
  ExpectSum(store_, Float16::FromFloat(1.5), Float16::FromFloat(2),
            Float16::FromFloat(3.5));
  ExpectSum(store_, BFloat16::FromFloat(1.5), BFloat16::FromFloat(2),
            BFloat16::FromFloat(3.5));
  ExpectSum<std::complex<float>>(store_, {1, 2}, {3, -5}, {4, -3});
  ExpectSum<std::complex<double>>(store_, {1, 2}, {3, -5}, {4, -3});
  for (const DType dtype : {DType::kBool, DType::kString}) {
    const AnyTable table = Must(store_.OpenTable(
        {.shared_name = std::string(DTypeName(dtype)), .value_dtype = dtype}));
    EXPECT_ERROR(table.Accumulate(Ints{1}, Array(dtype, 1)), kInvalidArgument,
                 DTypeName(dtype));
  }
}

TEST_F(Updating, RepeatedKeysAddUpOnce) {
  const TableOptions pairs{.value_shape = {2}};
  ASSERT_OK(OpenInts("t", pairs).Put(1, {100, 200}));
  ASSERT_OK(OpenInts("t", pairs).Accumulate({1, 2, 1}, {1, 2, 3, 4, 5, 6}));
  // The journal holds sums, so replaying it again adds nothing.
  Reopen();
  Reopen();
  Ints out(4);
  ASSERT_OK(OpenInts("t", pairs).Find({1, 2}, 0, out));
  EXPECT_EQ(out, (Ints{106, 208, 3, 4}));
}

TEST_F(Updating, FindOrInsertStoresTheFirstDefault) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(1, 10));
  Ints out(4);
  Mask found(4);
  ASSERT_OK(table.FindOrInsert({2, 1, 2, 3}, {20, 0, 21, 30}, out, found));
  EXPECT_EQ(out, (Ints{20, 10, 20, 30}));
  EXPECT_EQ(found, (Mask{0, 1, 1, 0}));
  EXPECT_ERROR(table.FindOrInsert({4, 5}, 0, out), kInvalidArgument, "room");
  EXPECT_TRUE(Holds(table, {{1, 10}, {2, 20}, {3, 30}}));

  const auto words = Must(store_.OpenTable<std::string, std::string>(
      {.shared_name = "w", .value_shape = {2}}));
  std::vector<std::string> texts(4);
  ASSERT_OK(words.FindOrInsert({"a", "a"}, {"p", "q", "r", "s"}, texts));
  EXPECT_EQ(texts, (std::vector<std::string>{"p", "q", "p", "q"}));
}

TEST_F(Updating, IdsAreDenseStableAndAboveEveryValueEverHeld) {
  const auto assign = [this](const Ints& keys) {
    Ints ids(keys.size());
    EXPECT_OK(OpenInts().AssignIds(keys, ids));
    return ids;
  };
  EXPECT_EQ(assign({70, 50, 70, 60}), (Ints{0, 1, 0, 2}));
  ASSERT_OK(OpenInts().Erase(60));
  Reopen();
  EXPECT_EQ(assign({50, 60}), (Ints{1, 3}));
  ASSERT_OK(OpenInts().Put(1, 99));
  ASSERT_OK(OpenInts().Erase(1));
  EXPECT_EQ(assign({2}), Ints{100});
  ASSERT_OK(OpenInts().Replace({7, 8}, {500, -5}));
  EXPECT_EQ(assign({7, 9}), (Ints{500, 501}));

  Ints ids(1);
  ASSERT_OK(OpenInts().Put(1, INT64_MAX));
  EXPECT_ERROR(OpenInts().AssignIds(3, ids), kResourceExhausted, "");
  EXPECT_ERROR(OpenInts().AssignIds({1, 2}, ids), kInvalidArgument, "");
  EXPECT_ERROR(
      Must(store_.OpenTable({.shared_name = "f"})).AssignIds(Ints{1}, ids),
      kInvalidArgument, "int64");
}

TEST_F(Updating, AWriteThatTimesOutChangesNothing) {
  Reopen({.durability = Durability::kProcessCrash,
          .max_journal_bytes = kTinyJournal});
  const IntTable table = OpenInts();
  const WriteOptions impatient{.deadline = absl::InfinitePast()};
  const Ints keys = Range(0, 1000);
  const Ints ones(keys.size(), 1);
  // An empty journal has room, even for a batch that is larger than it.
  ASSERT_OK(table.Accumulate(keys, ones, impatient));
  int64_t applied = 1;
  ASSERT_TRUE(Eventually([&] {
    absl::Status status;
    for (int i = 0; i < 20 && status.ok(); ++i) {
      status = table.Accumulate(keys, ones, impatient);
      applied += status.ok() ? 1 : 0;
    }
    return absl::IsDeadlineExceeded(status);
  }));
  EXPECT_GT(Must(store_.Stats()).stalls, 0U);
  ASSERT_OK(table.Accumulate(keys, ones));
  Reopen();
  EXPECT_EQ(Lookup(OpenInts(), keys), Ints(keys.size(), applied + 1));
}

}  // namespace
}  // namespace stowtable
