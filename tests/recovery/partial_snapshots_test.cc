// Recovering and restoring from a folder in which some snapshots hold chosen
// tables only.

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "snapshot/folder.h"
#include "snapshot/snapshot_writer.h"
#include "stowtable/store.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

using Steps = std::map<std::string, int64_t>;

// Four times, the step's number is written to every table and a snapshot is
// taken: first of all four, and then of only c, only b and only d. The
// parameter is whether the files say what they hold, which release 1's do not.
class PartialSnapshots : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_);
    const Store store = Must(Store::Open(path_));
    for (const char* only : {"", "c", "b", "d"}) Step(store, only);
  }

  void Step(const Store& store, const std::string& only) {
    ++step_;
    for (const std::string& name : names_) {
      const TableOptions table{.shared_name = name};
      ASSERT_OK(Must(store.OpenTable<int64_t, int64_t>(table)).Put(0, step_));
    }
    SnapshotOptions options;
    if (!only.empty()) options.tables = {{"", only}};
    ASSERT_OK(store.WriteSnapshot(FileOf(step_), options));
    if (GetParam()) return;
    const snapshot::Chain chain = Must(snapshot::OpenChain(FileOf(step_)));
    snapshot::WritePlan silent;
    silent.StandInFor(chain.last());
    ASSERT_OK(snapshot::Write(FileOf(step_), chain.tables(), silent));
  }

  std::string FileOf(int64_t step) const {
    return fmt::format("{}/{}.stow", folder_, step);
  }
  static Steps StepsIn(const std::string& path) {
    const View view = Must(View::Open(path));
    Steps steps;
    for (const TableInfo& info : view.ListTables()) {
      const auto table =
          Must(view.GetTable<int64_t, int64_t>(info.options.name()));
      steps[info.options.shared_name] = Must(table.Get(0)).value_or(0);
    }
    return steps;
  }
  absl::Status Recover(bool snapshot_only) const {
    std::filesystem::remove_all(path_ + "/db");
    return Store::Recover(path_, {.snapshot_folder = folder_,
                                  .snapshot_only = snapshot_only})
        .status();
  }

  const TempDir root_;
  const std::string path_ = root_ / "store";
  const std::string folder_ = root_ / "backups";
  const Steps all_first_ = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};
  const Steps each_newest_ = {{"a", 1}, {"b", 3}, {"c", 2}, {"d", 4}};
  std::vector<std::string> names_ = {"a", "b", "c", "d"};
  int64_t step_ = 0;
};

TEST_P(PartialSnapshots, RecoverTakesEachTableFromItsNewest) {
  ASSERT_OK(Recover(/*snapshot_only=*/false));
  EXPECT_EQ(StepsIn(path_), each_newest_);
}

TEST_P(PartialSnapshots, RecoverFindsTheTablesWithoutTheStoreFile) {
  for (const bool snapshot_only : {false, true}) {
    std::filesystem::remove(path_ + "/STORE");
    ASSERT_OK(Recover(snapshot_only));
    EXPECT_EQ(StepsIn(path_), snapshot_only ? all_first_ : each_newest_);
  }
}

TEST_P(PartialSnapshots, RecoverPrefersAnOlderFileToAnEarlierSalvage) {
  // Opening flushes the log, so that only the next step lies in the new one.
  {
    const Store store = Must(Store::Open(path_));
    Step(store, "a");
    Step(store, "b");
  }
  for (const auto& file : std::filesystem::directory_iterator(path_ + "/db")) {
    if (file.path().extension() == ".log") std::filesystem::remove(file);
  }
  ASSERT_OK(Store::Recover(path_, {.snapshot_folder = folder_}));
  EXPECT_EQ(StepsIn(path_), (Steps{{"a", 5}, {"b", 6}, {"c", 4}, {"d", 4}}));
}

TEST_P(PartialSnapshots, SnapshotOnlyTakesOneInstant) {
  ASSERT_OK(Recover(/*snapshot_only=*/true));
  EXPECT_EQ(StepsIn(path_), all_first_);
}

