// Damaged files give the right rows or an error, and never pass Verify.

#include <cstring>

#include "snapshot/block_writer.h"
#include "snapshot/hash_index.h"
#include "snapshot/views.h"
#include "snapshot_generated.h"

namespace stowtable::test {
namespace {

// A full snapshot and a delta, with every kind of block, some several times.
class Damage : public testing::Test {
 protected:
  Damage() {
    FakeTable words({.shared_name = "words",
                     .key_dtype = DType::kString,
                     .value_dtype = DType::kString,
                     .time_to_live = absl::Hours(1)});
    words.Put("one", "eins", 1);
    tables_ = {FakeTable::Numbers("t", 32), words};
    WriteSmall(full_, tables_);
    tables_[0].Remove(4);
    tables_[1].Put("two", "zwei", 2);
    WriteSmall(delta_, tables_, full_);
  }

  testing::AssertionResult IsCaught() const {
    const absl::StatusOr<View> view = View::Open(delta_);
    if (!view.ok()) return IsError(view, Code::kDataLoss, dir_.path());
    const absl::Status read =
        Compare(tables_, internal::ContentOf(*view)->tables);
    if (!read.ok() && !absl::IsDataLoss(read)) return IsOk(read);
    return IsError(view->Verify(), Code::kDataLoss, dir_.path());
  }

  // Changes the full snapshot as only somebody who knows the format would.
  template <typename T, typename Edit>
  void Forge(uint64_t offset, const Edit& edit) const {
    std::string bytes = ReadFile(full_);
    T item;
    std::memcpy(&item, &bytes[offset], sizeof item);
    edit(item);
    std::memcpy(&bytes[offset], &item, sizeof item);
    RepairChecksums(bytes);
    WriteFile(full_, bytes);
  }

  snapshot::Segment LastSegment() const {
    const auto file = Must(snapshot::OpenSnapshotFile(full_));
    return file.parts.at(0)->summary().segments.back();
  }

