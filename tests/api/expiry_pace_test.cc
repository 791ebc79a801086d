// Expiry under writes that never pause. The clock moves with the writes, so the
// ideal size is the same on any machine.

#include <pthread.h>

#include <array>
#include <future>
#include <thread>

#include "api/fixture.h"

namespace stowtable {
namespace {

constexpr int64_t kKeysPerSecond = 2000;
constexpr int64_t kSecondsToLive = 10;
constexpr int64_t kIdealRows = kKeysPerSecond * kSecondsToLive;

class ExpiryPacing : public StoreTest {
 protected:
  IntTable Expiring(const std::string& name = "t") const {
    return OpenInts(name, {.time_to_live = absl::Seconds(kSecondsToLive)});
  }
  // Writes new keys for many times their time to live.
  int64_t LargestSizeUnderLoad(const IntTable& table) {
    int64_t largest = 0;
    constexpr int kLives = test::Steps(8, /*fewer=*/4);
    for (int64_t second = 0; second < kLives * kSecondsToLive; ++second) {
      Ints keys = Range(second * kKeysPerSecond, (second + 1) * kKeysPerSecond);
      for (int64_t& key : keys) key = key * 2654435761 % (int64_t{1} << 32);
      ++seconds_;
      EXPECT_OK(table.Insert(keys, keys));
      largest = std::max(largest, Must(table.Size()));
    }
    return largest;
  }
};

TEST_F(ExpiryPacing, TheSizeLevelsOffWithAndWithoutABudget) {
  for (const uint64_t budget : {0, 512 << 10}) {
    Reopen({.durability = Durability::kProcessCrash, .memory_budget = budget});
    const int64_t largest =
        LargestSizeUnderLoad(Expiring(std::to_string(budget)));
    EXPECT_GE(largest, kIdealRows);
    EXPECT_LE(largest, 2 * kIdealRows) << "with a budget of " << budget;
  }
}

// The store asks its clock between the steps of a sweep, so writing from there
// comes after the scan has begun and before the removals.
TEST(Sweep, SparesRowsThatAreWrittenOrRemovedAfterItsScan) {
  const test::TempDir root;
  std::atomic<int64_t> seconds = 0;
  std::atomic<int> writes_left = 0;
  std::optional<IntTable> table;
  std::vector<std::future<absl::Status>> writes;
  const auto clock = [&] {
    std::array<char, 16> thread{};
    pthread_getname_np(pthread_self(), thread.data(), thread.size());
    if (thread.data() == std::string("stow-sweeper") && seconds > 0 &&
        writes_left > 0) {
      const int64_t key = --writes_left;
      writes.push_back(std::async(std::launch::async, [&table, key] {
        pthread_setname_np(pthread_self(), "writer");
        absl::Status status = table->Put(key, -key);
        status.Update(table->Erase(key + 50));
        return status;
      }));
      // It cannot finish while the sweep has the table.
      writes.back().wait_for(std::chrono::milliseconds(200));
    }
    return absl::FromUnixSeconds(seconds);
  };
  const Store store = Must(Store::Open(root / "store", {.clock = clock}));
  table = Must(store.OpenTable<int64_t, int64_t>(
      {.shared_name = "t", .time_to_live = absl::Seconds(10)}));
  ASSERT_OK(table->Insert(Range(0, 100), Range(0, 100)));
  ASSERT_OK(store.Compact());
  writes_left = 6;
  seconds = 20;
  ASSERT_TRUE(Eventually([&] { return writes_left == 0; }));
  ASSERT_OK(store.Compact());
  for (auto& write : writes) EXPECT_OK(write.get());
  EXPECT_TRUE(
      Holds(*table, {{0, 0}, {1, -1}, {2, -2}, {3, -3}, {4, -4}, {5, -5}}));
  EXPECT_OK(store.Close());
}

TEST_F(ExpiryPacing, StatsShowTheLagOfATableThatCannotBeSwept) {
  Reopen({.durability = Durability::kProcessCrash});
  const IntTable stuck = Expiring("stuck");
  ASSERT_OK(stuck.Put(1, 1));
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(Must(stuck.Stats()).expiry_lag, absl::ZeroDuration());

  std::promise<void> holding;
  std::promise<void> release;
  std::thread transaction([&] {
    EXPECT_OK(stuck.Update([&](Transaction&) {
      holding.set_value();
      release.get_future().wait();
      return absl::OkStatus();
    }));
  });
  holding.get_future().wait();
  seconds_ = kSecondsToLive + 30;
  EXPECT_EQ(Must(stuck.Stats()).expiry_lag, absl::Seconds(30));
  EXPECT_NE(ToPrometheusText(Must(store_.Stats()))
                .find(R"(table_expiry_lag_seconds{container="localhost",)"
                      R"(table="stuck"} 30)"),
            std::string::npos);
  // The other tables are not held up by it.
  EXPECT_LE(LargestSizeUnderLoad(Expiring("free")), 2 * kIdealRows);
  release.set_value();
  transaction.join();
  EXPECT_TRUE(Eventually([&] { return Must(stuck.Size()) == 0; }));
  EXPECT_EQ(Must(stuck.Stats()).expiry_lag, absl::ZeroDuration());
}

}  // namespace
}  // namespace stowtable
