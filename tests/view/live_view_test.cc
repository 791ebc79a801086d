// Views of a store that is being written. The reader shares nothing with the
// writer but the files, so one process serves for both.

#include <filesystem>
#include <random>

#include "storage/rocks/database_options.h"
#include "support/pause.h"
#include "support/surroundings.h"
#include "view/ledger.h"

namespace stowtable {
namespace {

class LiveView : public StoreTest {
 protected:
  void TearDown() override { manifest_history_bytes = usual_history_; }
  void SetUp() override {
    // The writer then also changes MANIFESTs under the reader.
    manifest_history_bytes = 16 << 10;
    Reopen({.durability = Durability::kProcessCrash,
            .max_journal_bytes = 4 * kTinyJournal});
  }
  IntTable TableOf(const View& view, const std::string& name = "t") {
    return Must(view.GetTable<int64_t, int64_t>({"", name}));
  }

  const size_t usual_history_ = manifest_history_bytes;
};

TEST_F(LiveView, ThousandsAreWholeAndFreshBesideFoldsMergesAndDrops) {
  Ledger ledger(store_);
  int64_t writes = 0;
  const int opens = test::Steps(2000, /*fewer=*/120);
  {
    const Repeating writer([&] {
      EXPECT_OK(ledger.Write());
      if (++writes % 50 == 0) {
        EXPECT_OK(OpenInts("new").Replace(Range(0, 10), Range(0, 10)));
        EXPECT_OK(
            store_.RenameTable({"", "new"}, {"", "old"}, {.replace = true}));
      }
      if (writes % 170 == 0) {
        EXPECT_OK(store_.Compact());
      }
      // Leaves the reader a core.
      if (writes % 4 == 0) absl::SleepFor(absl::Microseconds(500));
    });
    for (int open = 0; open < opens; ++open) {
      const int64_t acknowledged = ledger.step();
      const View view = Must(View::Open(path_));
      ASSERT_GE(Ledger::StepOf(view), acknowledged);
      if (open % 16 == 0) {
        ASSERT_OK(view.Verify());
      }
    }
  }
  EXPECT_GT(Must(Must(store_.GetTable({"", "a"})).Stats()).folds, 20);
}

TEST_F(LiveView, AFoldOrADropWhileItPinsMakesItStartAgain) {
  Ledger ledger(store_);
  ASSERT_OK(OpenInts().Replace(Range(0, 100), Range(0, 100)));
  ASSERT_OK(ledger.Write());
  test::Pause listed(Spot::kFilesWereListed);
  auto view = test::Start([&] { return View::Open(path_); });
  ASSERT_TRUE(listed.WaitFor());
  ASSERT_OK(ledger.Write());
  ASSERT_OK(store_.DropTable({"", "t"}));
  ASSERT_OK(store_.Compact());
  listed.Resume();
  EXPECT_EQ(Ledger::StepOf(Must(view.get())), 2);
}

TEST_F(LiveView, AFileThatComesAndGoesUnseenIsNoDamage) {
  Ledger ledger(store_);
  ASSERT_OK(ledger.Write());
  test::Pause listed(Spot::kFilesWereListed);
  test::Pause pinned(Spot::kInstantWasPinned);
  auto view = test::Start([&] { return View::Open(path_); });
  ASSERT_TRUE(listed.WaitFor());
  ASSERT_OK(OpenInts().Replace(Range(0, 100), Range(0, 100)));
  listed.Resume();
  ASSERT_TRUE(pinned.WaitFor());
  ASSERT_OK(store_.DropTable({"", "t"}));
  pinned.Resume();
  const View opened = Must(view.get());
  EXPECT_EQ(Ledger::StepOf(opened), 1);
  EXPECT_OK(opened.Verify());
}

TEST_F(LiveView, StaysAsItWasWhenEveryFileHasGone) {
  // Far more files than the view may keep descriptors for.
  const test::DescriptorLimit limit(64);
  constexpr int kTables = 40;
  for (int i = 0; i < kTables; ++i) {
    const IntTable table = OpenInts(std::to_string(i));
    ASSERT_OK(table.Replace(Range(0, 1000), Ints(1000, i)));
    ASSERT_OK(table.Put(-1, i));
  }
  const View view = Must(View::Open(path_));
  ASSERT_OK(OpenInts("0").Put(5, -5));
  // One at a time, as ThreadSanitizer follows no more than 64 held locks.
  for (const std::string& name : Names())
    ASSERT_OK(store_.DropTable({"", name}));
  ASSERT_NO_FATAL_FAILURE(Reopen());
  ASSERT_OK(store_.Close());
  std::filesystem::remove_all(path_);

  ASSERT_OK(view.Verify());
  for (int i = 0; i < kTables; ++i) {
    EXPECT_EQ(Lookup(TableOf(view, std::to_string(i)), {-1, 5, 999, 1000}),
              (Ints{i, i, i, -1}));
  }
}

TEST_F(LiveView, KeepsNoWriterOutAndLeavesNoTrace) {
  ASSERT_OK(OpenInts().Put(1, 1));
  ASSERT_OK(store_.Close());
  const auto files = [this] {
    std::map<std::string, std::filesystem::file_time_type> times;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(path_))
      times[entry.path()] = entry.last_write_time();
    return times;
  };
  const auto before = files();
  const View view = Must(View::Open(path_));
  ASSERT_OK(view.WriteSnapshot(dir_ / "copy.stow"));
  EXPECT_EQ(files(), before);

