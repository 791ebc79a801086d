#include "engine/auto_snapshots.h"

#include <optional>

#include "snapshot/views.h"

namespace stowtable::test {
namespace {

class Automatic : public testing::Test {
 protected:
  void Open() {
    bytes_ = 0;
    snapshots_.emplace(options_, [this] { return now_; });
  }
  void Change() {
    tables_.at(0).Put(0, ++changes_);
    tables_[0].mutable_state().written_micros = absl::ToUnixMicros(now_);
    bytes_ += 10;
  }
  absl::Status Tick(absl::Duration later = {}, const Progress& progress = {}) {
    now_ += later;
    const auto get_view = [this] {
      ++views_;
      return internal::MakeView({SourcesOf(tables_), now_});
    };
    return snapshots_->Tick(bytes_, get_view, progress);
  }
  // Each of `count` hours brings a change.
  void Run(int count) {
    for (int i = 0; i < count; ++i) {
      Change();
      ASSERT_OK(Tick(absl::Hours(1)));
      ASSERT_OK(Holds(options_.folder, tables_));
    }
  }
  // Ticks, with no time passing, until the store is next looked at.
  int TicksToNextAttempt() {
    int ticks = 0;
    for (const int before = views_; views_ == before; ++ticks) {
      Tick().IgnoreError();
    }
    return ticks;
  }

  std::vector<std::string> Paths() const {
    std::vector<std::string> paths;
    if (!fs::exists(options_.folder)) return paths;
    for (const std::string& name : Must(ListDirectory(options_.folder))) {
      paths.push_back(options_.folder + "/" + name);
    }
    return paths;
  }
  // F for each full snapshot and d for each delta, oldest first.
  std::string Kinds() const {
    std::string kinds;
    for (const std::string& path : Paths()) {
      kinds += Must(snapshot::OpenSnapshotFile(path)).parent ? 'd' : 'F';
    }
    return kinds;
  }

