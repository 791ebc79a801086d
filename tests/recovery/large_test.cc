// The largest things that a store accepts come back from its log, its rows and
// its snapshots, and one byte more is refused.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "recovery/workload.h"
#include "support/page_sizes.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

using Strings = std::vector<std::string>;

std::string Noise(size_t size, uint64_t seed) {
  Random random(seed);
  std::vector<uint64_t> words(size / sizeof(uint64_t) + 1);
  for (uint64_t& word : words) word = random();
  return {reinterpret_cast<const char*>(words.data()), size};
}

void ExpectComesBack(const Strings& keys, const Strings& values,
                     const Strings& longer_keys, const Strings& longer_values) {
  const TableOptions options = {.container = Noise(kMaxNameBytes, 1),
                                .shared_name = Noise(kMaxNameBytes, 2),
                                .key_dtype = DType::kString,
                                .value_dtype = DType::kString};
  const auto expect_in = [&](const auto& source) {
    const AnyTable table = Must(source.GetTable(options.name()));
    Strings found(values.size());
    ASSERT_OK(table.Find(keys, Strings{""}, found));
    EXPECT_TRUE(found == values);
    EXPECT_EQ(Must(table.Size()), keys.size());
  };
  const TempDir root;
  {
    const AnyTable table =
        Must(Must(Store::Open(root / "store")).OpenTable(options));
    EXPECT_ERROR(table.Insert(longer_keys, longer_values), kInvalidArgument,
                 "");
    ASSERT_OK(table.Insert(keys, values));
  }
  {
    const Store store = Must(Store::Open(root / "store"));
    expect_in(store);
    ASSERT_OK(store.Compact());
    ASSERT_OK(store.WriteSnapshot(root / "all.stow"));
  }
  expect_in(Must(Store::Open(root / "store")));
  expect_in(Must(View::Open(root / "all.stow")));
  ASSERT_OK(Store::RestoreNew(root / "all.stow", root / "restored"));
  expect_in(Must(Store::Open(root / "restored")));
}

TEST(Limit, TheLongestKeyComesBack) {
  const std::string key = Noise(kMaxKeyBytes, 3);
  ExpectComesBack({"", key}, {"a", ""}, {key + "x"}, {"a"});
}

// For the long mode: these need several GiB of memory and 15 GiB of disk.
class Large : public testing::Test {
  void SetUp() override {
    if (!IsLongMode()) GTEST_SKIP() << "needs STOWTABLE_LONG=1";
  }

  const WithPageSizes usual_{{}};
};

TEST_F(Large, TheLongestValueComesBack) {
  const std::string value = Noise(kMaxValueBytes, 4);
  ExpectComesBack({"a"}, {value}, {"a"}, {value + "x"});
}

TEST_F(Large, ASnapshotAbove4GiBIsWrittenVerifiedAndRead) {
  constexpr int64_t kWidth = 2048;
  constexpr int64_t kBatch = 1024;
  constexpr int64_t kRows = 270 * kBatch;
  std::vector<int64_t> keys(kBatch);
  std::vector<int64_t> values(kBatch * kWidth);
  const auto make_batch = [&](int64_t first) {
    std::iota(keys.begin(), keys.end(), first);
    int64_t* const data = values.data();
    for (int64_t i = 0; i < kBatch * kWidth; ++i) data[i] = first * kWidth + i;
  };

  const TempDir root;
  const Store store =
      Must(Store::Open(root / "store", {.memory_budget = 256 << 20}));
  TableOptions options = OptionsOf("wide");
  options.value_shape = {kWidth};
  Loader loader = Must(store.Load(options));
  for (int64_t first = 0; first < kRows; first += kBatch) {
    make_batch(first);
    ASSERT_OK(loader.Add(keys, values));
  }
  ASSERT_EQ(Must(loader.Finish()), kRows);
  const SnapshotInfo info = Must(store.WriteSnapshot(root / "wide.stow"));
  ASSERT_GT(info.bytes, uint64_t{4} << 30);

  const View view = Must(View::Open(info.path));
  ASSERT_OK(view.Verify());
  const auto table = Must(view.GetTable<int64_t, int64_t>(options.name()));
  std::vector<int64_t> found(values.size());
  for (int64_t first = 0; first < kRows; first += kBatch) {
    make_batch(first);
    ASSERT_OK(table.Find(keys, -1, found));
    ASSERT_TRUE(found == values) << "from key " << first;
  }
  fmt::print("count: {} bytes in the largest snapshot\n", info.bytes);
}

}  // namespace
}  // namespace stowtable::test
