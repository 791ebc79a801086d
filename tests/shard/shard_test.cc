#include "stowtable/shard.h"

#include <atomic>
#include <map>
#include <numeric>
#include <random>

#include "base/file.h"
#include "stowtable/store.h"
#include "support/support.h"

namespace stowtable {
namespace {

using test::Must;
using Shards = std::vector<int32_t>;

Shards ShardsOf(Elements keys, int32_t count, size_t key_size = 1) {
  Shards shards(keys.size() / key_size);
  EXPECT_OK(ShardOf(keys, key_size, count, shards));
  return shards;
}

// The numbers come from Python's xxhash package and the rule in shard.h.
TEST(ShardOf, NeverChanges) {
  constexpr int32_t kCount = 1000003;
  EXPECT_EQ(ShardsOf(std::vector<int64_t>{0, 1, -1, INT64_MIN}, kCount),
            (Shards{257672, 513694, 395957, 314701}));
  EXPECT_EQ(
      ShardsOf(std::vector<uint64_t>{0, 1, UINT64_MAX, 1ULL << 63}, kCount),
      (Shards{257672, 513694, 395957, 314701}));
  EXPECT_EQ(ShardsOf(std::vector<int32_t>{0, 1, -1}, kCount),
            (Shards{257672, 513694, 395957}));
  EXPECT_EQ(
      ShardsOf(std::vector<std::string>{"", "harbour", {"a\0\xff", 3}}, kCount),
      (Shards{778394, 695206, 853115}));
  EXPECT_EQ(ShardsOf(std::vector<int64_t>{1, 2}, kCount, 2), Shards{411419});
}

TEST(ShardOf, SpreadsKeysThatAreMultiplesOfTheCount) {
  std::vector<int64_t> keys(8000);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = 8 * static_cast<int>(i);
  const Shards shards = ShardsOf(keys, 8);
  for (int32_t shard = 0; shard < 8; ++shard) {
    EXPECT_NEAR(std::ranges::count(shards, shard), 1000, 150);
  }
}

TEST(ShardOf, RefusesBadArguments) {
  const std::vector<int64_t> keys = {1, 2, 3};
  Shards one(1);
  EXPECT_ERROR(ShardOf(keys, 3, 0, one), kInvalidArgument, "positive");
  EXPECT_ERROR(ShardOf(keys, 2, 2, one), kInvalidArgument, "3 elements");
  EXPECT_ERROR(ShardOf(keys, 1, 2, one), kInvalidArgument, "3 elements");
  EXPECT_ERROR(ShardOf(keys, 0, 2, one), kInvalidArgument, "3 elements");
  EXPECT_ERROR(ShardOf(std::vector<float>{1}, 1, 2, one), kInvalidArgument,
               "float32");
}

class ReshardTest : public testing::Test {
 protected:
  Store NewStore(const StoreOptions& options = {}) {
    return Must(
        Store::Open(dir_ / ("store" + std::to_string(made_++)), options));
  }

  // A view of a table "t" with these keys, which says that it is this shard.
  View Claim(int index, int count, const std::vector<int64_t>& keys,
             TableOptions options = {.value_dtype = DType::kInt64}) {
    options.shared_name = "t";
    options.attributes[kShardIndexAttribute] = std::to_string(index);
    options.attributes[kShardCountAttribute] = std::to_string(count);
    stores_.push_back(NewStore());
    const AnyTable table = Must(stores_.back().OpenTable(options));
    if (!keys.empty()) {
      EXPECT_OK(table.Insert(keys, keys));
    }
    return Must(stores_.back().GetView());
  }

  std::vector<View> Deal(const std::vector<View>& shards, int32_t count) {
    const std::string folder = dir_ / ("out" + std::to_string(made_++) + "/");
    std::vector<View> views;
    for (const SnapshotInfo& file : Must(Reshard(shards, count, folder))) {
      views.push_back(Must(View::Open(file.path)));
      EXPECT_OK(views.back().Verify());
    }
    return views;
  }

