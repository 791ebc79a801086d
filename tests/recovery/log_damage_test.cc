// Damage to RocksDB's logs, the write-ahead log and the MANIFEST, aimed at
// their records. RocksDB alone opens many of these with rows missing.

#include <fmt/format.h>

#include <cstring>

#include "base/status.h"
#include "recovery/specimen.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// A log is blocks of fragments, each with a checksum, a length and a type.
constexpr size_t kBlockBytes = 32 << 10;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kLengthAt = 4;
constexpr size_t kTypeAt = 6;

// Where each record starts, and then the end of the log.
std::vector<size_t> RecordsOf(const std::string& log) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < log.size();) {
    const char type = log[at + kTypeAt];
    if (type == 1 || type == 2) starts.push_back(at);  // whole, or first part
    uint16_t length = 0;
    std::memcpy(&length, &log[at + kLengthAt], sizeof length);
    at += kHeaderBytes + length;
    const size_t room = kBlockBytes - at % kBlockBytes;
    if (room < kHeaderBytes) at += room;
  }
  starts.push_back(log.size());
  return starts;
}

Tables FirstWrites(size_t count) {
  Rows rows;
  for (int64_t i = 0; i < static_cast<int64_t>(count); ++i) rows[i] = i;
  return {{"counts", rows}};
}

// A closed store whose log ends with one record for each of its writes.
class LogDamage : public testing::Test {
 protected:
  void Write(size_t writes) {
    const TempDir root;
    const Store store =
        Must(Store::Open(StoreIn(root.path()), Timeless(OpenMode::kMustBeNew)));
    const auto table =
        Must(store.OpenTable<int64_t, int64_t>(OptionsOf("counts")));
    early_floor_ = ReadFile(root / "store/STORE");
    for (size_t i = 0; i < writes; ++i) ASSERT_OK(table.Put(i, i));
    ASSERT_OK(store.Close());
    image_ = ReadImage(root.path());
    log_path_ = PathsWith(image_, ".log").back();
    starts_ = RecordsOf(log());
    if (starts_.size() <= writes) throw std::runtime_error("Close has folded");
    starts_.erase(starts_.begin(),
                  starts_.end() - 1 - static_cast<int>(writes));
  }

  std::string& log() { return *image_.at(log_path_); }
  // As if the process had died before noting any of the writes in STORE.
  void ForgetTheFloor() { image_["store/STORE"] = early_floor_; }
  // The first write whose record starts at `offset` or later.
  size_t WriteFrom(size_t offset) const {
    return std::lower_bound(starts_.begin(), starts_.end(), offset) -
           starts_.begin();
  }
  // As if RocksDB had switched logs before this write, in the first block.
  void StartANewLogAt(size_t write) {
    ASSERT_LT(log().size(), kBlockBytes);
    image_["store/db/000900.log"] = log().substr(starts_[write]);
    log().resize(starts_[write]);
  }

  void ExpectOpensWith(size_t writes) {
    const TempDir root;
    WriteImage(image_, root.path());
    EXPECT_OK(
        CheckSame(Must(Inspect(root.path())).tables, FirstWrites(writes)));
  }
  void ExpectRefusedAndRecoveredTo(size_t writes) {
    const TempDir root;
    WriteImage(image_, root.path());
    ASSERT_OK(CheckRefused(root.path()));
    const RecoveryReport report = Must(Store::Recover(StoreIn(root.path())));
    ASSERT_EQ(report.tables.size(), 1);
    EXPECT_EQ(report.tables[0].source, RecoveredTable::Source::kSalvaged);
    EXPECT_OK(
        CheckSame(Must(Inspect(root.path())).tables, FirstWrites(writes)));
  }

  Image image_;
  std::string log_path_;
  std::string early_floor_;
  std::vector<size_t> starts_;
};

TEST_F(LogDamage, AFlippedBitIsRefused) {
  Write(500);
  log()[starts_[100] + 20] ^= 1;
  ExpectRefusedAndRecoveredTo(100);
}

TEST_F(LogDamage, AFlippedBitIsRefusedWithoutTheFloor) {
  Write(500);
  ForgetTheFloor();
  log()[starts_[100] + 20] ^= 1;
  // Sound records follow the damage, so the table must not be called intact.
  ExpectRefusedAndRecoveredTo(100);
}

TEST_F(LogDamage, AnAcknowledgedRecordCutShortIsRefused) {
  Write(500);
  log().pop_back();
  ExpectRefusedAndRecoveredTo(499);
}

TEST_F(LogDamage, ARecordCutShortInFlightIsDropped) {
  Write(500);
  ForgetTheFloor();
  log().pop_back();
  ExpectOpensWith(499);
}

