// A store on a small file system that really fills up.

#include <fcntl.h>

#include <filesystem>

#include "api/fixture.h"
#include "base/file.h"
#include "support/page_sizes.h"
#include "support/surroundings.h"

namespace stowtable {
namespace {

class FullDisk : public testing::Test {
 protected:
  static constexpr int64_t kRows = 200'000;  // about 3 MB

  void SetUp() override {
    SKIP_UNLESS_MOUNTED(disk_);
    Open();
    ASSERT_OK(Named("small").Put(1, 1));
  }
  void Open(StoreOptions options = {}) {
    store_.reset();
    store_ = Must(Store::Open(disk_ / "store", options));
  }
  IntTable Named(const std::string& name) const {
    return Must(store_->OpenTable<int64_t, int64_t>({.shared_name = name}));
  }
  uint64_t FreeBytes() const {
    return std::filesystem::space(disk_ / "").available;
  }
  // As another program would.
  void FillDisk(uint64_t leaving = 0) const {
    const File filler =
        Must(File::Open(disk_ / "filler", O_WRONLY | O_CREAT | O_APPEND));
    const std::string page(4096, 'x');
    while (FreeBytes() > leaving && filler.Write(page).ok()) {
    }
  }
  void ExpectDroppingBigFreesIt() {
    EXPECT_EQ(Must(Named("big").Get(kRows - 1)), kRows - 1);
    ASSERT_OK(store_->DropTable({"", "big"}));
    EXPECT_OK(Named("small").Put(2, 2));
    EXPECT_TRUE(Eventually([this] { return FreeBytes() > 2'000'000; }));
    EXPECT_OK(store_->Close());
    Open();
    EXPECT_EQ(Must(store_->ListTables()).size(), 1);
    EXPECT_TRUE(Holds(Named("small"), {{1, 1}, {2, 2}}));
  }

  const test::Mount disk_{"tmpfs", "size=24m"};
  std::optional<Store> store_;
  const Ints keys_ = Range(0, kRows);
};

TEST_F(FullDisk, AnOpenStoreCanDropATable) {
  ASSERT_OK(Named("big").Replace(keys_, keys_));
  FillDisk();
  ExpectDroppingBigFreesIt();
}

TEST_F(FullDisk, AStoreOpensAgainAndAgainAndRefusesWritesCleanly) {
  ASSERT_OK(Named("big").Replace(keys_, keys_));
  for (int i = 0; i < 5; ++i) {
    FillDisk();
    ASSERT_OK(store_->Close());
    FillDisk();
    Open();
    EXPECT_ERROR(Named("small").Replace(keys_, keys_), kResourceExhausted,
                 "No space left");
    EXPECT_OK(Must(store_->Stats()).write_error);
  }
  ExpectDroppingBigFreesIt();
}

// The table is then in the WAL alone, which there is no room to flush.
TEST_F(FullDisk, AStoreThatFilledItWithWritesCanFreeIt) {
  FillDisk(/*leaving=*/5 << 20);
  ASSERT_OK(Named("big").Insert(keys_, keys_));
  EXPECT_ERROR(Named("big").Insert(keys_, keys_), kUnknown, "No space left");
  // Opening then cuts off the half-written record, which makes some room.
  FillDisk();
  Open();
  store_.reset();
  // Half of the reserve is enough, and writes must leave it alone.
  std::filesystem::resize_file(disk_ / "store/db/RESERVE", 512 << 10);
  FillDisk();
  Open();
  EXPECT_ERROR(Named("small").Put(3, 3), kResourceExhausted, "dropped");
  Open();
  ExpectDroppingBigFreesIt();
}

TEST_F(FullDisk, AStoreWithNoReserveStillOpensForReading) {
  ASSERT_OK(store_->Close());
  const std::filesystem::path database = disk_ / "store/db";
  for (const std::string& name : Must(ListDirectory(database))) {
    if (name == "RESERVE" || name.starts_with("OPTIONS")) {
      std::filesystem::remove(database / name);
    }
  }
  FillDisk();
  Open();
  EXPECT_TRUE(Holds(Named("small"), {{1, 1}}));
  EXPECT_ERROR(Named("small").Put(2, 2), kFailedPrecondition, "too full");
  EXPECT_OK(store_->Close());
}

TEST_F(FullDisk, AFoldWaitsForRoomAndWritesGoOn) {
  const IntTable big = Named("big");
  ASSERT_OK(big.Insert(keys_, keys_));
  FillDisk(/*leaving=*/1 << 20);
  const auto error = [this] { return Must(store_->Stats()).background_error; };
  ASSERT_TRUE(Eventually([&] { return !error().ok(); }));
  EXPECT_ERROR(error(), kResourceExhausted, "for a fold");
  EXPECT_ERROR(store_->Compact(), kResourceExhausted, "for a fold");
  EXPECT_OK(big.Put(-1, -1));

  std::filesystem::remove(disk_ / "filler");
  EXPECT_TRUE(Eventually([&] { return Must(big.Stats()).folds > 0; }));
  EXPECT_TRUE(Eventually([&] { return error().ok(); }));
  EXPECT_EQ(Must(big.Size()), kRows + 1);
}

TEST_F(FullDisk, AMergeLeavesRoomForWritesWhileAViewHoldsItsInputs) {
  const test::WithPageSizes small_segments(
      {.section = 64 << 10, .segment = 256 << 10});
  const IntTable big = Named("big");
  ASSERT_OK(big.Replace(keys_, keys_));
  {
    const View view = Must(store_->GetView());
    ASSERT_OK(big.Remove(Range(0, kRows / 8)));
    FillDisk(/*leaving=*/3 << 20);
    EXPECT_ERROR(store_->Compact(), kResourceExhausted, "for a merge");
    EXPECT_GT(FreeBytes(), 1 << 20);
    EXPECT_OK(big.Put(-1, -1));
  }
  // Less than the table takes is then enough.
  EXPECT_TRUE(Eventually([this] { return store_->Compact().ok(); }));
  EXPECT_EQ(Content(big).size(), kRows - kRows / 8 + 1);
  ASSERT_OK(store_->Close());
}

// There is no room to rewrite the table, and no need to.
TEST_F(FullDisk, SmallFoldsGoOnBesideALargeTable) {
  const IntTable big = Named("big");
  ASSERT_OK(big.Replace(keys_, keys_));
  FillDisk(/*leaving=*/2 << 20);
  for (int folds = 0; folds < 120; ++folds) {
    ASSERT_OK(big.Insert({0, kRows - 1}, {0, kRows - 1}));
    ASSERT_OK(store_->Compact());
  }
  EXPECT_OK(big.Put(1, 1));
  ASSERT_OK(store_->DropTable({"", "big"}));
  EXPECT_TRUE(Eventually([&] { return FreeBytes() > (4 << 20); }));
  EXPECT_OK(store_->Close());
}

}  // namespace
}  // namespace stowtable
