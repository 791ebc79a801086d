// The writer's side of a feed. tests/view has the follower's.

#include <filesystem>
#include <fstream>
#include <random>

#include "snapshot/format.h"
#include "support/pause.h"
#include "support/surroundings.h"
#include "view/ledger.h"

namespace stowtable {
namespace {

namespace fs = std::filesystem;

class Feeding : public StoreTest {
 protected:
  void OpenWithFeed(StoreOptions options = {}) {
    options.durability = Durability::kProcessCrash;
    options.feed_interval = absl::Milliseconds(2);
    Reopen(options);
  }
  // The feed's files, finished ones only.
  std::map<std::string, uint64_t> Files() const {
    std::map<std::string, uint64_t> sizes;
    for (const auto& entry : fs::directory_iterator(feed_)) {
      std::error_code gone;
      const uint64_t size = entry.file_size(gone);
      if (!gone && entry.path().extension() == ".stow")
        sizes[entry.path()] = size;
    }
    return sizes;
  }
  // Waits until the feed's table "t" has this value for key 0.
  bool Shows(int64_t value) const {
    return Eventually([&] {
      const auto view = View::Open(feed_);
      if (!view.ok()) return false;
      const auto table = view->GetTable<int64_t, int64_t>({"", "t"});
      return table.ok() && table->Get(0).value_or(std::nullopt) == value;
    });
  }
  // Writes key 0, and waits until the feed has written one more file.
  void Step(int64_t value) {
    const uint64_t before = Must(store_.Stats()).feed_bytes_written;
    ASSERT_OK(OpenInts().Put(0, value));
    ASSERT_TRUE(Eventually(
        [&] { return Must(store_.Stats()).feed_bytes_written > before; }));
  }
  IntMap Fed() const {
    return Content(
        Must(Must(View::Open(feed_)).GetTable<int64_t, int64_t>({"", "t"})));
  }

