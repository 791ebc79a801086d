// Replace and Loader.

#include <algorithm>
#include <random>

#include "api/fixture.h"

namespace stowtable {
namespace {

// The journal's bound is also that of a loader's memory, so these loads spill.
class Loading : public TinyStoreTest {
 protected:
  Loader Start(const LoadOptions& options = {}) const {
    return Must(store_.Load({.shared_name = "t", .value_dtype = DType::kInt64},
                            options));
  }
  // Each key has its position as its value.
  absl::StatusOr<int64_t> Load(const Ints& keys,
                               const LoadOptions& options) const {
    Loader loader = Start(options);
    const Ints values = Range(0, std::ssize(keys));
    for (size_t at = 0; at < keys.size(); at += 100) {
      const size_t count = std::min<size_t>(100, keys.size() - at);
      absl::Status added = loader.Add(Elements(keys).Slice(at, count),
                                      Elements(values).Slice(at, count));
      if (!added.ok()) return added;
    }
    return loader.Finish();
  }
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Loading);

TEST_P(Loading, ReplaceKeepsTheDefinitionAndTheHandles) {
  const IntTable table = OpenInts("t", {.attributes = {{"a", "b"}}});
  const IntTable other_handle = OpenInts();
  ASSERT_OK(table.Insert({1, 2}, {10, 20}));
  ASSERT_OK(table.Replace({3, 2, 3}, {30, 21, 31}));
  EXPECT_FALSE(Must(other_handle.Contains(1)));
  ASSERT_OK(other_handle.Put(4, 40));
  EXPECT_TRUE(Holds(table, {{2, 21}, {3, 31}, {4, 40}}));
  ReopenTiny();
  EXPECT_TRUE(Holds(OpenInts(), {{2, 21}, {3, 31}, {4, 40}}));
  EXPECT_EQ(OpenInts().options().attributes.at("a"), "b");
  ASSERT_OK(OpenInts().Replace(Ints{}, Ints{}));
  EXPECT_TRUE(Holds(OpenInts(), {}));
}

TEST_P(Loading, DuplicatesFollowThePolicyAcrossSpills) {
  std::mt19937_64 random(test::Seed());
  Ints keys(5000);
  IntMap first;
  IntMap last;
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    keys[i] = static_cast<int64_t>(random() % 3000) - 1500;
    first.emplace(keys[i], i);
    last[keys[i]] = i;
  }
  EXPECT_ERROR(Load(keys, {}), kInvalidArgument, "row");
  EXPECT_TRUE(Names().empty());
  EXPECT_EQ(Must(Load(keys, {.on_duplicate = OnDuplicate::kFirst})),
            std::ssize(first));
  EXPECT_TRUE(Holds(OpenInts(), first));
  ASSERT_OK(Load(keys, {LoadMode::kReplace, OnDuplicate::kLast}));
  ReopenTiny();
  EXPECT_TRUE(Holds(OpenInts(), last));
}

TEST_P(Loading, ARepeatNamesItsKeyAndBothPlaces) {
  Loader loader = Start({.place_name = "line"});
  ASSERT_OK(loader.Add(Ints{-4242, 1}, Ints{0, 0}, Ints{71, 72}));
  ASSERT_OK(loader.Add(Range(2, 1000), Range(2, 1000), Range(102, 1100)));
  ASSERT_OK(loader.Add(Ints{-4242}, Ints{0}, Ints{9999}));
  const absl::StatusOr<int64_t> result = loader.Finish();
  for (const char* text : {"-4242", "line", "71", "9999"}) {
    EXPECT_ERROR(result, kInvalidArgument, text);
  }
}

TEST_P(Loading, NothingShowsUntilFinish) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(-1, 1));
  for (const LoadMode mode : {LoadMode::kReplace, LoadMode::kMerge}) {
    Loader abandoned = Start({.mode = mode});
    ASSERT_OK(abandoned.Add(Range(0, 2000), Range(0, 2000)));
    EXPECT_TRUE(Holds(table, {{-1, 1}}));
  }
  EXPECT_TRUE(Holds(table, {{-1, 1}}));
  ReopenTiny();
  EXPECT_TRUE(Holds(OpenInts(), {{-1, 1}}));
}