  const TempDir dir_;
  AutoSnapshotOptions options_ = {.interval = absl::Hours(1),
                                  .folder = dir_ / "snapshots",
                                  .deltas_per_chain = 2};
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  std::vector<FakeTable> tables_ = {FakeTable::Numbers("t", 10)};
  std::optional<internal::AutoSnapshots> snapshots_;
  uint64_t bytes_ = 0;
  int64_t changes_ = 0;
  int views_ = 0;
};

TEST_F(Automatic, OffByDefault) {
  options_ = {.folder = options_.folder};
  Open();
  Change();
  ASSERT_OK(Tick(absl::Hours(1000)));
  EXPECT_EQ(views_, 0);
  EXPECT_FALSE(fs::exists(options_.folder));
}

TEST_F(Automatic, ByInterval) {
  Open();
  Change();
  ASSERT_OK(Tick());
  views_ = 0;
  ASSERT_OK(Tick(absl::Minutes(59)));
  EXPECT_EQ(views_, 0);
  EXPECT_EQ(snapshots_->last_snapshot_time(), absl::InfinitePast());
  ASSERT_OK(Tick(absl::Minutes(1)));
  EXPECT_EQ(Paths(),
            std::vector{options_.folder +
                        "/auto-0000000001-20270115T090000Z-full.stow"});
  EXPECT_EQ(snapshots_->last_snapshot_time(), now_);
  Change();
  ASSERT_OK(Tick(absl::Minutes(59)));
  EXPECT_EQ(Kinds(), "F");
  ASSERT_OK(Tick(absl::Minutes(1)));
  EXPECT_EQ(Kinds(), "Fd");
}

TEST_F(Automatic, ByBytesWithTheClockStill) {
  options_.interval = absl::InfiniteDuration();
  options_.changed_bytes = 20;
  Open();
  for (const char* kinds : {"", "F", "F", "Fd", "Fd", "Fdd", "Fdd", "FddF"}) {
    Change();
    ASSERT_OK(Tick());
    EXPECT_EQ(Kinds(), kinds);
  }
  EXPECT_OK(Holds(options_.folder, tables_));
}

TEST_F(Automatic, NothingIsWrittenUntilSomethingChanges) {
  const std::vector tables = std::exchange(tables_, {});
  Open();
  ASSERT_OK(Tick(absl::Hours(1)));
  EXPECT_EQ(Kinds(), "");
  tables_ = tables;
  Run(1);
  ASSERT_OK(Tick(absl::Hours(1)));
  Open();
  ASSERT_OK(Tick(absl::Hours(1)));
  EXPECT_EQ(Kinds(), "F");
  tables_.clear();
  ASSERT_OK(Tick(absl::Hours(1)));
  EXPECT_EQ(Kinds(), "Fd") << "a drop is a change";
}

TEST_F(Automatic, ReopeningContinuesTheChainAndItsInterval) {
  Open();
  Run(1);
  const absl::Time first = now_;
  Change();
  now_ += absl::Minutes(50);
  Open();
  EXPECT_EQ(snapshots_->last_snapshot_time(), first);
  ASSERT_OK(Tick());
  EXPECT_EQ(Kinds(), "F");
  ASSERT_OK(Tick(absl::Minutes(10)));
  EXPECT_EQ(Kinds(), "Fd");
  EXPECT_OK(Holds(options_.folder, tables_));
}

TEST_F(Automatic, RowsFromAnEarlierRunGetTheirFirstSnapshotAtOnce) {
  Change();
  now_ += absl::Seconds(1);
  Open();
  ASSERT_OK(Tick());
  EXPECT_EQ(Kinds(), "F");
}

TEST_F(Automatic, KeepsTheChainsAskedFor) {
  Open();
  Run(6);
  EXPECT_EQ(Kinds(), "FddFdd");
  Run(1);
  EXPECT_EQ(Kinds(), "FddF");
  options_.deltas_per_chain = 0;
  options_.chains_kept = 1;
  Open();
  Run(2);
  EXPECT_EQ(Kinds(), "F");
}

TEST_F(Automatic, DeletesOnlyItsOwnFilesAndAbandonedOnes) {
  fs::create_directory(options_.folder);
  const std::vector<std::string> others = {
      "auto-0000000001-20200101T000000Z-full.stow.bak",
      "auto-0000000001-mine-full.stow", "auto-1.stow", "monday.stow"};
  for (const std::string& name : others) {
    WriteVersion(options_.folder + "/" + name, 1);
  }
  const PendingFile in_use = Must(PendingFile::Create(options_.folder + "/x"));
  Open();
  WriteFile(options_.folder + "/.stowtable-pending-dead", "half");
  Run(7);
  EXPECT_EQ(Paths().size(), others.size() + 1 + 4);
  EXPECT_TRUE(fs::exists(in_use.temporary_path()));
  for (const std::string& name : others) {
    EXPECT_OK(Verifies(options_.folder + "/" + name));
  }
}

TEST_F(Automatic, AnOldChainStaysUntilEnoughNewerOnesVerify) {
  Open();
  Run(6);
  DamageRows(Paths().at(4));
  Change();
  EXPECT_ERROR(Tick(absl::Hours(1)), kDataLoss, Paths().at(4));
  EXPECT_EQ(Kinds(), "FddFddF");
  Change();
  now_ += absl::Hours(1);
  TicksToNextAttempt();
  Run(2);
  EXPECT_EQ(Kinds(), "FddF");
}

TEST_F(Automatic, DoesNotBuildOnADamagedOrIncompleteChain) {
  options_.chains_kept = 9;
  Open();
  Run(1);
  DamageRows(Paths().at(0));
  Open();
  ASSERT_OK(Tick(absl::Hours(1)));
  EXPECT_EQ(Kinds(), "FF") << "even with no change";
  Run(1);
  fs::remove(Paths().at(1));
  Run(1);
  EXPECT_EQ(Kinds(), "FdF");
}

TEST_F(Automatic, TheNewestStaysTheNewestWhenTheClockStepsBack) {
  Open();
  Run(3);
  const View replica = Must(View::Open(options_.folder));
  for (int i = 0; i < 4; ++i) {
    ASSERT_OK(Tick(-absl::Hours(1000)));
    Run(1);
    EXPECT_TRUE(Must(replica.Refresh()));
    EXPECT_EQ(VersionIn(NumbersIn(replica)), changes_);
    EXPECT_EQ(snapshots_->last_snapshot_time(), now_);
  }
  EXPECT_EQ(Kinds(), "FddF");
}

TEST_F(Automatic, BacksOffAfterAFailureAndThenRecovers) {
  options_.folder = dir_ / "unmounted/snapshots";
  Open();
  Change();
  EXPECT_ERROR(Tick(absl::Hours(1)), kNotFound, options_.folder);
  EXPECT_EQ(TicksToNextAttempt(), 11);
  EXPECT_EQ(TicksToNextAttempt(), 21);
  fs::create_directory(dir_ / "unmounted");
  EXPECT_ERROR(Tick(), kNotFound, options_.folder);
  EXPECT_EQ(TicksToNextAttempt(), 40);
  EXPECT_OK(Tick());
  EXPECT_EQ(Kinds(), "F");
}

TEST_F(Automatic, CancellingAnywhereLosesNothingAndTrimmingCatchesUp) {
  options_.deltas_per_chain = 0;
  options_.chains_kept = 1;
  Open();
  Run(1);
  Change();
  now_ += absl::Hours(1);
  std::string seen;
  for (int allowed = 0;; ++allowed) {
    Open();
    now_ += absl::Hours(1);
    int calls = 0;
    const absl::Status status =
        Tick({}, [&](int64_t, int64_t) { return calls++ < allowed; });
    seen += Kinds() + " ";
    if (status.ok()) break;
    EXPECT_ERROR(status, kCancelled, "");
  }
  EXPECT_EQ(seen, "F F FF F ");
  EXPECT_OK(Holds(options_.folder, tables_));
}

}  // namespace
}  // namespace stowtable::test