TEST_F(LogDamage, AZeroFilledLastRecordIsRefused) {
  Write(500);
  const size_t size = log().size();
  log().resize(starts_[499] + kHeaderBytes);
  log().resize(size);
  ExpectRefusedAndRecoveredTo(499);
}

TEST_F(LogDamage, GarbageAfterTheLastRecordCostsNoWrite) {
  Write(500);
  log() += kGarbageRecord;
  ExpectRefusedAndRecoveredTo(500);
}

// To RocksDB this looks like a record that was being written.
TEST_F(LogDamage, ALengthFlippedInTheLastBlockIsRefused) {
  Write(100);
  ASSERT_LT(log().size(), kBlockBytes);
  log()[starts_[70] + kLengthAt + 1] ^= 0x40;
  ExpectRefusedAndRecoveredTo(70);
}

// RocksDB takes the zeros for preallocated space and goes on with the next
// block. The floor is no help, since the last write is there.
TEST_F(LogDamage, AGapOfZerosIsRefused) {
  Write(500);
  const size_t last_block = log().size() / kBlockBytes * kBlockBytes;
  const size_t first_lost = WriteFrom(last_block - kBlockBytes / 2);
  const size_t first_after = WriteFrom(last_block);
  ASSERT_LT(first_after, 500);
  const std::string after = log().substr(starts_[first_after]);
  log().resize(starts_[first_lost]);
  log().resize(last_block);
  log() += after;
  ExpectRefusedAndRecoveredTo(first_lost);
}

TEST_F(LogDamage, AnOlderLogThatWasCutIsRefused) {
  Write(100);
  StartANewLogAt(60);
  ExpectOpensWith(100);
  for (const size_t size : {starts_[40] + 20, starts_[40]}) {
    log().resize(size);
    ExpectRefusedAndRecoveredTo(40);
  }
}

TEST_F(LogDamage, ADeletedLogIsRefused) {
  Write(100);
  StartANewLogAt(60);
  for (const std::string& path : PathsWith(image_, ".log")) {
    Image image = image_;
    if (image.at(path)->empty()) continue;
    image.erase(path);
    const TempDir root;
    WriteImage(image, root.path());
    EXPECT_OK(CheckRefused(root.path())) << path;
  }
}

// The limit of detection that docs/durability.md states.
TEST_F(LogDamage, ALostEndAboveTheFloorLooksLikeACrash) {
  Write(100);
  ForgetTheFloor();
  log().resize(starts_[70]);
  ExpectOpensWith(70);
}

// That limit lasts only until the floor is next written.
TEST_F(LogDamage, TheFloorFollowsWritesWithoutAClose) {
  const TempDir root;
  const Store store = Must(Store::Open(StoreIn(root.path())));
  const auto table =
      Must(store.OpenTable<int64_t, int64_t>(OptionsOf("counts")));
  const std::string floor = ReadFile(root / "store/STORE");
  ASSERT_OK(table.Put(0, 0));
  ASSERT_TRUE(
      Eventually([&] { return ReadFile(root / "store/STORE") != floor; }));
  image_ = ReadImage(root.path());
  log_path_ = PathsWith(image_, ".log").back();
  log().pop_back();
  ExpectRefusedAndRecoveredTo(0);
}

// Each cut leaves a MANIFEST that RocksDB finds sound, and that has it delete
// the files which the lost records named.
TEST_F(LogDamage, AManifestCutBetweenRecordsLosesNothingQuietly) {
  Workload workload = TheSpecimen().workload;
  const TempDir source;
  WriteImage(TheSpecimen().closed, source.path());
  Service service(source.path(), kPlain, 1);
  ASSERT_OK(service.Open());
  for (const Action action :
       {Action::kCommit, Action::kFold, Action::kReplace, Action::kCommit,
        Action::kMerge, Action::kCommit}) {
    ASSERT_OK(workload.Make(action, "weights").run(service));
  }
  ASSERT_OK(service.Close());

  image_ = ReadImage(source.path());
  log_path_ = PathsWith(image_, "MANIFEST").back();
  starts_ = RecordsOf(log());
  int refused = 0;
  for (starts_.pop_back(); !starts_.empty(); starts_.pop_back()) {
    SCOPED_TRACE(fmt::format("cut at {}", starts_.back()));
    log().resize(starts_.back());
    const TempDir root;
    WriteImage(image_, root.path());
    const absl::StatusOr<Model> found = Inspect(root.path());
    if (found.ok()) {
      EXPECT_OK(CheckAmong(*found, {&workload.model(), 1}));
    } else {
      EXPECT_OK(CheckRefusal(found.status(), image_, root.path()));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace stowtable::test
