// Flips, cuts and deletes each kind of file. The answer must be the right data
// or an error.

#include <fmt/format.h>

#include <algorithm>

#include "base/status.h"
#include "recovery/specimen.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

struct Damaged {
  std::string how;
  std::optional<std::string> bytes;  // nothing: deleted
};

// About `places` of each sort, spread over the file.
std::vector<Damaged> WaysToDamage(const std::string& bytes, size_t places,
                                  Random& random) {
  std::vector<Damaged> ways = {
      {"deleted", std::nullopt},
      {"extended", bytes + std::string(kGarbageRecord)}};
  if (bytes.empty()) return ways;
  ways.push_back({"emptied", ""});
  const size_t stride = (bytes.size() + places - 1) / places;
  for (size_t from = 0; from < bytes.size(); from += stride) {
    const size_t at = from + random() % std::min(stride, bytes.size() - from);
    std::string flipped = bytes;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << random() % 8));
    ways.push_back({fmt::format("flipped at {}", at), flipped});
    if (random() % 2 == 0) {
      ways.push_back({fmt::format("cut at {}", at), bytes.substr(0, at)});
    } else {
      const size_t size = std::min<size_t>(512, bytes.size() - at);
      ways.push_back({fmt::format("zeroed at {}", at),
                      std::string(bytes).replace(at, size, size, '\0')});
    }
  }
  return ways;
}

void WriteDamaged(Image image, const std::string& path, const Damaged& damaged,
                  const TempDir& root) {
  image[path] = damaged.bytes;
  if (!damaged.bytes) image.erase(path);
  WriteImage(image, root.path());
}

