#include "dense/dense_table.h"

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "support/support.h"

namespace stowtable {
namespace {

TEST(Bucket, VectorMatchEqualsItsPortableTwin) {
  std::mt19937_64 random(test::Seed());
  // Tags that agree in one half only are what a vector compare could confuse.
  const auto tag = [&random] { return (random() % 3) << 32 | random() % 3; };
  for (int round = 0; round < 5000; ++round) {
    Bucket bucket{};
    for (uint64_t& slot : bucket.tags) slot = tag();
    bucket.used = random() & Bucket::kAllSlots;
    const uint64_t wanted = tag();
    ASSERT_EQ(bucket.Match(wanted), bucket.PortableMatch(wanted));
  }
}

TEST(Index, EqualTagsAndSaturatedCountsStillFindEveryRow) {
  constexpr uint32_t kRows = 300;  // more than `overflow` can count
  Index index(kRows / Bucket::kSlots);
  for (uint32_t row = 0; row < kRows; ++row) index.Insert(UINT64_MAX, row);
  const auto find = [&index](uint32_t wanted) {
    return index.Find(UINT64_MAX, [=](uint32_t row) { return row == wanted; });
  };
  for (uint32_t row = 0; row + 1 < kRows; ++row) {
    ASSERT_TRUE(find(row));
    index.Erase(find(row));
    ASSERT_FALSE(find(row));
    ASSERT_TRUE(find(kRows - 1));
  }
}

// A write of three rows in which keys come, go and are marked as removed, so
// that many fall between the start of a new index and the switch to it.
TEST(DenseTable, WritesDuringGrowthReachTheNewIndex) {
  constexpr Layout kLayout{8, 8};
  std::mt19937_64 random(test::Seed());
  DenseTable table({kLayout});
  std::vector<uint64_t> keys;
  std::vector<uint8_t> present;
  int growths_built_ahead = 0;
  while (keys.size() < 20000) {
    const uint64_t number = keys.size();
    keys.push_back(number);
    present.push_back(1);
    BatchBuffer batch(kLayout);
    batch.Add(Row{BytesOf(number), BytesOf(number)});
    for (const uint64_t half : {0, 1}) {
      if (number < 2) break;
      const uint64_t old = random() % (number / 2) * 2 + half;
      present[old] = random() % 4 != 0;
      batch.Add(Row{BytesOf(old), BytesOf(old), 0, present[old] == 0});
    }
    const size_t bytes = table.bytes();
    table.BuildAhead(batch.size());
    const size_t last_step = table.bytes() - bytes;
    if (table.Reserve(batch.size()).buckets() > 0) {
      growths_built_ahead += last_step < table.slots();  // a tenth of its bytes
    }
    StagedBatch staged(kLayout, batch.batch());
    table.Apply(staged, 1, /*keep_removals=*/random() % 2 == 0);
  }
  EXPECT_GE(growths_built_ahead, 3);

  ColumnBuffer column(8);
  for (const uint64_t& key : keys) column.Add(BytesOf(key));
  std::vector<uint8_t> found(keys.size());
  std::vector<uint64_t> values = keys;
  table.Find(column.column(),
             {found.data(), reinterpret_cast<char*>(values.data())}, nullptr);
  EXPECT_EQ(found, present);
  EXPECT_EQ(values, keys);
}

// What the table must hold, and the epoch in which each key was last written.
class DenseModel : public testing::TestWithParam<Layout> {
 protected:
  struct Entry {
    std::optional<std::string> value;
    uint32_t epoch = 0;
  };
  static constexpr size_t kKeys = 1500;

  static std::string Bytes(uint64_t number, size_t width) {
    std::string bytes = std::to_string(number);
    bytes.resize(width == kVariableWidth ? 4 + number % 40 : width, '.');
    return bytes;
  }

  void Write() {
    BatchBuffer batch(GetParam());
    std::set<std::string> seen;
    for (size_t left = random_() % 300; left > 0; --left) {
      const std::string key = Bytes(random_() % kKeys, GetParam().key_width);
      if (!seen.insert(key).second) continue;
      const std::string value = Bytes(random_(), GetParam().value_width);
      const bool removed = random_() % 4 == 0;
      batch.Add(Row{key, value, epoch_, removed});
      model_[key] = {removed ? std::nullopt : std::optional(value), epoch_};
    }
    StagedBatch staged(GetParam(), batch.batch());
    table_.BuildAhead(batch.size());
    table_.Reserve(batch.size());
    table_.Apply(staged, epoch_, /*keep_removals=*/true);
  }