  const TempDir dir_;
  const std::string full_ = dir_ / "full";
  const std::string delta_ = dir_ / "delta";
  std::vector<FakeTable> tables_;
};

TEST_F(Damage, AFlippedBitInEachByte) {
  for (const std::string& path : {full_, delta_}) {
    const std::string sound = ReadFile(path);
    for (size_t at = 0; at < sound.size(); ++at) {
      std::string bytes = sound;
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << at % 8);
      fs::remove(path);  // ext4 syncs a file that is truncated and rewritten
      WriteFile(path, bytes);
      ASSERT_TRUE(IsCaught()) << path << " at " << at;
    }
    WriteFile(path, sound);
  }
  EXPECT_OK(Verifies(delta_));
}

TEST_F(Damage, ACutAtEachByte) {
  for (const std::string& path : {full_, delta_}) {
    const std::string sound = ReadFile(path);
    for (size_t size = sound.size(); size-- > 0;) {
      fs::resize_file(path, size);
      ASSERT_TRUE(IsError(View::Open(delta_), Code::kDataLoss, path)) << size;
    }
    WriteFile(path, sound);
  }
}

TEST_F(Damage, BytesAddedAtTheEnd) {
  const std::string sound = ReadFile(full_);
  for (const std::string& tail :
       {std::string("\n"), std::string(64, '\0'), sound}) {
    WriteFile(full_, sound + tail);
    EXPECT_TRUE(IsCaught());
  }
}

TEST_F(Damage, SoundChunksInTheWrongPlaceOrFile) {
  const std::string sound = ReadFile(full_);
  constexpr size_t kFirst = sizeof(snapshot::Header);
  constexpr size_t kBytes = 192;  // a block with six rows
  ASSERT_EQ(sound[kFirst + kBytes - 12], 1) << "the kind in a chunk's footer";
  WriteSmall(dir_ / "other", {FakeTable::Numbers("t", 32, 5)});
  for (const std::string& chunk :
       {sound.substr(kFirst + kBytes, kBytes),
        ReadFile(dir_ / "other").substr(kFirst, kBytes)}) {
    WriteFile(full_, std::string(sound).replace(kFirst, kBytes, chunk));
    EXPECT_TRUE(IsCaught());
  }
}

TEST_F(Damage, OnlyKeysInTheDamagedChunkFailAndTheyKeepFailing) {
  DamageRows(full_);
  const auto table = NumbersIn(Must(View::Open(delta_)));
  EXPECT_EQ(Must(table.Get(31)), 0);
  for (int i = 0; i < 2; ++i) {
    EXPECT_ERROR(table.Get(0), kDataLoss, full_ + " is damaged at byte 64");
  }
}

TEST_F(Damage, VerifyReadsAgainWhatWasSoundBefore) {
  const View view = Must(View::Open(delta_));
  ASSERT_OK(Compare(tables_, internal::ContentOf(view)->tables));
  const std::string sound = ReadFile(full_);
  for (size_t at = 0; at < sound.size(); at += snapshot::kBlockAlignment) {
    std::string bytes = sound;
    bytes[at] ^= 1;
    WriteFile(full_, bytes);
    ASSERT_TRUE(IsError(view.Verify(), Code::kDataLoss, full_)) << at;
  }
}

TEST_F(Damage, AFileCutWhileOpenIsAnErrorForChunksNotYetRead) {
  const View view = Must(View::Open(full_));
  fs::resize_file(full_, 0);
  EXPECT_ERROR(NumbersIn(view).Get(0), kDataLoss, full_);
  EXPECT_ERROR(view.Verify(), kDataLoss, full_);
}

TEST_F(Damage, ANewerVersionIsRefusedByName) {
  Forge<snapshot::Header>(0, [](auto& header) { header.version = 2; });
  EXPECT_ERROR(View::Open(delta_), kUnimplemented,
               full_ + " has snapshot format version 2");
}

TEST_F(Damage, AnUnknownFeatureIsRefusedByName) {
  Forge<snapshot::Header>(0, [](auto& header) { header.features = 0x40; });
  EXPECT_ERROR(View::Open(full_), kUnimplemented, "features 0x40");
}

TEST_F(Damage, AForgedIndexThatLeadsOutOfTheSegment) {
  Forge<snapshot::Bucket>(LastSegment().index.offset, [](auto& bucket) {
    bucket.places[0].chunk = 1;
    bucket.places[1].row = 2;
  });
  const View view = Must(View::Open(full_));
  EXPECT_ERROR(NumbersIn(view).Get(30), kDataLoss, "index is malformed");
  EXPECT_ERROR(NumbersIn(view).Get(31), kDataLoss, "index is malformed");
  EXPECT_ERROR(view.Verify(), kDataLoss, "index does not match");
}

TEST_F(Damage, AForgedIndexThatNeverEnds) {
  Forge<snapshot::Bucket>(LastSegment().index.offset,
                          [](auto& bucket) { bucket.overflow = ~0U; });
  const View view = Must(View::Open(full_));
  EXPECT_ERROR(NumbersIn(view).Get(99), kDataLoss, "index is malformed");
  EXPECT_ERROR(view.Verify(), kDataLoss, "index does not match");
}

TEST_F(Damage, AForgedDirectoryThatClaimsGigabytes) {
  Forge<uint32_t>(LastSegment().directory.offset,
                  [](uint32_t& size) { size = ~0U; });
  EXPECT_ERROR(Verifies(full_), kDataLoss, "does not fit");
}

TEST_F(Damage, ForgedKeysOutOfOrder) {
  Forge<uint64_t>(ReadFile(full_).find(KeyOf(2)),
                  [](uint64_t& key) { key = 0; });
  auto rows = NumbersIn(Must(View::Open(full_))).Rows();
  EXPECT_ERROR(rows.status(), kDataLoss, "out of order");
}

TEST_F(Damage, AForgedParentNameCannotLeaveTheFolder) {
  std::string bytes = ReadFile(delta_);
  bytes.replace(bytes.rfind("full"), 4, "../x");
  RepairChecksums(bytes);
  WriteFile(delta_, bytes);
  EXPECT_ERROR(View::Open(delta_), kDataLoss, "misnamed");
}

TEST_F(Damage, VerifyReportsProgressAndCanBeCancelled) {
  const View view = Must(View::Open(full_));
  int64_t expected = 0;
  EXPECT_ERROR(view.Verify([&](int64_t, int64_t total) {
    expected = total;
    return false;
  }),
               kCancelled, "");
  EXPECT_EQ(expected, 33);
}

// Writes an empty table as a later release, or an enemy, might.
void WriteByHand(const std::string& path, std::string_view definition,
                 std::string_view section) {
  using snapshot::BlockKind;
  snapshot::BlockWriter out(Must(PendingFile::Create(path)), {});
  flatbuffers::FlatBufferBuilder builder;
  const auto add = [&](BlockKind kind, auto root) {
    builder.Finish(root);
    const auto* bytes = reinterpret_cast<char*>(builder.GetBufferPointer());
    const auto block = Must(out.Add(kind, {bytes, builder.GetSize()}));
    builder.Clear();
    return std::vector{fb::SnapshotExtent(block.offset, block.size)};
  };
  ASSERT_OK(out.Add(BlockKind{99}, section));
  const std::vector<uint8_t> stored(definition.begin(), definition.end());
  const std::vector sections = {static_cast<uint32_t>(section.size())};
  const fb::State state;
  const auto tables =
      add(BlockKind::kTable,
          fb::CreateSnapshotTableDirect(builder, &stored, &state, nullptr,
                                        nullptr, nullptr, &sections));
  add(BlockKind::kTrailer, fb::CreateSnapshotTrailerDirect(
                               builder, nullptr, nullptr, 0, nullptr, &tables));
  ASSERT_OK(out.Publish());
}

TEST_F(Damage, AnUnknownSectionIsSkippedAndStillChecked) {
  WriteByHand(full_, EncodeDefinition(tables_[0].options()), "a later index");
  EXPECT_OK(Verifies(full_));
  DamageRows(full_);
  EXPECT_EQ(VersionIn(NumbersIn(Must(View::Open(full_)))), -1);
  EXPECT_ERROR(Verifies(full_), kDataLoss, "at byte 64");
}

TEST_F(Damage, AttributesThatShareBytesCannotOutgrowTheFile) {
  flatbuffers::FlatBufferBuilder builder;
  const auto shared = builder.CreateVector(std::vector<uint8_t>(4000));
  std::vector<flatbuffers::Offset<fb::Attribute>> list(100);
  for (uint8_t i = 0; i < 100; ++i) {
    list[i] = fb::CreateAttribute(builder, builder.CreateVector(&i, 1), shared);
  }
  const std::vector<uint8_t> name = {'t'};
  constexpr auto kInt64 = static_cast<uint8_t>(DType::kInt64);
  builder.Finish(fb::CreateDefinitionDirect(builder, 0, nullptr, &name, kInt64,
                                            kInt64, nullptr, nullptr, 0, 0.5F,
                                            0, &list));
  const std::string_view definition(
      reinterpret_cast<char*>(builder.GetBufferPointer()), builder.GetSize());
  ASSERT_OK(DecodeDefinition(definition));
  WriteByHand(full_, definition, "x");
  EXPECT_ERROR(View::Open(full_), kDataLoss, "malformed");
}

}  // namespace
}  // namespace stowtable::test
