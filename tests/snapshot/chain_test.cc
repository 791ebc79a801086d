// Deltas, their parents, and merging.

#include "snapshot/folder.h"
#include "snapshot/views.h"

namespace stowtable::test {
namespace {

// The files "0", "1" and "2", each a delta of the one before.
class ThreeFiles : public testing::Test {
 protected:
  ThreeFiles() {
    WriteSmall(dir_ / "0", {table_});
    table_.Put(1, 1);
    table_.Remove(2);
    table_.Remove(3);
    middle_ = {table_};
    WriteSmall(dir_ / "1", {table_}, dir_ / "0");
    table_.Put(3, 2);
    table_.Remove(1);
    last_ = WriteSmall(dir_ / "2", {table_}, dir_ / "1",
                       {.time = absl::FromUnixSeconds(9), .label = "last"});
  }

  const TempDir dir_;
  FakeTable table_ = FakeTable::Numbers("t", 100);
  std::vector<FakeTable> middle_;
  SnapshotInfo last_;
};

TEST_F(ThreeFiles, EachNamesItsParentAndHoldsItsOwnInstant) {
  EXPECT_OK(Holds(dir_ / "1", middle_));
  EXPECT_OK(Holds(dir_ / "2", {table_}));
  const auto files = Must(View::Open(dir_ / "2")).Snapshots();
  ASSERT_EQ(files.size(), 3U);
  EXPECT_EQ(files[0].parent_id, "");
  EXPECT_EQ(files[1].parent_id, files[0].id);
  EXPECT_EQ(files[2].parent_id, files[1].id);
  EXPECT_EQ(files[2].parent_file, "1");
  EXPECT_EQ(last_.parent_id, files[1].id);
  EXPECT_EQ(last_.parent_file, "1");
}

TEST_F(ThreeFiles, ATablesSizeOnDiskSpansItsFiles) {
  const auto bytes = [this](const char* name) {
    return Must(NumbersIn(Must(View::Open(dir_ / name))).Stats()).disk_bytes;
  };
  EXPECT_GT(bytes("0"), 100U * 16);
  EXPECT_LT(bytes("0"), fs::file_size(dir_ / "0"));
  EXPECT_GT(bytes("1"), bytes("0"));
}

TEST_F(ThreeFiles, AMissingParentIsRefusedByName) {
  fs::remove(dir_ / "0");
  EXPECT_ERROR(View::Open(dir_ / "2"), kNotFound,
               dir_ / R"(1 is a delta of "0")");
  EXPECT_ERROR(ViewOf({table_}).WriteSnapshot(dir_ / "3", {.base = dir_ / "2"}),
               kNotFound, R"("0")");
}

TEST_F(ThreeFiles, AWrongParentIsRefusedByNameThoughItsRowsAreTheSame) {
  WriteSmall(dir_ / "1", middle_, dir_ / "0");
  EXPECT_ERROR(View::Open(dir_ / "2"), kDataLoss, R"("1" is another one)");
  EXPECT_ERROR(View::Open(dir_ / "2"), kDataLoss, last_.parent_id);
}

TEST_F(ThreeFiles, RenamedParentsAreFoundByTheirIds) {
  fs::rename(dir_ / "0", dir_ / "first");
  fs::rename(dir_ / "1", dir_ / "0");
  EXPECT_OK(Holds(dir_ / "2", {table_}));
}

TEST_F(ThreeFiles, AMergedFileKeepsTheIdTimeAndLabel) {
  const TempDir elsewhere;
  const SnapshotInfo merged =
      Must(Must(View::Open(dir_ / "2")).WriteSnapshot(elsewhere / "m"));
  EXPECT_EQ(merged.id, last_.id);
  EXPECT_EQ(merged.time, last_.time);
  EXPECT_EQ(merged.label, "last");
  EXPECT_EQ(merged.parent_id, "");
  EXPECT_OK(Holds(elsewhere / "m", {table_}));
}

TEST_F(ThreeFiles, AMergedFileStandsInForADeltaThatLostItsParent) {
  ASSERT_OK(Must(View::Open(dir_ / "1")).WriteSnapshot(dir_ / "merged"));
  fs::remove(dir_ / "0");
  EXPECT_OK(Holds(dir_ / "2", {table_}));
  fs::remove(dir_ / "1");
  EXPECT_OK(Holds(dir_ / "2", {table_}));
}

TEST_F(ThreeFiles, AChainCanBeMergedInPlace) {
  ASSERT_OK(Must(View::Open(dir_ / "2")).WriteSnapshot(dir_ / "2"));
  fs::remove(dir_ / "0");
  fs::remove(dir_ / "1");
  EXPECT_OK(Holds(dir_ / "2", {table_}));
}

TEST_F(ThreeFiles, ASelectionDoesNotPassForTheWhole) {
  const View view = Must(View::Open(dir_ / "2"));
  EXPECT_NE(Must(view.WriteSnapshot(dir_ / "t", {.tables = {{"", "t"}}})).id,
            last_.id);
}

TEST_F(ThreeFiles, DeltasCanBeJoinedIntoOne) {
  const View view = Must(View::Open(dir_ / "2"));
  ASSERT_OK(view.WriteSnapshot(dir_ / "both", {.base = dir_ / "0"}));
  fs::remove(dir_ / "1");
  EXPECT_OK(Holds(dir_ / "both", {table_}));
  const auto file = Must(snapshot::OpenSnapshotFile(dir_ / "both"));
  EXPECT_EQ(file.parts.at(0)->summary().entries, 3);
}

TEST_F(ThreeFiles, ADeltaNeverReplacesAnAncestorOrLeavesTheFolder) {
  const TempDir elsewhere;
  fs::create_directory_symlink(dir_.path(), elsewhere / "link");
  const View view = ViewOf({table_});
  const SnapshotOptions delta{.base = dir_ / "2"};
  for (const std::string& path :
       {dir_ / "2", dir_ / "./0", elsewhere / "link/1"}) {
    EXPECT_ERROR(view.WriteSnapshot(path, delta), kInvalidArgument, "ancestor");
  }
  EXPECT_ERROR(view.WriteSnapshot(elsewhere / "3", delta), kInvalidArgument,
               "same folder");
  ASSERT_OK(view.WriteSnapshot(elsewhere / "link/3", delta));
  EXPECT_OK(Holds(dir_ / "3", {table_}));
}

TEST_F(ThreeFiles, ACycleIsRefused) {
  const TempDir other;
  const auto first = Must(snapshot::OpenSnapshotFile(dir_ / "0")).header().id;
  const auto last = Must(snapshot::OpenSnapshotFile(dir_ / "2")).header().id;
  WriteSmall(other / "2", {table_}, "", {.id = last});
  WriteSmall(other / "0", {table_}, other / "2", {.id = first});
  fs::rename(other / "0", dir_ / "0");
  EXPECT_ERROR(View::Open(dir_ / "2"), kDataLoss, "its own ancestor");
}

TEST_F(ThreeFiles, AParentWithTheRightIdAndOtherRowsIsRefused) {
  const auto id = Must(snapshot::OpenSnapshotFile(dir_ / "1")).header().id;
  middle_[0].Put(50, 50);
  WriteSmall(dir_ / "1", middle_, "", {.id = id});
  EXPECT_ERROR(View::Open(dir_ / "2"), kDataLoss, "do not follow");
}

TEST_F(ThreeFiles, VerifyAddsUpTheChanges) {
  table_.Put(1, 1);
  --table_.mutable_state().rows;
  WriteSmall(dir_ / "3", {table_}, dir_ / "2");
  EXPECT_ERROR(Verifies(dir_ / "3"), kDataLoss, "more than its 98 rows");
}

TEST(Delta, CarriesCreatedDroppedReplacedAndUntouchedTables) {
  const TempDir dir;
  const FakeTable untouched = FakeTable::Numbers("untouched", 50);
  WriteSmall(dir / "0", {FakeTable::Numbers("dropped", 5),
                         FakeTable::Numbers("replaced", 5),
                         FakeTable::Numbers("retyped", 5), untouched});
  const std::vector after = {FakeTable::Numbers("created", 2),
                             FakeTable::Numbers("replaced", 3, 1, 2),
                             FakeTable({.shared_name = "retyped"}), untouched};
  WriteSmall(dir / "1", after, dir / "0");
  EXPECT_OK(Holds(dir / "1", after));
  const auto file = Must(snapshot::OpenSnapshotFile(dir / "1"));
  EXPECT_EQ(file.parts.at(3)->summary().entries, 0);

  // Only the dropped table's rows are hit, and Verify still says so.
  DamageRows(dir / "0");
  EXPECT_OK(Holds(dir / "1", after));
  EXPECT_ERROR(Verifies(dir / "1"), kDataLoss, dir / "0");
}

TEST(Delta, OnePercentOfTheRowsTakesUnderThreePercentOfTheBytes) {
  const TempDir dir;
  FakeTable table = FakeTable::Numbers("t", 20'000);
  const SnapshotInfo full = Must(ViewOf({table}).WriteSnapshot(dir / "0"));
  for (int64_t key = 0; key < 20'000; key += 100) table.Put(key, 1);
  const SnapshotInfo delta =
      Must(ViewOf({table}).WriteSnapshot(dir / "1", {.base = dir / "0"}));
  EXPECT_LE(delta.bytes * 100, full.bytes * 3);
}

TEST(Delta, AChainEndsAtTheLimit) {
  const TempDir dir;
  const auto path = [&dir](size_t i) { return dir / std::to_string(i); };
  // Each delta is made on a stand-in for its parent, which spares opening the
  // whole chain each time, and gets past the writer's own check.
  const TempDir scratch;
  FakeTable table = FakeTable::Numbers("t", 1);
  snapshot::Id id = snapshot::NewId();
  WriteSmall(path(1), {table}, "", {.id = id});
  std::vector<FakeTable> at_limit;
  for (size_t i = 2; i <= snapshot::kMaxChainFiles + 1; ++i) {
    const std::string stand_in = scratch / std::to_string(i - 1);
    WriteSmall(stand_in, {table}, "", {.id = id});
    at_limit = {table};
    table.Put(static_cast<int64_t>(i), 1);
    id = snapshot::NewId();
    WriteSmall(scratch / "delta", {table}, stand_in, {.id = id});
    fs::rename(scratch / "delta", path(i));
  }
  const std::string last = path(snapshot::kMaxChainFiles);
  EXPECT_OK(Holds(last, at_limit));
  EXPECT_ERROR(ViewOf({table}).WriteSnapshot(dir / "more", {.base = last}),
               kInvalidArgument, "limit of 512 files");
  EXPECT_ERROR(View::Open(path(snapshot::kMaxChainFiles + 1)), kDataLoss,
               "limit of 512 files");
}

}  // namespace
}  // namespace stowtable::test
