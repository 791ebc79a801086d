#include "rows/batch.h"

#include <random>

#include "batch_generated.h"
#include "stowtable/types.h"
#include "support/support.h"

namespace stowtable {
namespace {

constexpr Layout kStringsLayout{kVariableWidth, kVariableWidth, true};

BatchBuffer RandomBatch(const Layout& layout, size_t rows,
                        std::mt19937_64& random) {
  const auto item = [&random](size_t width) {
    std::string bytes(width == kVariableWidth ? random() % 9 : width, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  BatchBuffer buffer(layout);
  for (size_t i = 0; i < rows; ++i) {
    buffer.Add(Row{item(layout.key_width), item(layout.value_width),
                   static_cast<int64_t>(random()), random() % 4 == 0});
  }
  return buffer;
}

std::string BytesOf(const Batch& batch) {
  return std::string(test::Must(EncodeBatch(batch)).view());
}

// A copy with nothing after it, so that a sanitizer sees any read past the end.
std::vector<char> Exactly(std::string_view bytes) {
  return {bytes.begin(), bytes.end()};
}

absl::StatusOr<Batch> Decode(const std::vector<char>& bytes,
                             const Layout& layout) {
  return DecodeBatch({bytes.data(), bytes.size()}, layout);
}

TEST(Batch, EveryLayoutRoundTrips) {
  std::mt19937_64 random(test::Seed());
  for (const size_t key_width : {size_t{4}, size_t{24}, kVariableWidth}) {
    for (const size_t value_width : {size_t{0}, size_t{3}, kVariableWidth}) {
      for (size_t rows = 0; rows < 40; ++rows) {
        const Layout layout{key_width, value_width, rows % 2 == 0};
        const BatchBuffer buffer = RandomBatch(layout, rows, random);
        const Batch wrote = buffer.batch();
        const std::vector<char> bytes = Exactly(BytesOf(wrote));
        const Batch read = test::Must(Decode(bytes, layout));
        ASSERT_EQ(read.size(), rows);
        for (size_t i = 0; i < rows; ++i) {
          ASSERT_EQ(read[i].key, wrote[i].key);
          ASSERT_EQ(read[i].value, wrote[i].value);
          ASSERT_EQ(read[i].stamp, wrote[i].stamp);
          ASSERT_EQ(read[i].removed, wrote[i].removed);
        }
      }
    }
  }
}

TEST(Batch, OnlyEmptyStringsAreStillRows) {
  BatchBuffer buffer(kStringsLayout);
  buffer.Add(Row{"", "", 7});
  const std::vector<char> bytes = Exactly(BytesOf(buffer.batch()));
  const Batch read = test::Must(Decode(bytes, kStringsLayout));
  ASSERT_EQ(read.size(), 1U);
  EXPECT_EQ(read[0].stamp, 7);
}

TEST(Batch, AnotherLayoutIsDataLoss) {
  BatchBuffer buffer({8, 4});
  buffer.Add(Row{"12345678", "abcd"});
  const std::vector<char> bytes = Exactly(BytesOf(buffer.batch()));
  EXPECT_ERROR(Decode(bytes, {3, 4}), kDataLoss, "keys");
  EXPECT_ERROR(Decode(bytes, {kVariableWidth, 4}), kDataLoss, "keys");
  EXPECT_ERROR(Decode(bytes, {8, 2}), kDataLoss, "values");
  EXPECT_ERROR(Decode(bytes, {8, 4, true}), kDataLoss, "times");
}

TEST(Batch, AMisalignedStartIsDataLoss) {
  const std::vector<char> bytes = Exactly("1234" + BytesOf({}));
  EXPECT_ERROR(DecodeBatch({bytes.data() + 4, bytes.size() - 4}, {8, 4}),
               kDataLoss, "misaligned");
}

TEST(Batch, OffsetsMustSpanTheDataInOrder) {
  const auto decode = [](const std::vector<uint32_t>& offsets, size_t size) {
    flatbuffers::FlatBufferBuilder out;
    const std::vector<uint8_t> data(size);
    out.Finish(
        fb::CreateBatch(out, fb::CreateColumnDirect(out, &data, &offsets)));
    const std::vector<char> bytes(out.GetBufferPointer(),
                                  out.GetBufferPointer() + out.GetSize());
    return Decode(bytes, {kVariableWidth, 0}).status();
  };
  EXPECT_OK(decode({0, 1, 1, 4}, 4));
  EXPECT_OK(decode({0, kMaxKeyBytes}, kMaxKeyBytes));
  EXPECT_ERROR(decode({0, kMaxKeyBytes + 1}, kMaxKeyBytes + 1), kDataLoss,
               "keys");
  for (const std::vector<uint32_t>& offsets :
       std::vector<std::vector<uint32_t>>{
           {}, {1, 4}, {0, 3}, {0, 5}, {0, 3, 2, 4}, {0, UINT32_MAX, 4}}) {
    EXPECT_ERROR(decode(offsets, 4), kDataLoss, "keys");
  }
}

TEST(Batch, DamageIsRefusedOrStaysInBounds) {
  std::mt19937_64 random(test::Seed());
  size_t refused = 0;
  const auto check = [&refused](std::string_view text, const Layout& layout) {
    const std::vector<char> bytes = Exactly(text);
    const absl::StatusOr<Batch> batch = Decode(bytes, layout);
    if (!batch.ok()) {
      EXPECT_ERROR(batch, kDataLoss, "batch");
      ++refused;
      return;
    }
    for (size_t i = 0; i < batch->size(); ++i) {
      for (const std::string_view item : {(*batch)[i].key, (*batch)[i].value}) {
        EXPECT_TRUE(item.empty() ||
                    (item.data() >= bytes.data() &&
                     item.data() + item.size() <= bytes.data() + bytes.size()));
      }
    }
  };
  for (const Layout& layout : {kStringsLayout, Layout{8, 4}}) {
    const std::string whole = BytesOf(RandomBatch(layout, 6, random).batch());
    for (size_t at = 0; at < whole.size(); ++at) {
      check(whole.substr(0, at), layout);
      for (int bit = 0; bit < 8; ++bit) {
        std::string flipped = whole;
        flipped[at] = static_cast<char>(flipped[at] ^ (1 << bit));
        check(flipped, layout);
      }
    }
  }
  EXPECT_GT(refused, 1000U);
}

TEST(Batch, PastTheLimitIsRefusedUnread) {
  const Batch huge{.removals = Column("", kMaxBatchBytes / 8 + 1, size_t{8})};
  EXPECT_ERROR(EncodeBatch(huge), kInvalidArgument, "past the limit");
}

}  // namespace
}  // namespace stowtable