TEST_P(Loading, SmallAndLargeMergesKeepOtherRows) {
  ASSERT_OK(Load({-1, 5}, {.mode = LoadMode::kMerge}));
  const IntTable table = OpenInts();
  IntMap wanted = {{-1, 0}, {5, 1}};
  for (const int64_t count : {8, 3000}) {
    Loader loader = Start({.mode = LoadMode::kMerge});
    ASSERT_OK(loader.Add(Range(0, count), Range(count, 2 * count)));
    ASSERT_OK(table.Put(-count, 7));  // while the load is under way
    EXPECT_EQ(Must(loader.Finish()), count);
    wanted[-count] = 7;
    for (int64_t key = 0; key < count; ++key) wanted[key] = count + key;
    EXPECT_TRUE(Holds(table, wanted));
  }
  ReopenTiny();
  EXPECT_TRUE(Holds(OpenInts(), wanted));
}

TEST_P(Loading, ADryRunOrACancelChangesNothing) {
  EXPECT_EQ(Must(Load(Range(0, 2000), {.dry_run = true})), 2000);
  EXPECT_ERROR(Load({1, 1}, {.dry_run = true}), kInvalidArgument, "row");
  EXPECT_TRUE(Names().empty());
  ASSERT_OK(OpenInts().Put(-1, 1));
  const Progress stop = [](int64_t, int64_t) { return false; };
  for (const LoadMode mode : {LoadMode::kReplace, LoadMode::kMerge}) {
    for (const int64_t count : {3, 2000}) {
      EXPECT_EQ(Must(Load(Range(0, count), {.mode = mode, .dry_run = true})),
                count);
      EXPECT_ERROR(Load(Range(0, count), {.mode = mode, .progress = stop}),
                   kCancelled, "");
    }
  }
  EXPECT_TRUE(Holds(OpenInts(), {{-1, 1}}));
}

TEST_P(Loading, ModesAreCheckedAtTheStartAndAtTheEnd) {
  Loader late = Start();
  ASSERT_OK(late.Add(Ints{1}, Ints{1}));
  const IntTable table = OpenInts();
  EXPECT_ERROR(late.Finish(), kAlreadyExists, "\"t\"");
  const TableOptions floats{.shared_name = "t"};
  EXPECT_ERROR(store_.Load(floats), kAlreadyExists, "\"t\"");
  EXPECT_ERROR(store_.Load(floats, {.mode = LoadMode::kMerge}),
               kInvalidArgument, "float32");
  EXPECT_TRUE(Holds(table, {}));

  EXPECT_EQ(
      Must(Must(store_.Load(floats, {.mode = LoadMode::kReplace})).Finish()),
      0);
  EXPECT_ERROR(table.Size(), kNotFound, "\"t\"");
  EXPECT_EQ(Must(store_.GetTable({"", "t"})).options().value_dtype,
            DType::kFloat32);
}

TEST_P(Loading, EveryCallFailsAfterAnErrorOrFinish) {
  const Ints one = {1};
  Loader failed = Start();
  ASSERT_OK(failed.Add(one, one));
  EXPECT_ERROR(failed.Add(Ints{2, 3}, one), kInvalidArgument, "2 keys");
  EXPECT_FALSE(failed.Add(Ints{4}, one).ok());
  EXPECT_FALSE(failed.Finish().ok());
  EXPECT_ERROR(Start().Add(one, one, Ints{1, 2}), kInvalidArgument, "place");
  EXPECT_TRUE(Names().empty());

  Loader finished = Start();
  ASSERT_OK(finished.Finish());
  EXPECT_FALSE(finished.Add(one, one).ok());
  EXPECT_FALSE(finished.Finish().ok());
  EXPECT_TRUE(Holds(OpenInts(), {}));
}

}  // namespace
}  // namespace stowtable