  std::string feed_ = path_ + "/feed";
};

TEST_F(Feeding, TheChainStaysShortAndTheFolderAndTheWritesSmall) {
  constexpr int64_t kRows = 40'000;
  constexpr int64_t kRowsPerStep = 200;
  ASSERT_OK(OpenInts().Replace(Range(0, kRows), Ints(kRows, 0)));
  OpenWithFeed();
  ASSERT_TRUE(Shows(0));
  const uint64_t full = Files().begin()->second;
  const IntTable table = OpenInts();
  std::mt19937_64 random(test::Seed());
  const int steps = test::Steps(300);
  for (int step = 1; step <= steps; ++step) {
    Ints keys(kRowsPerStep);
    for (size_t i = 1; i < keys.size(); ++i)
      keys[i] = static_cast<int64_t>(random() % kRows);
    ASSERT_OK(table.Insert(keys, Ints(keys.size(), step)));
    ASSERT_TRUE(Shows(step));
    // Merges come to rest, however slow the machine.
    ASSERT_TRUE(Eventually([&] {
      const auto files = Files();
      uint64_t bytes = 0;
      for (const auto& [path, size] : files) bytes += size;
      return files.size() <= 12 && bytes < full * 3 / 2;
    }));
  }
  EXPECT_EQ(Fed(), Content(table));
  EXPECT_OK(Must(View::Open(feed_)).Verify());
  EXPECT_LT(Must(store_.Stats()).feed_bytes_written - full,
            10 * steps * kRowsPerStep * (full / kRows));
}

TEST_F(Feeding, DeltasGoOnAndAreMergedWhileAMergeIsStuck) {
  OpenWithFeed();
  test::Pause merge(Spot::kFeedWillMerge);
  for (int step = 1; step <= 60; ++step) {
    ASSERT_OK(OpenInts().Put(0, step));
    ASSERT_TRUE(Shows(step));
  }
  ASSERT_TRUE(merge.WaitFor(2));
  EXPECT_TRUE(Eventually([&] { return Files().size() < 20; }));
  merge.Resume();
  ASSERT_OK(store_.Close());
  EXPECT_EQ(Fed(), (IntMap{{0, 60}}));
}

TEST_F(Feeding, DeltasGoOnAndAreMergedWhileTheFirstFileIsStuck) {
  ASSERT_OK(OpenInts().Insert(Range(0, 100), Range(0, 100)));
  test::Pause first(Spot::kFeedWillWrite);
  OpenWithFeed();
  ASSERT_TRUE(first.WaitFor());
  for (int step = 1; step <= 60; ++step) Step(step);
  EXPECT_TRUE(Eventually([&] { return Files().size() < 20; }));
  EXPECT_ERROR(View::Open(feed_), kNotFound, "not beside it");
  first.Resume();
  ASSERT_TRUE(Shows(60));
  EXPECT_EQ(Fed(), Content(OpenInts()));
  ASSERT_OK(store_.Close());
}

TEST_F(Feeding, AnIdleStoreAndAReopenedOneWriteNoFile) {
  ASSERT_OK(OpenInts().Put(0, 1));
  OpenWithFeed();
  ASSERT_TRUE(Shows(1));
  const auto files = Files();
  OpenWithFeed();
  seconds_ += 100;
  EXPECT_TRUE(Eventually(
      [&] { return Must(store_.Stats()).feed_lag == absl::ZeroDuration(); }));
  EXPECT_EQ(Files(), files);

  // What was written without the feed goes in as a delta.
  Reopen();
  ASSERT_OK(OpenInts().Put(0, 2));
  OpenWithFeed();
  ASSERT_TRUE(Shows(2));
  EXPECT_EQ(Must(View::Open(feed_)).Snapshots().front().path,
            files.begin()->first);
}

TEST_F(Feeding, AStoreThatIsOnlyEverOpenForAMomentStillMerges) {
  for (int step = 1; step <= 60; ++step) {
    Reopen({.feed_interval = absl::Hours(1)});
    ASSERT_OK(OpenInts().Put(0, step));
  }
  ASSERT_OK(store_.Close());
  EXPECT_EQ(Fed(), (IntMap{{0, 60}}));
  EXPECT_LE(Files().size(), 52);
}

TEST_F(Feeding, RemovedRowsLeaveTheFolder) {
  ASSERT_OK(OpenInts("large").Replace(Range(0, 50'000), Range(0, 50'000)));
  ASSERT_OK(OpenInts().Put(0, 1));
  OpenWithFeed();
  ASSERT_TRUE(Shows(1));
  ASSERT_OK(store_.DropTable({"", "large"}));
  EXPECT_TRUE(Eventually([&] {
    const auto files = Files();
    return files.size() == 1 && files.begin()->second < 4096;
  }));
}

TEST_F(Feeding, ItStartsAgainWhenItsFilesAreDeletedOrDamaged) {
  ASSERT_OK(OpenInts().Insert(Range(0, 1000), Range(0, 1000)));
  OpenWithFeed();
  ASSERT_TRUE(Shows(0));
  std::error_code racing;
  fs::remove_all(feed_, racing);
  ASSERT_TRUE(Shows(0));
  ASSERT_OK(store_.Close());

  const std::string damaged = Files().begin()->first;
  std::string bytes = test::ReadFile(damaged);
  bytes[1000] ^= 1;
  test::WriteFile(damaged, bytes);
  OpenWithFeed();
  EXPECT_TRUE(Eventually([&] { return !fs::exists(damaged); }));
  EXPECT_EQ(Fed(), Content(OpenInts()));
}

TEST_F(Feeding, AFullDiskShowsInStatsAndPasses) {
  const test::Mount disk("tmpfs", "size=1m");
  SKIP_UNLESS_MOUNTED(disk);
  feed_ = disk / "feed";
  ASSERT_OK(OpenInts().Put(0, 1));
  OpenWithFeed({.feed_folder = feed_});
  ASSERT_TRUE(Shows(1));
  std::ofstream(disk / "filler") << std::string(2 << 20, 'x');
  ASSERT_OK(OpenInts().Insert(Range(0, 1000), Ints(1000, 2)));
  EXPECT_TRUE(Eventually([&] {
    return absl::IsResourceExhausted(Must(store_.Stats()).background_error);
  }));
  EXPECT_TRUE(Shows(1));
  fs::remove(disk / "filler");
  ASSERT_TRUE(Shows(2));
  EXPECT_TRUE(
      Eventually([&] { return Must(store_.Stats()).background_error.ok(); }));
  ASSERT_OK(store_.Close());
}

TEST_F(Feeding, WithoutRoomForAFullFileTheDeltasAreStillMerged) {
  // The table takes 1.15 MB.
  const test::Mount disk("tmpfs", "size=2600k");
  SKIP_UNLESS_MOUNTED(disk);
  feed_ = disk / "feed";
  ASSERT_OK(OpenInts().Replace(Range(0, 50'000), Ints(50'000, 0)));
  OpenWithFeed({.feed_folder = feed_});
  ASSERT_TRUE(Shows(0));
  ASSERT_OK(OpenInts().Insert(Range(0, 20'000), Ints(20'000, 1)));
  for (int step = 2; step < 60; ++step) {
    ASSERT_OK(OpenInts().Put(0, step));
    ASSERT_TRUE(Shows(step));
  }
  EXPECT_TRUE(Eventually([&] { return Files().size() < 16; }));
  EXPECT_ERROR(Must(store_.Stats()).background_error, kResourceExhausted,
               "a large file");

  ASSERT_OK(store_.Close());
}

TEST_F(Feeding, AFirstFileThatFailsTakesItsDeltasWithIt) {
  const test::Mount disk("tmpfs", "size=256k");
  SKIP_UNLESS_MOUNTED(disk);
  feed_ = disk / "feed";
  ASSERT_OK(OpenInts().Replace(Range(0, 50'000), Ints(50'000, 0)));
  test::Pause first(Spot::kFeedWillWrite);
  OpenWithFeed({.feed_folder = feed_});
  ASSERT_TRUE(first.WaitFor());
  Step(1);
  first.Resume();
  EXPECT_TRUE(Eventually([&] {
    return Files().empty() && !Must(store_.Stats()).background_error.ok();
  }));
  ASSERT_OK(store_.Close());
}

TEST_F(Feeding, ItHasItsOwnTablesAndFolderAndBackupsTheirs) {
  feed_ = dir_ / "elsewhere";
  OpenWithFeed({.snapshots = {.changed_bytes = 1},
                .feed_folder = feed_,
                .feed_tables = {{"", "t"}, {"", "not yet"}}});
  ASSERT_OK(OpenInts("state").Put(0, 1));
  ASSERT_OK(OpenInts().Put(0, 1));
  ASSERT_TRUE(Shows(1));
  const View view = Must(View::Follow(path_));
  EXPECT_EQ(view.ListTables().size(), 1);
  EXPECT_EQ(view.Snapshots().back().whole_store, false);
  EXPECT_TRUE(Eventually([&] {
    const auto backup = View::Open(path_ + "/snapshots");
    return backup.ok() && backup->ListTables().size() == 2;
  }));

  // A changed definition is a change.
  ASSERT_OK(store_.AlterTable({"", "t"}, {.attributes = {{"a", "b"}}}));
  EXPECT_TRUE(Eventually(
      [&] { return !view.ListTables()[0].options.attributes.empty(); }));
}

TEST_F(Feeding, OptionsThatCannotWorkAreRefused) {
  OpenWithFeed();
  const auto open = [&](const StoreOptions& options) {
    return Store::Open(dir_ / "other", options);
  };
  const auto in = [&](const std::string& folder) {
    return open({.feed_interval = absl::Seconds(1), .feed_folder = folder});
  };
  EXPECT_ERROR(open({.feed_interval = absl::ZeroDuration()}), kInvalidArgument,
               "positive");
  EXPECT_ERROR(open({.feed_tables = {{"", "t"}}}), kInvalidArgument,
               "need a feed_interval");
  EXPECT_ERROR(in(dir_ / "other/snapshots/"), kInvalidArgument, "of its own");
  EXPECT_ERROR(in(dir_ / "other/db"), kInvalidArgument, "of its own");
  EXPECT_ERROR(in(path_), kInvalidArgument, "of its own");
  EXPECT_ERROR(in(dir_ / "no/parent"), kNotFound, "the feed");
  EXPECT_ERROR(in(feed_), kUnavailable, "a feed is writing");
  // Nothing has sent the other store's followers to this one's feed.
  EXPECT_ERROR(View::Follow(dir_ / "other"), kFailedPrecondition, "no feed");
  EXPECT_ERROR(store_.WriteBackup(feed_), kUnavailable, "a feed");
}

TEST(FeedName, OnlyOursParseAndTheMostMergedSortsLast) {
  EXPECT_EQ(snapshot::ParseFeedName(snapshot::FeedName(17, 64)), 64);
  EXPECT_LT(snapshot::FeedName(17, 9), snapshot::FeedName(17, 10));
  for (const char* name : {"feed-", "feed-17-64.stow", "feed.stow", ""})
    EXPECT_EQ(snapshot::ParseFeedName(name), std::nullopt) << name;
}

}  // namespace
}  // namespace stowtable
