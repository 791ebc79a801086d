// Files of every format version still open, and newer ones are refused by name.

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <limits>
#include <numeric>

#include "base/hash.h"
#include "base/status.h"
#include "stowtable/store.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

namespace fs = std::filesystem;

constexpr absl::Time kWritten = absl::FromUnixSeconds(1'700'000'000);
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kWidth = 1100;  // wide enough for a blob file

const TableOptions kVectors = {.container = "ranking",
                               .shared_name = "vectors",
                               .value_shape = {2, kWidth / 2},
                               .attributes = {{"owner", "search"}}};
const TableOptions kWords = {.shared_name = "words"};
const TableOptions kIds = {.shared_name = "ids"};
const TableOptions kPairs = {
    .shared_name = "pairs", .key_shape = {2}, .time_to_live = absl::Hours(1)};
const TableOptions kDropped = {.shared_name = "dropped"};

Store OpenAt(const std::string& path, absl::Time now) {
  return Must(Store::Open(path, {.clock = [now] { return now; }}));
}

std::vector<float> Ramp(float first) {
  std::vector<float> values(kWidth);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// The store ends up with loaded rows, folded rows, change lists and a journal.
void WriteSample(const std::string& folder) {
  fs::create_directories(folder);
  const Store store = OpenAt(folder + "/store", kWritten);
  const auto vectors = Must(store.OpenTable<int64_t, float>(kVectors));
  const auto words = Must(store.OpenTable<std::string, std::string>(kWords));
  const auto ids = Must(store.OpenTable<std::string, int64_t>(kIds));
  const auto pairs = Must(store.OpenTable<int32_t, bool>(kPairs));
  std::vector<int64_t> issued(2);
  ASSERT_OK(store.OpenTable(kDropped));
  ASSERT_OK(vectors.Put(kLowest, Ramp(0.5F)));
  ASSERT_OK(words.Replace({"", "gone", "\xff"}, {"empty", "soon", ""}));
  ASSERT_OK(ids.AssignIds({"a", "b"}, issued));
  ASSERT_OK(pairs.Put({-1, 2}, true));
  ASSERT_OK(store.WriteSnapshot(folder + "/full.stow", {.label = "first"}));

  ASSERT_OK(store.DropTable(kDropped.name()));
  ASSERT_OK(words.Erase("gone"));
  ASSERT_OK(store.Compact());
  ASSERT_OK(ids.AssignIds({"b", "c"}, issued));
  ASSERT_OK(ids.Erase("c"));
  ASSERT_OK(vectors.Put(7, Ramp(-3)));
  ASSERT_OK(store.WriteSnapshot(folder + "/delta.stow",
                                {.base = folder + "/full.stow"}));
  ASSERT_OK(store.Close());
}

// `late` is for the delta and the store, and otherwise it is the full snapshot.
void ExpectContent(const View& view, bool late) {
  ASSERT_OK(view.Verify());
  EXPECT_EQ(view.ListTables().size(), late ? 4 : 5);

  const auto vectors = Must(view.GetTable<int64_t, float>(kVectors.name()));
  EXPECT_EQ(vectors.options().value_shape, kVectors.value_shape);
  EXPECT_EQ(vectors.options().attributes, kVectors.attributes);
  EXPECT_EQ(Must(vectors.Info()).last_write, kWritten);
  std::vector<float> row(kWidth);
  EXPECT_TRUE(Must(vectors.Get(kLowest, row)) && row == Ramp(0.5F));
  EXPECT_EQ(Must(vectors.Get(7, row)) && row == Ramp(-3), late);

  const auto words =
      Must(view.GetTable<std::string, std::string>(kWords.name()));
  EXPECT_EQ(Must(words.Get("")), "empty");
  EXPECT_EQ(Must(words.Get("\xff")), "");
  EXPECT_EQ(Must(words.Contains("gone")), !late);

  const auto ids = Must(view.GetTable<std::string, int64_t>(kIds.name()));
  EXPECT_EQ(Must(ids.Get("b")), 1);
  EXPECT_EQ(Must(ids.Size()), 2);

  const auto pairs = Must(view.GetTable<int32_t, bool>(kPairs.name()));
  EXPECT_EQ(pairs.options().time_to_live, kPairs.time_to_live);
  EXPECT_EQ(Must(pairs.Get({-1, 2})), true);
}

// Id counters and write times show only in what a store does next.
void ExpectCarriesOn(const std::string& path) {
  {
    const Store store = OpenAt(path, kWritten + absl::Minutes(59));
    ASSERT_OK(store.Compact());
    ExpectContent(Must(store.GetView()), /*late=*/true);
    std::vector<int64_t> id(1);
    ASSERT_OK(
        Must(store.OpenTable<std::string, int64_t>(kIds)).AssignIds("d", id));
    EXPECT_EQ(id[0], 3);
  }
  const Store store = OpenAt(path, kWritten + absl::Minutes(61));
  ASSERT_OK(store.Compact());
  EXPECT_EQ(Must(Must(store.GetTable(kPairs.name())).Size()), 0);
}

void CopyInto(const TempDir& copy, const std::string& folder) {
  fs::copy(folder, copy.path(), fs::copy_options::recursive);
}

void ExpectSampleReads(const std::string& folder) {
  const TempDir copy;
  CopyInto(copy, folder);
  ExpectContent(Must(View::Open(copy / "full.stow")), /*late=*/false);
  ExpectContent(Must(View::Open(copy / "delta.stow")), /*late=*/true);
  ExpectContent(Must(View::Open(copy / "store")), /*late=*/true);
  EXPECT_EQ(Must(View::Open(copy / "full.stow")).Snapshots()[0].label, "first");

  // A delta made now from the old change lists joins the old snapshot.
  ASSERT_OK(
      OpenAt(copy / "store", kWritten)
          .WriteSnapshot(copy / "new.stow", {.base = copy / "full.stow"}));
  ExpectContent(Must(View::Open(copy / "new.stow")), /*late=*/true);

  ExpectCarriesOn(copy / "store");
  ASSERT_OK(Store::RestoreNew(copy / "delta.stow", copy / "restored"));
  ExpectCarriesOn(copy / "restored");
}

TEST(Compatibility, ReadsVersion1) {
  ExpectSampleReads(SourcePath("tests/compatibility/v1"));
}

TEST(Compatibility, ReadsVersion2) {
  ExpectSampleReads(SourcePath("tests/compatibility/v2"));
}

TEST(Compatibility, OnlyWritingLeavesStoreFormat1) {
  const TempDir copy;
  CopyInto(copy, SourcePath("tests/compatibility/v1"));
  const auto version = [&] { return ReadFile(copy / "store/STORE")[8]; };
  ExpectContent(Must(View::Open(copy / "store")), /*late=*/true);
  ASSERT_FALSE(Must(Store::Recover(copy / "store")).needed);
  {
    const Store store = OpenAt(copy / "store", kWritten);
    ExpectContent(Must(store.GetView()), /*late=*/true);
    ASSERT_OK(store.WriteSnapshot(copy / "new.stow"));
    ASSERT_OK(store.Close());
  }
  EXPECT_EQ(version(), 1);
  ASSERT_OK(OpenAt(copy / "store", kWritten).Compact());
  EXPECT_EQ(version(), 2);
}

// Release 1 would take their definition for damage. It would then serve an
// older snapshot of the folder, or recover the store without the table.
TEST(Compatibility, Uint64KeysAreMarkedAsNewerThanRelease1) {
  const TempDir copy;
  CopyInto(copy, SourcePath("tests/compatibility/v1"));
  const Store store = OpenAt(copy / "store", kWritten);
  const auto version = [&] { return ReadFile(copy / "store/STORE")[8]; };
  const auto features = [&](const char* name, const SnapshotOptions& options) {
    EXPECT_OK(store.WriteSnapshot(copy / name, options));
    EXPECT_OK(Must(View::Open(copy / name)).Verify());
    return ReadFile(copy / name)[16];
  };
  ASSERT_OK(store.OpenTable({.shared_name = "signed"}));
  EXPECT_EQ(version(), 1);
  EXPECT_EQ(features("a.stow", {}), 0);

  ASSERT_OK(store.OpenTable({"", "unsigned", DType::kUint64}));
  EXPECT_EQ(version(), 2);
  EXPECT_EQ(features("b.stow", {}), 1);
  EXPECT_EQ(features("c.stow", {.base = copy / "a.stow"}), 1);
  EXPECT_EQ(features("d.stow", {.tables = {{"", "signed"}}}), 0);
}

// README.md says how this makes a sample to keep.
TEST(Compatibility, ReadsAFreshSample) {
  const TempDir scratch;
  const char* chosen = std::getenv("STOWTABLE_SAMPLE");
  const std::string folder = chosen != nullptr ? chosen : scratch / "sample";
  if (!fs::exists(folder)) {
    ASSERT_NO_FATAL_FAILURE(WriteSample(folder));
  }
  ExpectSampleReads(folder);
}

// Sets one byte and renews the checksum, which covers all that lies before it.
// These places are the same in every version.
void Forge(const std::string& path, size_t at, char value, size_t checksum_at) {
  std::string bytes = ReadFile(path);
  bytes[at] = value;
  const uint64_t checksum = Hash(bytes.substr(0, checksum_at));
  std::memcpy(&bytes[checksum_at], &checksum, sizeof checksum);
  WriteFile(path, bytes);
}

struct Novelty {
  size_t at;
  std::string_view named;
};

TEST(Compatibility, RefusesANewerStoreByName) {
  for (const auto [at, named] : {Novelty{8, "version 64"}, {12, "0x40"}}) {
    const TempDir copy;
    CopyInto(copy, SourcePath("tests/compatibility/v1"));
    const std::string identity = copy / "store/STORE";
    Forge(identity, at, 64, fs::file_size(identity) - sizeof(uint64_t));
    const std::string forged = ReadFile(identity);
    EXPECT_ERROR(Store::Open(copy / "store"), kUnimplemented, named);
    EXPECT_ERROR(View::Open(copy / "store"), kUnimplemented, named);
    // It is not damage, so there is nothing to repair.
    EXPECT_ERROR(Store::Recover(copy / "store"), kUnimplemented, named);
    EXPECT_EQ(ReadFile(identity), forged);
  }
}

TEST(Compatibility, RefusesANewerSnapshotByName) {
  for (const auto [at, named] : {Novelty{8, "version 64"}, {16, "0x40"}}) {
    const TempDir copy;
    CopyInto(copy, SourcePath("tests/compatibility/v1"));
    Forge(copy / "full.stow", at, 64, 56);
    for (const char* name : {"full.stow", "delta.stow", ""}) {
      EXPECT_ERROR(View::Open(copy / name), kUnimplemented, named);
    }
    EXPECT_ERROR(Store::RestoreNew(copy / "full.stow", copy / "new"),
                 kUnimplemented, named);
  }
}

}  // namespace
}  // namespace stowtable::test
