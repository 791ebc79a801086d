// The parts of a segment, and the cache that holds some of them.

#include <random>
#include <set>

#include "base/hash.h"
#include "storage/rocks/piece_cache.h"
#include "storage/runs/key_filter.h"
#include "storage/runs/section.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

TEST(Piece, IsSoundOnlyAtItsOwnAddress) {
  ByteBuffer bytes;
  AppendPiece({Column("abcdef", 2, 3), {}}, /*segment=*/7, /*section=*/1,
              bytes);
  const auto piece = ParsePiece(bytes.view(), {7, 1, 0}, 3, 1);
  ASSERT_TRUE(piece.has_value());
  EXPECT_EQ(piece.value_or(Piece()).first[1], "def");
  for (const PieceAddress other : {PieceAddress{8, 1, 0}, {7, 0, 0}, {7, 1, 8}})
    EXPECT_FALSE(ParsePiece(bytes.view(), other, 3, 1));
}

TEST(KeyDirectory, LeadsEveryKeyToTheStretchThatWouldHoldIt) {
  std::mt19937_64 random(Seed());
  for (int round = 0; round < 200; ++round) {
    const std::string prefix(random() % 2 * (random() % 20), 'p');
    std::set<std::string> keys;
    for (size_t count = 1 + random() % 60; count > 0; --count) {
      std::string key = random() % 20 == 0 ? "" : prefix;
      for (size_t i = random() % 12; i > 0; --i) key += "\0a\xff"[random() % 3];
      keys.insert(key);
    }
    KeyDirectoryBuilder<PagePlace> builder;
    std::vector<size_t> stretches;
    for (std::string_view before; const std::string& key : keys) {
      if (builder.size() == 0 || random() % 3 == 0)
        builder.Add(SeparatorBetween(before, key), {});
      stretches.push_back(builder.size() - 1);
      before = key;
    }
    ByteBuffer bytes;
    builder.MoveTo(1, 0, bytes);
    KeyDirectory<PagePlace> directory;
    ASSERT_TRUE(directory.Parse(bytes.view(), {1, 0, 0}));
    for (size_t i = 0; const std::string& key : keys)
      ASSERT_EQ(directory.Find(key), stretches[i++]) << ToHex(key);
  }
}

TEST(KeyFilter, PassesAllItsKeysAndFewOthers) {
  constexpr uint64_t kKeys = 20'000;
  std::vector<uint64_t> hashes(kKeys);
  for (uint64_t key = 0; key < kKeys; ++key) hashes[key] = Hash(BytesOf(key));
  ByteBuffer bytes;
  KeyFilter::Append(hashes, 1, 0, bytes);
  KeyFilter filter;
  ASSERT_TRUE(filter.Parse(bytes.view(), {1, 0, 0}));
  size_t others = 0;
  for (uint64_t key = 0; key < kKeys; ++key) {
    ASSERT_TRUE(filter.MayHold(hashes[key]));
    others += filter.MayHold(Hash(BytesOf(key + kKeys))) ? 1 : 0;
  }
  EXPECT_LT(others, kKeys / 40);
}

TEST(PieceCache, StaysWithinItsLimitAndPrefersSmallPieces) {
  constexpr size_t kLimit = 1 << 20;
  PieceCache cache;
  const auto key = [](uint64_t i) {
    return PieceCache::Key{Hash(BytesOf(i / 8)), i % 8};
  };
  for (uint64_t i = 0; i < 1000; ++i) {
    cache.Insert(key(i), std::make_shared<uint64_t>(i),
                 i % 2 == 0 ? 1000 : 10'000, kLimit);
    ASSERT_LE(cache.bytes(), kLimit);
  }
  std::array<int, 2> kept{};
  for (uint64_t i = 0; i < 1000; ++i) {
    const auto piece = cache.Find<uint64_t>(key(i));
    if (piece == nullptr) continue;
    EXPECT_EQ(*piece, i);
    ++kept[i % 2];
    cache.Erase(key(i));
  }
  EXPECT_GT(kept[0], kept[1]);
  EXPECT_EQ(cache.bytes(), 0U);
  cache.Insert(key(0), std::make_shared<uint64_t>(), kLimit + 1, kLimit);
  EXPECT_EQ(cache.Find<uint64_t>(key(0)), nullptr);
}

}  // namespace
}  // namespace stowtable::test
