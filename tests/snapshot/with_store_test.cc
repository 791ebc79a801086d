// Snapshots and deltas of a real store.

#include <atomic>
#include <map>
#include <optional>
#include <random>
#include <thread>

#include "snapshot/views.h"
#include "stowtable/store.h"

namespace stowtable::test {
namespace {

using Content = std::map<std::string, std::map<int64_t, int64_t>>;
constexpr int64_t kKeyRange = 300;

// Read by scanning, and checked against lookups.
Content ContentIn(const View& view) {
  Content content;
  for (const TableInfo& info : view.ListTables()) {
    const auto table = NumbersIn(view, info.options.shared_name);
    auto& scanned = content[info.options.shared_name];
    auto rows = table.Rows();
    for (auto [key, value] : rows) scanned[key[0]] = value[0];
    EXPECT_OK(rows.status());
    std::vector<int64_t> keys;
    std::vector<int64_t> expected;
    for (int64_t key = 0; key < kKeyRange; ++key) {
      keys.push_back(key);
      expected.push_back(scanned.contains(key) ? scanned[key] : -1);
    }
    std::vector<int64_t> found(keys.size());
    EXPECT_OK(table.Find(keys, -1, found));
    EXPECT_EQ(found, expected);
  }
  return content;
}

class WithStore : public testing::Test {
 protected:
  void Reopen() {
    if (store_) {
      ASSERT_OK(store_->Close());
    }
    store_ = Must(Store::Open(dir_ / "store", options_));
  }
  Table<int64_t, int64_t> Open(const std::string& name) {
    return Must(store_->OpenTable<int64_t, int64_t>(
        {.shared_name = name,
         .time_to_live = name == "expiring" ? absl::Seconds(10)
                                            : absl::InfiniteDuration()}));
  }

  // One random thing that can happen to a store between two snapshots.
  void Step(std::mt19937_64& random, const std::vector<std::string>& history) {
    const std::string name = std::array{"a", "b", "expiring"}[random() % 3];
    std::vector<int64_t> keys(1 + random() % 30);
    for (int64_t& key : keys) key = static_cast<int64_t>(random() % kKeyRange);
    const std::vector values(keys.size(), seconds_++);
    const uint64_t roll = random() % 40;
    if (roll < 22) {
      ASSERT_OK(Open(name).Insert(keys, values));
    } else if (roll < 30) {
      ASSERT_OK(Open(name).Remove(keys));
    } else if (roll < 34) {
      ASSERT_OK(store_->Compact());  // folds, and sweeps what has expired
    } else if (roll < 36) {
      Reopen();
    } else if (roll == 36) {
      ASSERT_OK(Open(name).Replace(keys, values));
    } else if (roll == 37) {
      ASSERT_OK(store_->DropTable(Open(name).options().name()));
    } else if (roll == 38) {
      ASSERT_OK(store_->Restore(history[random() % history.size()]));
    } else {
      // The same journal numbers come round again, for other rows.
      ASSERT_OK(store_->Close());
      fs::remove_all(dir_ / "store");
      fs::copy(dir_ / "old copy", dir_ / "store", fs::copy_options::recursive);
      Reopen();
    }
  }

  const TempDir dir_;
  std::atomic<int64_t> seconds_ = 1'800'000'000;
  StoreOptions options_ = {
      .durability = Durability::kProcessCrash,
      .clock = [this] { return absl::FromUnixSeconds(seconds_); }};
  std::optional<Store> store_;
};

TEST_F(WithStore, BasePlusDeltasEqualsAFullSnapshot) {
  std::mt19937_64 random(Seed());
  Reopen();
  for (const char* name : {"a", "b", "expiring"}) {
    ASSERT_OK(Open(name).Put(1, 1));
  }
  std::vector history = {Must(store_->WriteSnapshot(dir_ / "0")).path};
  ASSERT_OK(store_->Close());
  fs::copy(dir_ / "store", dir_ / "old copy", fs::copy_options::recursive);
  Reopen();

  int as_changes = 0;
  for (int round = 1; round <= 50; ++round) {
    SCOPED_TRACE(round);
    for (size_t steps = random() % 9; steps > 0; --steps) {
      ASSERT_NO_FATAL_FAILURE(Step(random, history));
    }
    // Both from one view, since the sweep runs when it likes.
    const View view = Must(store_->GetView());
    const std::string base =
        random() % 5 == 0 ? history[random() % history.size()] : history.back();
    history.push_back(dir_ / std::to_string(round));
    ASSERT_OK(view.WriteSnapshot(history.back(), {.base = base}));
    ASSERT_OK(view.WriteSnapshot(dir_ / "full"));

    const View chain = Must(View::Open(history.back()));
    ASSERT_OK(chain.Verify());
    ASSERT_EQ(ContentIn(chain), ContentIn(Must(View::Open(dir_ / "full"))));
    ASSERT_EQ(ContentIn(chain), ContentIn(view));
    for (const auto& part : internal::ContentOf(chain)->chain->last().parts) {
      as_changes += part->summary().base && part->summary().entries > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(as_changes, 10) << "the deltas were mostly whole tables";
}

TEST_F(WithStore, AStoreRestoredFromAChainDiffsEqualToIt) {
  Reopen();
  ASSERT_OK(Open("a").Insert({1, 2, 3}, {1, 2, 3}));
  ASSERT_OK(store_->WriteSnapshot(dir_ / "0"));
  ASSERT_OK(Open("a").Erase(2));
  ASSERT_OK(store_->WriteSnapshot(dir_ / "1", {.base = dir_ / "0"}));
  ASSERT_OK(Store::RestoreNew(dir_ / "1", dir_ / "copy"));
  const View copy = Must(View::Open(dir_ / "copy"));
  EXPECT_OK(copy.Verify());
  EXPECT_TRUE(copy.Snapshots().empty());
  EXPECT_FALSE(Must(copy.Refresh()));
  EXPECT_EQ(ContentIn(copy), (Content{{"a", {{1, 1}, {3, 3}}}}));
  EXPECT_EQ(Must(Diff(copy, Must(View::Open(dir_ / "1")))).at(0).kind,
            TableDiff::Kind::kSame);
  EXPECT_EQ(Must(Diff(copy, Must(View::Open(dir_ / "0")))).at(0).only_right, 1);
}

TEST_F(WithStore, AReplicaFollowsAutomaticSnapshotsAcrossReopening) {
  options_.snapshots = {.interval = absl::Minutes(1), .deltas_per_chain = 2};
  std::optional<View> replica;
  const auto replica_version = [&]() -> int64_t {
    if (!replica) {
      absl::StatusOr<View> opened = View::Open(dir_ / "store/snapshots");
      if (!opened.ok()) return -1;
      replica = *opened;
    }
    EXPECT_OK(replica->Refresh());
    return VersionIn(NumbersIn(*replica));
  };
  for (const int64_t version : {0, 1, 2, 3}) {
    Reopen();
    ASSERT_OK(Open("t").Put(0, version));
    seconds_ += 60;
    for (int waits = 0; replica_version() != version; ++waits) {
      ASSERT_LT(waits, 6000) << Must(store_->Stats()).background_error;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_EQ(std::ssize(replica->Snapshots()), version % 3 + 1);
  }
}

}  // namespace
}  // namespace stowtable::test
