// The disk gets its space back without Compact.

#include <filesystem>

#include "api/fixture.h"

namespace stowtable {
namespace {

class DiskSpace : public StoreTest {
 protected:
  static constexpr int64_t kWideRows = 160;
  static constexpr size_t kWideBytes = 128 << 10;
  static constexpr uint64_t kLoadedBytes = kWideRows * kWideBytes;

  using Texts = Table<int64_t, std::string>;

  Texts OpenTexts() const {
    return Must(store_.OpenTable<int64_t, std::string>({.shared_name = "t"}));
  }
  // The wide rows come first, and `narrow` others follow.
  Texts LoadTexts(int64_t narrow = 0) const {
    std::vector<std::string> values(kWideRows, std::string(kWideBytes, 'w'));
    values.resize(kWideRows + narrow, "n");
    Texts table = OpenTexts();
    EXPECT_OK(table.Replace(Range(0, kWideRows + narrow), values));
    EXPECT_GT(TableFileBytes(), kLoadedBytes);
    return table;
  }
  uint64_t TableFileBytes() const {
    uint64_t bytes = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(path_ + "/db")) {
      std::error_code gone;
      const uintmax_t size = file.file_size(gone);
      bytes += !gone && file.path().extension() == ".sst" ? size : 0;
    }
    return bytes;
  }
  bool MostIsFree() const { return TableFileBytes() < kLoadedBytes / 4; }
};

TEST_F(DiskSpace, ComesBackFromRemovedRowsWhileWritesGoOn) {
  const Texts table = LoadTexts();
  ASSERT_OK(table.Remove(Range(10, kWideRows)));
  EXPECT_TRUE(
      Eventually([&] { return table.Put(-1, "busy").ok() && MostIsFree(); }));
  EXPECT_EQ(Must(table.Size()), 11);
}

TEST_F(DiskSpace, ComesBackFromWideRowsMadeNarrow) {
  const Texts table = LoadTexts(/*narrow=*/20'000);
  ASSERT_OK(table.Insert(Range(0, kWideRows),
                         std::vector<std::string>(kWideRows, "n")));
  EXPECT_TRUE(Eventually([&] { return MostIsFree(); }));
}

TEST_F(DiskSpace, ComesBackInAStoreThatIsOpenOnlyForMoments) {
  ASSERT_OK(LoadTexts().Remove(Range(10, kWideRows)));
  EXPECT_TRUE(Eventually([&] {
    Reopen();
    return MostIsFree();
  }));
  EXPECT_EQ(Must(OpenTexts().Get(9)), std::string(kWideBytes, 'w'));
}

TEST_F(DiskSpace, WaitsForTheLastViewOfTheRows) {
  const Texts table = LoadTexts();
  {
    const View view = Must(store_.GetView());
    ASSERT_OK(table.Remove(Range(0, kWideRows)));
    ASSERT_OK(store_.Compact());
    EXPECT_FALSE(MostIsFree());
    EXPECT_OK(view.Verify());
    EXPECT_EQ(
        Must(Must(view.GetTable<int64_t, std::string>({.shared_name = "t"}))
                 .Get(7)),
        std::string(kWideBytes, 'w'));
  }
  EXPECT_TRUE(Eventually([&] { return MostIsFree(); }));
}

}  // namespace
}  // namespace stowtable
