#include <filesystem>
#include <random>

#include "snapshot/heartbeat.h"
#include "view/ledger.h"

namespace stowtable {
namespace {

namespace fs = std::filesystem;

class Follower : public testing::Test {
 protected:
  Store Open() const {
    return Must(Store::Open(path_, {.durability = Durability::kProcessCrash,
                                    .max_journal_bytes = 16 * kTinyJournal,
                                    .feed_interval = absl::Milliseconds(5)}));
  }
  static IntTable TableOf(const View& view, const std::string& name = "a") {
    return Must(view.GetTable<int64_t, int64_t>({"", name}));
  }
  static bool Reaches(const IntTable& table, int64_t step) {
    return Eventually([&] { return Ledger::StepOf(table) == step; });
  }

  const test::TempDir dir_;
  const std::string path_ = dir_ / "store";
  const std::string feed_ = path_ + "/feed";
};

TEST_F(Follower, EachLookupIsOneInstantAndNoneGoesBack) {
  const Store store = Open();
  Ledger ledger(store);
  const View view = Must(View::Follow(path_));
  const IntTable a = TableOf(view);
  const IntTable b = TableOf(view, "b");
  // What any thread has seen, of either table, binds all of them.
  std::atomic<int64_t> seen = 0;
  std::atomic<int> moves = 0;
  const auto read = [&](const IntTable& table, int64_t sign) {
    int64_t before = seen;
    const int64_t step = Ledger::StepOf(table, sign);
    EXPECT_GE(step, before);
    if (step > before && seen.compare_exchange_strong(before, step)) ++moves;
    std::this_thread::yield();
  };
  {
    const Repeating writer([&] {
      EXPECT_OK(ledger.Write());
      absl::SleepFor(absl::Microseconds(200));
    });
    const Repeating first([&] { read(a, 1); });
    const Repeating second([&] { read(b, -1); });
    // A new one, too, starts no earlier, while files are merged under it.
    EXPECT_TRUE(Eventually([&] {
      const int64_t before = seen;
      EXPECT_GE(Ledger::StepOf(TableOf(Must(View::Follow(path_)))), before);
      return moves >= test::Steps(60);
    }));
  }
  EXPECT_TRUE(Reaches(a, ledger.step()));
  EXPECT_TRUE(Holds(a, Ledger::After(ledger.step())));
  EXPECT_OK(Must(store.Stats()).background_error);
}

TEST_F(Follower, GoesOnThroughARestartARestoreAndANewStore) {
  Store store = Open();
  const auto write = [&store](int steps) {
    Ledger ledger(store);
    for (int i = 0; i < steps; ++i) ASSERT_OK(ledger.Write());
  };
  write(3);
  ASSERT_OK(store.WriteSnapshot(dir_ / "three.stow"));
  const IntTable table = TableOf(Must(View::Follow(path_)));
  // Close publishes what is left.
  write(2);
  ASSERT_OK(store.Close());
  EXPECT_TRUE(Reaches(table, 5));

  store = Open();
  write(100);
  EXPECT_TRUE(Reaches(table, 105));
  ASSERT_OK(store.Restore(dir_ / "three.stow"));
  EXPECT_TRUE(Reaches(table, 3));

  ASSERT_OK(store.Close());
  fs::remove_all(path_);
  absl::SleepFor(absl::Milliseconds(60));
  EXPECT_EQ(Ledger::StepOf(table), 3);
  store = Open();
  write(1);
  EXPECT_TRUE(Reaches(table, 1));
}

TEST_F(Follower, TakesFilesThatArriveLateInPartAndOutOfOrder) {
  const std::string all = dir_ / "all";
  const std::string replica = dir_ / "replica";
  fs::create_directory(all);
  fs::create_directory(replica);
  constexpr int kSteps = 40;
  {
    const Store store = Open();
    Ledger ledger(store);
    for (int step = 0; step <= kSteps; ++step) {
      if (step > 0) {
        ASSERT_OK(ledger.Write());
      }
      const View view = Must(View::Follow(path_));
      TableOf(view, "b");
      ASSERT_TRUE(Eventually([&] {
        return view.Refresh().ok() && Ledger::StepOf(TableOf(view)) == step;
      }));
      // Again if a merge takes one of them first.
      ASSERT_TRUE(Eventually([&] {
        bool has_all = true;
        for (const SnapshotInfo& file : Must(View::Open(feed_)).Snapshots()) {
          std::error_code error;
          fs::copy(file.path, step == 0 ? replica : all,
                   fs::copy_options::skip_existing, error);
          has_all = has_all && !error;
        }
        return has_all;
      }));
    }
  }
  std::vector<fs::path> files(fs::directory_iterator(all), {});
  std::ranges::sort(files);
  std::ranges::shuffle(files, std::mt19937_64(test::Seed()));

  const View view = Must(View::Follow(replica));
  const IntTable table = TableOf(view);
  int64_t step = 0;
  for (const fs::path& file : files) {
    const fs::path copy = replica / file.filename();
    if (fs::exists(copy)) continue;
    const std::string bytes = test::ReadFile(file);
    for (const size_t size : {bytes.size() / 2, bytes.size()}) {
      test::WriteFile(copy, bytes.substr(0, size));
      ASSERT_OK(view.Refresh());
      const int64_t before = std::exchange(step, Ledger::StepOf(table));
      ASSERT_GE(step, before);
    }
  }
  EXPECT_EQ(step, kSteps);
  // Though no file was deleted, it uses the merged ones.
  EXPECT_LT(Must(View::Follow(replica)).Snapshots().size(), kSteps / 2);
}

TEST_F(Follower, ItsAgeGrowsOnlyOnceNobodyVouchesForItsRows) {
  constexpr absl::Duration kHour = absl::Hours(1);
  std::atomic<bool> is_past = true;
  const Store store = Must(
      Store::Open(path_, {.clock =
                              [&] {
                                return absl::Now() -
                                       (is_past ? kHour : absl::ZeroDuration());
                              },
                          .feed_interval = absl::Milliseconds(5)}));
  const View view = Must(View::Follow(path_));
  EXPECT_GE(view.Age(), kHour);
  is_past = false;
  EXPECT_TRUE(Eventually([&] { return view.Age() < kHour / 2; }));
  EXPECT_LT(Must(store.Stats()).feed_lag, kHour / 2);
  ASSERT_OK(store.Close());
  // No change has been published, and a heartbeat of other rows counts for
  // nothing.
  ASSERT_OK(snapshot::WriteHeartbeat(feed_, std::string(32, '0'), absl::Now()));
  EXPECT_GE(view.Age(), kHour);
}

TEST_F(Follower, SeesATableAsSoonAsItsWriterHasMadeIt) {
  const Store store =
      Must(Store::Open(path_, {.feed_interval = absl::Milliseconds(100)}));
  const View view = Must(View::Follow(path_));
  Ledger ledger(store);
  ASSERT_OK(ledger.Write());
  const IntTable table = TableOf(view);
  EXPECT_ERROR(view.GetTable({"", "c"}), kNotFound, "has no table \"c\"");
  EXPECT_ERROR(table.Put(1, 1), kFailedPrecondition, "read-only");

  ASSERT_OK(store.RenameTable({"", "a"}, {"", "c"}));
  EXPECT_EQ(Ledger::StepOf(TableOf(view, "c")), 1);
  EXPECT_ERROR(table.Size(), kNotFound, "has no table \"a\"");
}

TEST_F(Follower, FollowsAnyFolderOfSnapshots) {
  const Store store = Must(Store::Open(path_));
  Ledger ledger(store);
  ASSERT_OK(store.WriteBackup(dir_ / "backups"));
  const IntTable table = TableOf(Must(View::Follow(dir_ / "backups")));
  ASSERT_OK(ledger.Write());
  ASSERT_OK(store.WriteBackup(dir_ / "backups"));
  EXPECT_TRUE(Reaches(table, 1));
}

TEST_F(Follower, WithNothingToFollowTheErrorSaysHowToGetAFeed) {
  const Store store = Must(Store::Open(path_));
  EXPECT_ERROR(View::Follow(path_), kFailedPrecondition, "feed_interval");
  fs::create_directory(dir_ / "empty");
  EXPECT_ERROR(View::Follow(dir_ / "empty"), kNotFound, "feed_interval");
  EXPECT_ERROR(View::Follow(dir_ / "absent"), kNotFound, "absent");
  ASSERT_OK(store.WriteSnapshot(dir_ / "one.stow"));
  EXPECT_ERROR(View::Follow(dir_ / "one.stow"), kInvalidArgument, "its folder");
  EXPECT_ERROR(View::Follow(""), kInvalidArgument, "not a path");
}

}  // namespace
}  // namespace stowtable