  ASSERT_NO_FATAL_FAILURE(Reopen());
  ASSERT_OK(OpenInts().Put(1, 2));
  EXPECT_TRUE(Holds(TableOf(view), {{1, 1}}));
  EXPECT_TRUE(Holds(TableOf(Must(View::Open(path_))), {{1, 2}}));
}

TEST_F(LiveView, ASnapshotOfOneIsABaseForTheStoresOwnDeltas) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Insert(Range(0, 1000), Range(0, 1000)));
  const SnapshotInfo full =
      Must(Must(View::Open(path_)).WriteSnapshot(dir_ / "full.stow"));
  ASSERT_OK(table.Put(7, -7));
  const SnapshotInfo delta =
      Must(store_.WriteSnapshot(dir_ / "delta.stow", {.base = full.path}));
  EXPECT_LT(delta.bytes, full.bytes / 10);
  EXPECT_TRUE(Holds(TableOf(Must(View::Open(delta.path))), Content(table)));
}

// The first lookups go by the journal's sketch, and later ones by the whole.
TEST_F(LiveView, LookupsInALongJournalGiveTheLastChange) {
  Reopen({.durability = Durability::kProcessCrash});
  const IntTable table = OpenInts();
  constexpr int64_t kRows = 400'000;
  ASSERT_OK(table.Replace(Range(0, kRows), Ints(kRows, 0)));
  std::mt19937_64 random(test::Seed());
  Ints keys(4000);
  for (int64_t write = 1; write <= 120; ++write) {
    for (int64_t& key : keys)
      key = static_cast<int64_t>(random() % (2 * kRows));
    ASSERT_OK(write % 4 == 0 ? table.Remove(keys)
                             : table.Insert(keys, Ints(keys.size(), write)));
  }
  for (int open = 0; open < 8; ++open) {
    const IntTable viewed = TableOf(Must(View::Open(path_)));
    for (int lookup = 0; lookup < (open == 0 ? 40 : 3); ++lookup) {
      const Ints asked = {static_cast<int64_t>(random() % (2 * kRows)),
                          static_cast<int64_t>(random() % (2 * kRows))};
      ASSERT_EQ(Lookup(viewed, asked), Lookup(table, asked));
    }
  }
}

}  // namespace
}  // namespace stowtable
