// What a lookup that goes to RocksDB holds, and what it takes of memory.

#include <future>
#include <numeric>

#include "recovery/allocation_watch.h"
#include "recovery/workload.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

using Numbers = std::vector<int64_t>;

// Its first allocation inside RocksDB is for the root of the segment.
TEST(Miss, HoldsUpNobodyInRocksDbAndStillSeesOneState) {
  const TempDir root;
  const auto open = [&root] {
    return Must(Store::Open(root / "store", {.memory_budget = 1}));
  };
  ASSERT_OK(Must(open().OpenTable<int64_t, int64_t>({.shared_name = "t"}))
                .Replace({1, 2}, {10, 10}));

  std::future<absl::Status> others;
  // Warming may read the root first, and then the lookup needs no RocksDB.
  for (int tries = 0; tries < 1000 && !others.valid(); ++tries) {
    const Store store = open();
    const auto table = Must(
        Table<int64_t, int64_t>::From(store.GetTable({.shared_name = "t"})));
    const auto meanwhile = [&](size_t) {
      if (others.valid() || !IsInsideRocksDb()) return;
      others = std::async(std::launch::async, [store, table] {
        absl::Status status = table.Insert({1, 2}, {20, 20});
        EXPECT_EQ(Must(table.Get(1)), 20);
        // The runs that the lookup has taken must outlast this.
        status.Update(store.Compact());
        return status;
      });
      EXPECT_EQ(others.wait_for(std::chrono::seconds(20)),
                std::future_status::ready);
    };
    Numbers found(2);
    const AllocationWatch watch(meanwhile);
    EXPECT_OK(table.Find({1, 2}, -1, found));
    EXPECT_EQ(found, (Numbers{10, 10}));
  }
  ASSERT_TRUE(others.valid());
  EXPECT_OK(others.get());
}

TEST(Miss, AWriterDoesNotFetchManyWideValuesAtOnce) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kValueBytes = 512 << 10;
  const TempDir root;
  const Store store = Must(Store::Open(root / "store", {.memory_budget = 1}));
  const auto strings =
      Must(store.OpenTable<int64_t, std::string>({.shared_name = "strings"}));
  const auto vectors = Must(store.OpenTable<int64_t, int8_t>(
      {.shared_name = "vectors", .value_shape = {kValueBytes}}));
  Numbers keys(kRows);
  std::iota(keys.begin(), keys.end(), 0);
  ASSERT_OK(
      strings.Replace(keys, std::vector(kRows, std::string(kValueBytes, 'x'))));
  ASSERT_OK(vectors.Replace(keys, std::vector<int8_t>(kRows * kValueBytes)));
  for (const AnyTable& table : {AnyTable(strings), AnyTable(vectors)}) {
    const AllocationWatch watch;
    ASSERT_OK(table.Remove(keys));
    EXPECT_LT(watch.peak_bytes(), 8 * kValueBytes);
    EXPECT_EQ(Must(table.Size()), 0);
  }
}

}  // namespace
}  // namespace stowtable::test