  void Check() {
    ColumnBuffer keys(GetParam().key_width);
    for (size_t i = 0; i < kKeys; ++i) keys.Add(Bytes(i, GetParam().key_width));
    const size_t width = GetParam().value_width;
    std::vector<uint8_t> found(kKeys, 2);
    std::vector<std::string> strings(kKeys);
    std::string fixed(width == kVariableWidth ? 0 : kKeys * width, '\0');
    std::vector<uint32_t> unknown;
    table_.Find(keys.column(),
                width == kVariableWidth
                    ? Answers{.found = found.data(), .strings = strings.data()}
                    : Answers{found.data(), fixed.data()},
                &unknown);
    for (const uint32_t i : unknown) {
      const auto entry = model_.find(std::string(keys.column()[i]));
      if (entry == model_.end()) continue;
      ASSERT_LE(entry->second.epoch, safe_epoch_) << "evicted too early";
      model_.erase(entry);
    }
    size_t rows = 0;
    for (size_t i = 0; i < kKeys; ++i) {
      const auto entry = model_.find(std::string(keys.column()[i]));
      const bool present = entry != model_.end() && entry->second.value;
      ASSERT_EQ(found[i], present);
      if (!present) continue;
      ++rows;
      ASSERT_EQ(
          width == kVariableWidth ? strings[i] : fixed.substr(i * width, width),
          entry->second.value);
    }
    ASSERT_EQ(table_.rows(), rows);
    ASSERT_EQ(table_.entries(), model_.size());
  }

  std::mt19937_64 random_{test::Seed()};
  DenseTable table_{{GetParam(), 0, 0.95F, /*evictable=*/true}};
  std::map<std::string, Entry> model_;
  uint32_t epoch_ = 1;
  uint32_t safe_epoch_ = 0;
};

TEST_P(DenseModel, AgreesWithAMapThroughGrowthEvictionAndShrinking) {
  size_t evicted = 0;
  for (int step = 0; step < 60; ++step) {
    Write();
    if (step % 5 == 0) safe_epoch_ = epoch_++;
    if (step % 7 == 3) evicted += table_.EvictFor(200, 1000, safe_epoch_);
    if (step % 11 == 10) {
      const size_t before = table_.bytes();
      evicted += table_.Shrink(0.5, 0, safe_epoch_);
      EXPECT_LT(table_.bytes(), before);
    }
    ASSERT_NO_FATAL_FAILURE(Check()) << "step " << step;
  }
  EXPECT_GT(evicted, 0U);
}

TEST(DenseTable, ReadersSeeRightRowsBetweenTheShortStepsOfAShrink) {
  constexpr Layout kLayout{8, 8};
  constexpr uint64_t kRows = 50'000;
  DenseTable table({kLayout, 0, 0.8F, /*evictable=*/true});
  BatchBuffer rows(kLayout);
  for (uint64_t i = 0; i < kRows; ++i) rows.Add(Row{BytesOf(i), BytesOf(i)});
  StagedBatch staged(kLayout, rows.batch());
  table.BuildAhead(kRows);
  table.Reserve(kRows);
  table.Fill(staged, kRows);

  int steps = 0;
  std::vector<uint8_t> found(kRows);
  std::vector<uint64_t> values(kRows);
  table.Shrink(0.9, 0, 0, [&](absl::FunctionRef<void()> step) {
    const size_t before = table.rows();
    step();
    ++steps;
    EXPECT_LE(before - table.rows(), kRows / 16);
    // Looking for them all would keep them all from being evicted.
    if (table.rows() > kRows / 10) return;
    table.Find(rows.batch().keys,
               {found.data(), reinterpret_cast<char*>(values.data())}, nullptr);
    size_t right = 0;
    for (uint64_t i = 0; i < kRows; ++i)
      right += found[i] != 0 && values[i] == i ? 1 : 0;
    EXPECT_EQ(right, table.rows());
  });
  EXPECT_LE(table.rows(), kRows / 10);
  EXPECT_GT(steps, 32);
}

INSTANTIATE_TEST_SUITE_P(
    Layouts, DenseModel,
    testing::Values(Layout{8, 64}, Layout{4, 4}, Layout{8, 0},
                    Layout{16, 300, true}, Layout{kVariableWidth, 8},
                    Layout{kVariableWidth, kVariableWidth, true}));

}  // namespace
}  // namespace stowtable