TEST_P(PartialSnapshots, ADroppedTableDoesNotMakeASnapshotPartial) {
  {
    const Store store = Must(Store::Open(path_));
    ASSERT_OK(store.DropTable({"", "d"}));
    names_.pop_back();
    Step(store, "");
  }
  ASSERT_OK(Recover(/*snapshot_only=*/true));
  EXPECT_EQ(StepsIn(path_), (Steps{{"a", 5}, {"b", 5}, {"c", 5}}));
}

TEST_P(PartialSnapshots, SnapshotOnlyRefusesIfNoneIsWhole) {
  if (!GetParam()) GTEST_SKIP() << "the oldest file would pass for whole";
  std::filesystem::remove(FileOf(1));
  EXPECT_ERROR(Recover(/*snapshot_only=*/true), kDataLoss, "chosen tables");
  ASSERT_OK(Recover(/*snapshot_only=*/false));
  EXPECT_EQ(StepsIn(path_), (Steps{{"b", 3}, {"c", 2}, {"d", 4}}));
}

TEST_P(PartialSnapshots, RestoringTheFolderIsRefusedWithAdvice) {
  const absl::Status live = Must(Store::Open(path_)).Restore(folder_);
  for (const absl::Status& status :
       {live, Store::RestoreNew(folder_, root_ / "new")}) {
    EXPECT_ERROR(status, kFailedPrecondition, "table \"a\" and 2 more");
    EXPECT_ERROR(status, kFailedPrecondition, FileOf(4));
    EXPECT_ERROR(status, kFailedPrecondition,
                 GetParam() ? FileOf(1) : "Name the file");
  }
  EXPECT_EQ(StepsIn(path_), (Steps{{"a", 4}, {"b", 4}, {"c", 4}, {"d", 4}}));
  EXPECT_FALSE(std::filesystem::exists(root_ / "new"));
}

TEST_P(PartialSnapshots, ANamedFileOrTableIsRestoredAsAsked) {
  ASSERT_OK(Must(Store::Open(path_)).Restore(FileOf(1)));
  ASSERT_OK(Must(Store::Open(path_)).Restore(folder_, {.tables = {{"", "d"}}}));
  EXPECT_EQ(StepsIn(path_), (Steps{{"a", 1}, {"b", 1}, {"c", 1}, {"d", 4}}));
  ASSERT_OK(Must(Store::Open(path_)).Restore(FileOf(2)));
  EXPECT_EQ(StepsIn(path_), (Steps{{"c", 2}}));
}

TEST_P(PartialSnapshots, AFolderOfOneTableMakesAStoreButEmptiesNone) {
  for (const int step : {1, 2, 3}) std::filesystem::remove(FileOf(step));
  ASSERT_OK(Store::RestoreNew(folder_, root_ / "new"));
  EXPECT_EQ(StepsIn(root_ / "new"), (Steps{{"d", 4}}));
  if (!GetParam()) return;
  EXPECT_ERROR(Must(Store::Open(path_)).Restore(folder_), kFailedPrecondition,
               "table \"a\"");
}

TEST_P(PartialSnapshots, ACopySaysWhatItsSourceDoes) {
  const auto scope_of_copy = [&](int step, std::vector<TableName> tables) {
    const View view = Must(View::Open(FileOf(step)));
    Must(view.WriteSnapshot(root_ / "copy", {.tables = std::move(tables)}));
    return Must(View::Open(root_ / "copy")).Snapshots().back().whole_store;
  };
  const auto said = [](bool whole) {
    return GetParam() ? std::optional(whole) : std::nullopt;
  };
  EXPECT_EQ(scope_of_copy(1, {}), said(true));
  EXPECT_EQ(scope_of_copy(1, {{"", "a"}, {"", "b"}, {"", "c"}, {"", "d"}}),
            said(true));
  EXPECT_EQ(scope_of_copy(1, {{"", "a"}}), false);
  EXPECT_EQ(scope_of_copy(2, {}), said(false));
}

INSTANTIATE_TEST_SUITE_P(Files, PartialSnapshots, testing::Bool(),
                         [](const auto& says) {
                           return says.param ? "Marked" : "OfRelease1";
                         });

}  // namespace
}  // namespace stowtable::test
