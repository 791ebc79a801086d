// One file: what goes in comes out.

#include <sys/stat.h>

#include <fstream>
#include <random>

#include "snapshot/folder.h"
#include "snapshot/hash_index.h"
#include "snapshot/views.h"

namespace stowtable::test {
namespace {

// From few letters, so that strings repeat and share prefixes.
std::string RandomItem(std::mt19937_64& random, size_t width) {
  std::string item(width == kVariableWidth ? random() % 12 : width, 0);
  for (char& byte : item) byte = "\0\1a\x7f\x80\xff"[random() % 6];
  return item;
}

std::vector<TableOptions> EveryLayout() {
  std::vector<TableOptions> all;
  for (const auto& [key, key_shape] : {std::pair{DType::kInt32, Shape{}},
                                       {DType::kInt64, {}},
                                       {DType::kInt64, {3}},
                                       {DType::kString, {}}}) {
    for (const auto& [value, value_shape] : {std::pair{DType::kInt8, Shape{}},
                                             {DType::kFloat32, {40}},
                                             {DType::kFloat32, {0}},
                                             {DType::kString, {}}}) {
      for (const auto life : {absl::InfiniteDuration(), absl::Hours(1)}) {
        all.push_back({.shared_name = "t",
                       .key_dtype = key,
                       .value_dtype = value,
                       .key_shape = key_shape,
                       .value_shape = value_shape,
                       .time_to_live = life});
      }
    }
  }
  return all;
}

TEST(SnapshotFile, EveryLayoutComesBackWholeAndAsChanges) {
  const TempDir dir;
  std::mt19937_64 random(Seed());
  for (const TableOptions& options : EveryLayout()) {
    SCOPED_TRACE(DescribeType(options));
    const Layout layout = LayoutOf(options);
    FakeTable table(options);
    std::string base;
    for (const char* name : {"0", "1", "2"}) {
      const std::vector<std::string> old_keys = table.KeysEverUsed();
      for (int i = 0; i < 100; ++i) {
        const std::string key = !old_keys.empty() && random() % 2 == 0
                                    ? old_keys[random() % old_keys.size()]
                                    : RandomItem(random, layout.key_width);
        if (random() % 4 == 0) {
          table.Remove(key);
        } else {
          table.Put(key, RandomItem(random, layout.value_width),
                    layout.stamped ? static_cast<int64_t>(random()) : 0);
        }
      }
      base = WriteSmall(dir / name, {table}, base).path;
      ASSERT_OK(Holds(base, {table}));
      ASSERT_OK(Verifies(base));
    }
  }
}

TEST(SnapshotFile, EveryRowCountAroundChunkAndSegmentEnds) {
  const TempDir dir;
  for (int rows = 0; rows <= 62; ++rows) {
    const FakeTable table = FakeTable::Numbers("t", rows);
    WriteSmall(dir / "s", {table});
    ASSERT_OK(Holds(dir / "s", {table})) << rows;
    ASSERT_OK(Verifies(dir / "s")) << rows;
  }
}

TEST(SnapshotFile, KeysWithLongCommonPrefixesFindTheirSegment) {
  const TempDir dir;
  FakeTable table({.shared_name = "t",
                   .key_dtype = DType::kString,
                   .value_dtype = DType::kInt64});
  for (int i = 0; i < 400; ++i) {
    table.Put(fmt::format("https://{}/the/same/long/path/{}", i % 3, i),
              ValueOf(i));
  }
  table.Put("https://", ValueOf(-1));
  for (const char* absent : {"", "a", "https:/", "https://9", "z"}) {
    table.Remove(absent);
  }
  WriteSmall(dir / "s", {table});
  EXPECT_OK(Holds(dir / "s", {table}));
}

TEST(SnapshotFile, RowsLargerThanAnyBuffer) {
  const TempDir dir;
  FakeTable table({.shared_name = "t",
                   .key_dtype = DType::kString,
                   .value_dtype = DType::kString});
  table.Put("", "");
  table.Put("big", std::string(5 << 20, 'v'));
  table.Put(std::string(kMaxKeyBytes, 'k'), "the longest key");
  table.Put("small", "x");
  ASSERT_OK(ViewOf({table}).WriteSnapshot(dir / "s"));
  EXPECT_OK(Holds(dir / "s", {table}));
  EXPECT_OK(Verifies(dir / "s"));
}

TEST(SnapshotFile, KeepsDefinitionsStatesAndItsOwnDescription) {
  const TempDir dir;
  FakeTable odd({.container = std::string("a\0/..", 5),
                 .shared_name = "\xff",
                 .initial_num_buckets = 64,
                 .attributes = {{"who", "me"}},
                 .space = Namespace::kSparseMaps});
  odd.mutable_state() = {{1, 2, 3}, 0, 77, 1'000'000};
  const std::vector tables = {odd, FakeTable::Numbers("t", 3)};
  const SnapshotInfo written =
      Must(ViewOf(tables, 1234).WriteSnapshot(dir / "s", {.label = "Monday"}));
  EXPECT_OK(Holds(dir / "s", tables));

  const View view = Must(View::Open(dir / "s"));
  EXPECT_EQ(view.ListTables().at(0).last_write, absl::FromUnixSeconds(1));
  EXPECT_EQ(view.ListTables().at(1).rows, 3);
  ASSERT_EQ(view.Snapshots().size(), 1U);
  for (const SnapshotInfo& info : {written, view.Snapshots()[0]}) {
    EXPECT_EQ(info.path, dir / "s");
    EXPECT_EQ(info.id, written.id);
    EXPECT_EQ(info.id.size(), 32U);
    EXPECT_EQ(info.parent_id + info.parent_file, "");
    EXPECT_EQ(info.time, absl::FromUnixSeconds(1234));
    EXPECT_EQ(info.label, "Monday");
    EXPECT_EQ(info.bytes, fs::file_size(dir / "s"));
  }
}

TEST(SnapshotFile, NoTablesIsASnapshotToo) {
  const TempDir dir;
  ASSERT_OK(ViewOf({}).WriteSnapshot(dir / "s"));
  EXPECT_OK(Holds(dir / "s", {}));
  EXPECT_OK(Verifies(dir / "s"));
}

TEST(SnapshotFile, ChosenTablesAreWrittenOnceAndInOrder) {
  const TempDir dir;
  const std::vector tables = {FakeTable::Numbers("a", 1),
                              FakeTable::Numbers("b", 2),
                              FakeTable::Numbers("c", 3)};
  const View view = ViewOf(tables);
  ASSERT_OK(view.WriteSnapshot(
      dir / "s", {.tables = {{"", "c"}, {"", "a"}, {"localhost", "c"}}}));
  EXPECT_OK(Holds(dir / "s", {tables[0], tables[2]}));
  EXPECT_ERROR(view.WriteSnapshot(dir / "s", {.tables = {{"x", "a"}}}),
               kNotFound, R"(table "a" in container "x")");
  EXPECT_ERROR(Must(View::Open(dir / "s")).GetTable({"", "b"}), kNotFound,
               dir / R"(s has no table "b")");
}

TEST(SnapshotFile, TablesReadLikeAnyOtherAndRefuseWrites) {
  const TempDir dir;
  WriteVersion(dir / "s", 7);
  const auto table = NumbersIn(Must(View::Open(dir / "s")));
  fs::remove(dir / "s");
  std::vector<int64_t> out(3);
  std::vector<uint8_t> found(3);
  ASSERT_OK(table.Find({9, 10, 0}, -1, out, found));
  EXPECT_EQ(out, (std::vector<int64_t>{7, -1, 7}));
  EXPECT_EQ(found, (std::vector<uint8_t>{1, 0, 1}));
  EXPECT_TRUE(Must(table.Contains(3)));
  int64_t next = 0;
  auto rows = table.Rows();
  for (auto [key, value] : rows) EXPECT_EQ(key[0], next++);
  EXPECT_OK(rows.status());
  EXPECT_EQ(next, Must(table.Size()));
  EXPECT_ERROR(table.Put(1, 1), kFailedPrecondition, "");
}

TEST(SnapshotFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const TempDir dir;
  WriteVersion(dir / "s", 1);
  const std::string before = ReadFile(dir / "s");
  FakeTable table = FakeTable::Numbers("t", 5000);
  const auto first_report_only = [](int64_t done, int64_t total) {
    EXPECT_EQ(total, 5000);
    return done == 0;
  };
  EXPECT_ERROR(
      ViewOf({table}).WriteSnapshot(dir / "s", {.progress = first_report_only}),
      kCancelled, "");
  EXPECT_ERROR(ViewOf({table}).WriteSnapshot(
                   dir / "s", {.label = std::string(kMaxNameBytes + 1, 'x')}),
               kInvalidArgument, "label");
  ++table.mutable_state().rows;
  EXPECT_ERROR(ViewOf({table}).WriteSnapshot(dir / "s"), kDataLoss, "5001");
  EXPECT_EQ(ReadFile(dir / "s"), before);
  EXPECT_EQ(Must(ListDirectory(dir.path())), std::vector<std::string>{"s"});
}

TEST(SnapshotFile, OtherThingsAreRefusedWithoutWaiting) {
  const TempDir dir;
  EXPECT_ERROR(View::Open(dir / "none"), kNotFound, dir / "none");
  WriteFile(dir / "text", std::string(200, 'x'));
  EXPECT_ERROR(View::Open(dir / "text"), kDataLoss, "is not a snapshot");
  ASSERT_EQ(::mkfifo((dir / "pipe.stow").c_str(), 0600), 0);
  EXPECT_ERROR(View::Open(dir / "pipe.stow"), kInvalidArgument, "regular file");
  EXPECT_ERROR(View::Open(dir.path()), kNotFound, "no snapshot");
}

// What this process has resident of its mapping of `path`.
int64_t MappedKilobytes(const std::string& path) {
  std::ifstream maps("/proc/self/smaps");
  std::string line;
  while (std::getline(maps, line) && !line.ends_with(path)) {
  }
  while (std::getline(maps, line) && !line.starts_with("Rss:")) {
  }
  return std::stoll(line.substr(4));
}

TEST(SnapshotFile, OnlyLookupsMakeTheMappingResident) {
  const TempDir dir;
  const std::string path = fs::canonical(dir.path()) / "s";
  ASSERT_OK(ViewOf({FakeTable::Numbers("t", 5000)}).WriteSnapshot(path));
  const View view = Must(View::Open(path));
  ASSERT_OK(view.Verify());
  ASSERT_OK(view.WriteSnapshot(dir / "copy"));
  EXPECT_EQ(MappedKilobytes(path), 0);
  EXPECT_EQ(VersionIn(NumbersIn(view)), 0);
  EXPECT_GT(MappedKilobytes(path), 0);
}

TEST(HashIndex, EqualHashesSpillOverAndWrapRound) {
  constexpr uint64_t kLastBucket = ~uint64_t{0} << 32;
  std::vector<snapshot::IndexEntry> entries;
  entries.reserve(100);
  for (uint16_t row = 0; row < 100; ++row) {
    entries.push_back({kLastBucket, {row, 0}});
  }
  const auto index = Must(snapshot::BuildIndex(entries));
  snapshot::Probe probe{};
  probe.Start(index, kLastBucket);
  for (const snapshot::IndexEntry& entry : entries) {
    const snapshot::Place* place = probe.Next(index);
    ASSERT_NE(place, nullptr);
    EXPECT_EQ(place->row, entry.place.row);
  }
  EXPECT_EQ(probe.Next(index), nullptr);
  EXPECT_FALSE(probe.ran_away());
}

}  // namespace
}  // namespace stowtable::test