  absl::Status Try(const std::vector<View>& shards, int32_t count = 3,
                   const ReshardOptions& options = {}) {
    const test::TempDir parent;
    absl::Status status =
        Reshard(shards, count, parent / "out", options).status();
    EXPECT_EQ(Must(ListDirectory(parent.path())).size(), status.ok() ? 1 : 0);
    return status;
  }

  test::TempDir dir_;
  int made_ = 0;
  std::vector<Store> stores_;
};

void ExpectOnlyOwnKeys(const View& view, int32_t index, int32_t count) {
  for (const TableInfo& info : view.ListTables()) {
    const auto& attributes = info.options.attributes;
    EXPECT_EQ(attributes.at(kShardIndexAttribute), std::to_string(index));
    EXPECT_EQ(attributes.at(kShardCountAttribute), std::to_string(count));
    Cursor cursor = Must(Must(view.GetTable(info.options.name())).Export());
    Array keys;
    Array values;
    while (const size_t rows = Must(cursor.Next(keys, values))) {
      EXPECT_EQ(ShardsOf(keys, count, keys.size() / rows), Shards(rows, index));
    }
  }
}

TEST_F(ReshardTest, EveryRowReachesItsShardAndComesBack) {
  std::mt19937_64 random(test::Seed());
  std::vector<int64_t> ids(6000);
  std::ranges::generate(ids, std::ref(random));
  std::vector<float> vectors(ids.size() * 32);
  std::iota(vectors.begin(), vectors.end(), 0.0F);
  std::vector<std::string> words = {"", {"\0", 1}};
  while (words.size() < 400) words.push_back(std::to_string(random()));

  const Store store = NewStore();
  ASSERT_OK(Must(store.OpenTable({.shared_name = "vectors",
                                  .value_shape = {32},
                                  .attributes = {{"mine", "kept"}}}))
                .Insert(ids, vectors));
  ASSERT_OK(
      Must(store.OpenTable<std::string, std::string>(
               {.shared_name = "pairs", .key_shape = {2}, .value_shape = {2}}))
          .Insert(words, words));
  const Elements hashes(DType::kUint64, ids.data(), 200);
  ASSERT_OK(
      Must(store.OpenTable({"", "weights", hashes.dtype(), hashes.dtype()}))
          .Insert(hashes, hashes));
  ASSERT_OK(store.OpenTable({.shared_name = "empty"}));
  const View whole = Must(store.GetView());

  std::vector<View> shards = {whole};
  for (const int32_t count : {2, 3, 7, 2}) {
    shards = Deal(shards, count);
    ASSERT_EQ(shards.size(), count);
    for (int32_t i = 0; i < count; ++i) ExpectOnlyOwnKeys(shards[i], i, count);
    std::ranges::shuffle(shards, random);
  }
  const View back = Deal(shards, 1).at(0);
  const auto diffs = Must(Diff(whole, back));
  ASSERT_EQ(diffs.size(), 4);
  for (const TableDiff& diff : diffs) {
    EXPECT_EQ(diff.kind, TableDiff::Kind::kSame);
  }
  EXPECT_EQ(
      Must(back.GetTable({.shared_name = "vectors"})).options().attributes,
      (std::map<std::string, std::string>{{"mine", "kept"}}));
  EXPECT_EQ(back.ListTables()[0].last_write, absl::InfinitePast());
  EXPECT_EQ(back.ListTables()[1].last_write, whole.ListTables()[1].last_write);
}

TEST_F(ReshardTest, RowsKeepTheirAgeAndIdsStayUsed) {
  std::atomic<int64_t> now = 1000;
  const StoreOptions clocked{
      .clock = [&] { return absl::FromUnixSeconds(now); }};
  const TableOptions ids{.shared_name = "t", .time_to_live = absl::Hours(10)};
  const Store store = NewStore(clocked);
  const auto table = Must(store.OpenTable<int64_t, int64_t>(ids));
  ASSERT_OK(table.Insert({1, 2}, {0, 99}));
  ASSERT_OK(table.Remove(2));
  now += int64_t{6} * 3600;
  ASSERT_OK(table.Insert(3, 1));
  ASSERT_OK(Reshard(Deal({Must(store.GetView())}, 2), 1, dir_ / "one"));

  const Store restored = NewStore(clocked);
  ASSERT_OK(restored.Restore(dir_ / "one/shard-0.stow"));
  now += int64_t{6} * 3600;
  ASSERT_OK(restored.Compact());
  const auto copy = Must(restored.OpenTable<int64_t, int64_t>(ids));
  EXPECT_FALSE(Must(copy.Contains(1)));
  EXPECT_TRUE(Must(copy.Contains(3)));
  int64_t id = 0;
  ASSERT_OK(copy.AssignIds(4, {&id, 1}));
  EXPECT_GT(id, 99);
}

TEST_F(ReshardTest, RefusesWhatIsNotEveryShardOnce) {
  const View first = Claim(0, 2, {1});
  EXPECT_OK(Try({first, Claim(1, 2, {2})}));
  EXPECT_ERROR(Try({}), kInvalidArgument, "no tables");
  EXPECT_ERROR(Try({first}), kInvalidArgument, "number of inputs is 1");
  EXPECT_ERROR(Try({first, first}), kInvalidArgument,
               "input 2 repeats shard 0");
  EXPECT_ERROR(Try({first, Claim(1, 3, {})}), kInvalidArgument, "1 of 3");
  EXPECT_ERROR(Try({first, Claim(1, 2, {}, {})}), kInvalidArgument, "float32");
  EXPECT_ERROR(Try({first, Claim(1, 2, {},
                                 {.value_dtype = DType::kInt64,
                                  .attributes = {{"a", "b"}}})}),
               kInvalidArgument, "other attributes");
  EXPECT_ERROR(Try({first, Claim(1, 2, {1, 2})}), kInvalidArgument,
               "another shard has too");
  EXPECT_ERROR(Try({Claim(0, 1, {}, {.space = Namespace::kSparseMaps})}),
               kInvalidArgument, "sparse map");
}

TEST_F(ReshardTest, ATableOfOneServerIsNeverLeftOutInSilence) {
  const View first = Claim(0, 2, {1});
  Claim(1, 2, {2});
  ASSERT_OK(stores_.back().OpenTable({.shared_name = "local"}));
  const View second = Must(stores_.back().GetView());
  EXPECT_ERROR(Try({first, second}), kInvalidArgument, "only 1 of the 2");
  EXPECT_OK(Try({first, second}, 3, {.tables = {{.shared_name = "t"}}}));
  EXPECT_ERROR(Try({first, second}, 3, {.tables = {{.shared_name = "local"}}}),
               kNotFound, "input 1");
}

TEST_F(ReshardTest, RefusesABadCountOrAUsedFolder) {
  const View whole = Claim(0, 1, {1});
  EXPECT_ERROR(Try({whole}, 0), kInvalidArgument, "from 1 to 4096");
  EXPECT_ERROR(Try({whole}, kMaxReshardCount + 1), kInvalidArgument, "4097");
  EXPECT_ERROR(Reshard({whole}, 2, dir_.path()), kAlreadyExists, dir_.path());
}

TEST_F(ReshardTest, CancellingAtAnyPointLeavesNothing) {
  const View whole = Claim(0, 1, {1, 2, 3, 4, 5, 6});
  int allowed = 0;
  for (;; ++allowed) {
    int calls = 0;
    const absl::Status status =
        Try({whole}, 3, {.progress = [&](int64_t done, int64_t total) {
              EXPECT_LE(done, total);
              return calls++ < allowed;
            }});
    if (status.ok()) break;
    ASSERT_TRUE(absl::IsCancelled(status)) << status;
  }
  EXPECT_GE(allowed, 4);  // once while reading, and once for each file
}

TEST_F(ReshardTest, DamagedInputGivesNoOutput) {
  std::vector<int64_t> keys(5000);
  std::iota(keys.begin(), keys.end(), 0);
  const std::string path = dir_ / "whole.stow";
  ASSERT_OK(Claim(0, 1, keys).WriteSnapshot(path));
  std::string bytes = test::ReadFile(path);
  bytes[bytes.size() / 3] ^= 1;
  test::WriteFile(path, bytes);
  EXPECT_ERROR(Try({Must(View::Open(path))}), kDataLoss, "whole.stow");
}

}  // namespace
}  // namespace stowtable