absl::Status UnlessDataLoss(const absl::Status& status) {
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

// Export and Find apart, so that one's error does not hide the other's answer.
template <typename Source>
absl::Status CheckRightOrDataLoss(const Source& source, const Tables& tables) {
  for (const auto& [name, rows] : tables) {
    const absl::StatusOr<AnyTable> table =
        source.GetTable({.shared_name = name});
    RETURN_IF_ERROR(UnlessDataLoss(table.status()));
    if (!table.ok()) continue;
    RETURN_IF_ERROR(UnlessDataLoss(CheckFinds(*table, rows)));
    const absl::StatusOr<Rows> read = ReadRows(*table);
    RETURN_IF_ERROR(UnlessDataLoss(read.status()));
    if (read.ok() && *read != rows) {
      return Error(Code::kInternal, "{} exports the wrong rows", name);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDamagedStore(const std::string& root) {
  const Specimen& specimen = TheSpecimen();
  {
    const Image before = ReadImage(root);
    const auto store =
        Store::Open(StoreIn(root), Timeless(OpenMode::kCreateIfMissing));
    if (store.ok()) {
      RETURN_IF_ERROR(CheckRightOrDataLoss(*store, specimen.model().tables));
      // Rewriting damaged rows must not give them fresh checksums.
      store->Compact().IgnoreError();
      RETURN_IF_ERROR(CheckRightOrDataLoss(*store, specimen.model().tables));
    } else {
      RETURN_IF_ERROR(CheckRefusal(store.status(), before, root));
    }
  }
  ASSIGN_OR_RETURN(const RecoveryReport report, RecoverSpecimen(root));
  // The delta is sound, so no table may come back older than it.
  const View delta = Must(View::Open(root + "/" + specimen.delta.snapshot));
  for (const RecoveredTable& table : report.tables) {
    if (table.as_of <
        Must(Must(delta.GetTable(table.name)).Info()).last_write) {
      return Error(Code::kInternal, "{} is older than its snapshot",
                   table.name.shared_name);
    }
  }
  if (report.needed && report.tables.size() != specimen.model().tables.size()) {
    return absl::InternalError("a table vanished without a word");
  }
  return absl::OkStatus();
}

class DamagedStore : public testing::TestWithParam<std::string> {};

TEST_P(DamagedStore, GivesTheRightDataOrAnErrorAndRecovers) {
  Random random(Seed());
  const Image& image = TheSpecimen().closed;
  const std::vector<std::string> paths = PathsWith(image, GetParam());
  ASSERT_FALSE(paths.empty());
  int cases = 0;
  for (const std::string& path : paths) {
    const size_t places = Scale(12, 120) / paths.size() + 1;
    for (const Damaged& damaged :
         WaysToDamage(*image.at(path), places, random)) {
      // Of a kind with many files, the quick mode takes a sample.
      if (random() % Scale(paths.size() / 8 + 1, 1) != 0) continue;
      if (IsLongMode() && random() % Scale(10, 1) != 0) continue;
      const TempDir root;
      WriteDamaged(image, path, damaged, root);
      EXPECT_OK(CheckDamagedStore(root.path())) << path << " " << damaged.how;
      ++cases;
    }
  }
  fmt::print("count: {} damaged files\n", cases);
}

INSTANTIATE_TEST_SUITE_P(Damage, DamagedStore,
                         testing::Values(".log", ".sst", ".blob", "MANIFEST",
                                         "CURRENT", "OPTIONS", "IDENTITY",
                                         "LOCK", "STORE"),
                         [](const auto& info) {
                           return info.param.substr(info.param[0] == '.' ? 1
                                                                         : 0);
                         });

// RocksDB asserts that an ingested key's sequence number is 0, so it must never
// parse a block that it has not checked.
TEST(Damage, ASequenceNumberInATableFileDoesNotAbort) {
  // A segment's file begins with three lengths, a key of 9 bytes and its type.
  constexpr size_t kInSequenceNumber = 15;
  const Image& image = TheSpecimen().closed;
  for (const std::string& path : PathsWith(image, ".sst")) {
    std::string bytes = *image.at(path);
    bytes.at(kInSequenceNumber) ^= 1;
    const TempDir root;
    WriteDamaged(image, path, {"flipped", bytes}, root);
    EXPECT_OK(CheckDamagedStore(root.path())) << path;
  }
}

// A failed restore must leave `store`, which is empty, as it was.
absl::Status CheckDamagedChain(const std::string& delta, const Store& store,
                               bool restore) {
  const Tables& expected = TheSpecimen().delta.after.tables;
  const absl::StatusOr<View> view = View::Open(delta);
  if (!view.ok()) {
    return absl::IsNotFound(view.status()) ? absl::OkStatus()
                                           : UnlessDataLoss(view.status());
  }
  RETURN_IF_ERROR(CheckRightOrDataLoss(*view, expected));
  const absl::Status verified = view->Verify();
  RETURN_IF_ERROR(verified.ok() ? CheckSame(ReadTables(view), expected)
                                : UnlessDataLoss(verified));
  if (!restore) return absl::OkStatus();
  const absl::Status restored = store.Restore(delta);
  RETURN_IF_ERROR(UnlessDataLoss(restored));
  RETURN_IF_ERROR(
      CheckSame(ReadTables(store), restored.ok() ? expected : Tables()));
  return store.ResetContainer("");
}

TEST(Damage, SnapshotsGiveTheRightDataOrAnError) {
  Random random(Seed());
  const Specimen& specimen = TheSpecimen();
  const Image& chain = specimen.chain;
  const TempDir elsewhere;
  const Store store = Must(Store::Open(StoreIn(elsewhere.path())));
  int cases = 0;
  for (const auto& [path, bytes] : chain) {
    for (const Damaged& damaged :
         WaysToDamage(*bytes, Scale(150, 3000), random)) {
      // The ways were chosen while there was still time for them all.
      if (IsLongMode() && random() % Scale(20, 1) != 0) continue;
      const TempDir root;
      WriteDamaged(chain, path, damaged, root);
      ASSERT_OK(CheckDamagedChain(root / specimen.delta.snapshot, store,
                                  /*restore=*/++cases % 16 == 0))
          << path << " " << damaged.how;
    }
  }
  fmt::print("count: {} damaged files\n", cases);
}

// Left to itself, RocksDB makes an empty database here and deletes the rest.
TEST(Damage, AStoreMissingWholeGroupsOfFilesIsNotTakenForNew) {
  const std::vector<std::vector<std::string_view>> groups = {
      {"CURRENT", ".log"},
      {"CURRENT", ".log", "MANIFEST"},
      {".sst"},
      {"store/db/"},
      {"store/db"},
      {"store/db", "STORE"}};
  for (const auto& parts : groups) {
    Image image = TheSpecimen().closed;
    std::erase_if(image, [&](const auto& file) {
      return std::any_of(parts.begin(), parts.end(),
                         [&](std::string_view part) {
                           return file.first.find(part) != std::string::npos;
                         });
    });
    const TempDir root;
    WriteImage(image, root.path());
    EXPECT_OK(CheckRefused(root.path())) << parts.back();
    EXPECT_OK(CheckDamagedStore(root.path())) << parts.back();
  }
}

}  // namespace
}  // namespace stowtable::test
