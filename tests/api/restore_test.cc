// Snapshots of a store, and the ways back from them.

#include <filesystem>

#include "api/fixture.h"

namespace stowtable {
namespace {

// Tables "a" and "b" are in the snapshot and have changed since; "c" is new.
class Restoring : public StoreTest {
 protected:
  void SetUp() override {
    ASSERT_OK(a_.Insert({1, 2}, {10, 20}));
    ASSERT_OK(b_.Put(3, 30));
    ASSERT_OK(store_.WriteSnapshot(file_));
    ASSERT_OK(a_.Insert({1, 4}, {11, 40}));
    ASSERT_OK(b_.Erase(3));
    ASSERT_OK(c_.emplace(OpenInts("c")).Put(5, 50));
  }
  void ExpectUnchanged() const {
    EXPECT_TRUE(Holds(a_, {{1, 11}, {2, 20}, {4, 40}}));
    EXPECT_TRUE(Holds(b_, {}));
    EXPECT_TRUE(Holds(*c_, {{5, 50}}));
  }

  const std::string file_ = dir_ / "s.stow";
  const IntMap saved_a_ = {{1, 10}, {2, 20}};
  const IntTable a_ = OpenInts("a");
  const IntTable b_ = OpenInts("b");
  std::optional<IntTable> c_;
};

TEST_F(Restoring, IntoANewStore) {
  ASSERT_OK(Store::RestoreNew(file_, dir_ / "new", {.tables = {{"", "a"}}}));
  EXPECT_ERROR(Store::RestoreNew(file_, dir_ / "new"), kAlreadyExists, "new");
  const Store copy =
      Must(Store::Open(dir_ / "new", {.mode = OpenMode::kMustExist}));
  EXPECT_TRUE(Holds(Must(IntTable::From(copy.GetTable({"", "a"}))), saved_a_));
  EXPECT_EQ(Must(copy.ListTables()).size(), 1U);
}

TEST_F(Restoring, AWholeLiveStoreBecomesTheSnapshot) {
  ASSERT_OK(store_.Restore(file_));
  EXPECT_TRUE(Holds(a_, saved_a_));
  EXPECT_FALSE(Must(a_.Contains(4)));
  EXPECT_ERROR(c_->Size(), kNotFound, "\"c\"");
  ASSERT_OK(b_.Put(6, 60));
  Reopen();
  EXPECT_EQ(Names(), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(Holds(OpenInts("a"), saved_a_));
  EXPECT_TRUE(Holds(OpenInts("b"), {{3, 30}, {6, 60}}));
}

TEST_F(Restoring, OneTableLeavesTheOthers) {
  ASSERT_OK(store_.Restore(file_, {.tables = {{"", "a"}}}));
  EXPECT_TRUE(Holds(a_, saved_a_));
  EXPECT_TRUE(Holds(b_, {}));
  EXPECT_TRUE(Holds(*c_, {{5, 50}}));
}

TEST_F(Restoring, HandlesOfAnotherTypeDoNotFollow) {
  ASSERT_OK(store_.DropTable({"", "a"}));
  const AnyTable floats = Must(store_.OpenTable({.shared_name = "a"}));
  ASSERT_OK(store_.Restore(file_));
  EXPECT_ERROR(floats.Size(), kNotFound, "\"a\"");
  EXPECT_TRUE(Holds(OpenInts("a"), saved_a_));
}

TEST_F(Restoring, AFailureChangesNothing) {
  const std::string whole = test::ReadFile(file_);
  test::WriteFile(dir_ / "cut.stow", whole.substr(0, whole.size() - 1));
  // In the last table's rows, so the first has been read by then.
  const size_t value = whole.find(std::string("\x80\0\0\0\0\0\0\3", 8));
  ASSERT_NE(value, std::string::npos);
  test::WriteFile(dir_ / "flipped.stow",
                  std::string(whole).replace(value, 1, "x"));
  const struct {
    std::string file;
    RestoreOptions options;
    absl::StatusCode code;
  } failures[] = {
      {dir_ / "none.stow", {}, absl::StatusCode::kNotFound},
      {dir_ / "cut.stow", {}, absl::StatusCode::kDataLoss},
      {dir_ / "flipped.stow", {}, absl::StatusCode::kDataLoss},
      {file_, {.tables = {{"", "a"}, {"", "c"}}}, absl::StatusCode::kNotFound},
      {file_,
       {.progress = [](int64_t, int64_t) { return false; }},
       absl::StatusCode::kCancelled}};
  for (const auto& [file, options, code] : failures) {
    EXPECT_EQ(store_.Restore(file, options).code(), code) << file;
    ExpectUnchanged();
    EXPECT_EQ(Store::RestoreNew(file, dir_ / "new", options).code(), code)
        << file;
    EXPECT_ERROR(Store::Open(dir_ / "new", {.mode = OpenMode::kMustExist}),
                 kNotFound, "");
  }
}

TEST_F(Restoring, ASnapshotMayHoldChosenTables) {
  EXPECT_ERROR(store_.WriteSnapshot(dir_ / "x.stow", {.tables = {{"", "z"}}}),
               kNotFound, "\"z\"");
  EXPECT_FALSE(std::filesystem::exists(dir_ / "x.stow"));
  ASSERT_OK(store_.WriteSnapshot(file_, {.tables = {{"", "c"}}}));
  ASSERT_OK(store_.Restore(file_));
  EXPECT_EQ(Names(), std::vector<std::string>{"c"});
}

TEST_F(Restoring, ADeltaIsSmallEvenAfterFoldsAndARestart) {
  ASSERT_OK(a_.Insert(Range(0, 50'000), Range(0, 50'000)));
  ASSERT_OK(store_.Compact());
  const SnapshotInfo full = Must(store_.WriteSnapshot(file_));
  ASSERT_OK(a_.Remove(Range(0, 100)));
  ASSERT_OK(store_.Compact());
  Reopen();
  ASSERT_OK(OpenInts("a").Put(7, 77));
  const SnapshotInfo delta =
      Must(store_.WriteSnapshot(dir_ / "d.stow", {.base = file_}));
  EXPECT_EQ(delta.parent_id, full.id);
  EXPECT_LT(delta.bytes, full.bytes / 20);
  const IntMap wanted = Content(OpenInts("a"));
  ASSERT_OK(store_.ResetContainer(""));
  ASSERT_OK(store_.Restore(dir_ / "d.stow"));
  EXPECT_TRUE(Holds(OpenInts("a"), wanted));
}

TEST_F(Restoring, RecoveryLooksPastASnapshotOfChosenTables) {
  ASSERT_OK(OpenInts("x").Put(1, 1));
  ASSERT_OK(OpenInts("y").Put(2, 2));
  ASSERT_OK(store_.WriteSnapshot(path_ + "/snapshots/all.stow"));
  seconds_ += 1;
  ASSERT_OK(OpenInts("x").Put(1, 3));
  ASSERT_OK(store_.WriteSnapshot(path_ + "/snapshots/x.stow",
                                 {.tables = {{"", "x"}}}));
  ASSERT_OK(store_.Close());
  std::filesystem::remove_all(path_ + "/db");
  ASSERT_OK(Store::Recover(path_));
  Reopen();
  EXPECT_TRUE(Holds(OpenInts("x"), {{1, 3}}));
  EXPECT_TRUE(Holds(OpenInts("y"), {{2, 2}}));
}

}  // namespace
}  // namespace stowtable
