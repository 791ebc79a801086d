#include "dense/dense_table.h"

#include <functional>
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

TEST(Index, TagsThatComeAndGoLeaveItAsIfNewlyBuilt) {
  std::mt19937_64 random(test::Seed());
  for (const size_t buckets : {1, 2, 3, 100}) {
    Index index(buckets);
    std::vector<uint64_t> tags(buckets * 4);
    for (uint64_t& tag : tags) index.Insert(tag = random(), 0);
    for (int step = 0; step < 5000; ++step) {
      uint64_t& tag = tags[random() % tags.size()];
      const Slot slot = index.Find(tag, [](uint32_t) { return true; });
      ASSERT_TRUE(slot);
      index.Erase(slot);
      index.Insert(tag = random(), 0);
    }
    Index fresh(buckets);
    for (const uint64_t tag : tags) fresh.Insert(tag, 0);
    for (size_t i = 0; i < buckets; ++i)
      ASSERT_EQ(index.At(i)->overflow, fresh.At(i)->overflow);
  }
}

// The rows that ElasticIndex has for `tags` are their positions.
void ExpectAllFound(const ElasticIndex& index,
                    const std::vector<uint64_t>& tags) {
  for (uint32_t i = 0; i < tags.size(); ++i) {
    ASSERT_TRUE(index.For(tags[i]).Find(tags[i],
                                        [i](uint32_t row) { return row == i; }))
        << "tag " << tags[i];
  }
}

TEST(ElasticIndex, TagsThatOverflowAreFoundAtEachStepOfAMove) {
  std::mt19937_64 random(test::Seed());
  for (int round = 0; round < 200; ++round) {
    const size_t from = 1 + random() % 40;
    const size_t to = 1 + random() % 40;
    const size_t room = std::min(from, to) * Bucket::kSlots;
    ElasticIndex index(from);
    std::vector<uint64_t> tags;
    const auto add = [&] {
      if (tags.size() == room) return;
      // Crowded at the end, or at the edges of homes.
      const uint64_t edge = UINT64_MAX / from * (random() % from);
      const uint64_t tag = random() % 2 == 0 ? UINT64_MAX - random() / 8
                                             : edge + random() % 64 - 16;
      index.For(tag).Insert(tag, tags.size());
      tags.push_back(tag);
    };
    while (tags.size() < room / 2) add();
    for (index.BeginMove(Index(to)); index.moving();) {
      add();
      index.Move(1 + random() % 3);
      ASSERT_NO_FATAL_FAILURE(ExpectAllFound(index, tags));
    }
    size_t slots = 0;
    index.ForEach([&slots](Slot) { ++slots; });
    ASSERT_EQ(slots, tags.size());
  }
}

TEST(ElasticIndex, GivingMemoryBackSparesTagsThatWentRoundTheEnd) {
  constexpr size_t kBuckets = 3 * Mapping::kHugePageBytes / sizeof(Bucket);
  ElasticIndex index(kBuckets);
  const std::vector<uint64_t> tags(400, UINT64_MAX);
  for (uint32_t i = 0; i < tags.size(); ++i)
    index.For(tags[i]).Insert(tags[i], i);
  index.BeginMove(Index(kBuckets / 4));
  index.Move(kBuckets / 2);
  index.ReleaseMoved();
  EXPECT_LT(index.bytes(), kBuckets * sizeof(Bucket) * 3 / 4);
  ExpectAllFound(index, tags);
}

TEST(FreeRows, TheLowestComesFirst) {
  std::mt19937_64 random(test::Seed());
  FreeRows rows;
  rows.Reserve(20'000);
  std::set<uint32_t> model;
  for (int step = 0; step < 20'000; ++step) {
    const uint32_t row = random() % 20'000;
    ASSERT_EQ(rows.Has(row), model.contains(row));
    if (random() % 2 == 0 && !model.empty()) {
      ASSERT_EQ(rows.TakeLowest(), model.extract(model.begin()).value());
    } else if (model.insert(row).second) {
      rows.Add(row);
    }
    ASSERT_EQ(rows.size(), model.size());
  }
}

// A table of numbers, each of which is its own value.
class Numbers : public testing::Test {
 protected:
  static constexpr Layout kLayout{8, 8};

  void Make(size_t initial_slots, bool evictable) {
    table_.emplace(
        DenseTable::Options{kLayout, initial_slots, 0.8F, evictable});
  }
  static BatchBuffer Rows(uint64_t first, uint64_t end, bool removed = false) {
    BatchBuffer rows(kLayout);
    for (uint64_t i = first; i < end; ++i)
      rows.Add(Row{BytesOf(i), BytesOf(i), 0, removed});
    return rows;
  }
  // Returns in how many steps it held readers off to make room.
  int Write(const BatchBuffer& rows, bool keep_removals = false) {
    int steps = 0;
    table_->MakeRoom(rows.batch().keys.size(), SIZE_MAX, Counting(steps));
    StagedBatch staged(kLayout, rows.batch());
    table_->Apply(staged, 1, keep_removals);
    return steps;
  }
  void Fill(const BatchBuffer& rows, bool asked) {
    table_->MakeRoom(rows.size());
    StagedBatch staged(kLayout, rows.batch());
    table_->Fill(staged, rows.size(), asked);
  }
  uint64_t CountRight(uint64_t first, uint64_t end) const {
    std::vector<uint8_t> found(end - first);
    std::vector<uint64_t> values(end - first);
    table_->Find(Rows(first, end).batch().keys,
                 {found.data(), reinterpret_cast<char*>(values.data())},
                 nullptr);
    uint64_t right = 0;
    for (size_t i = 0; i < found.size(); ++i)
      right += found[i] != 0 && values[i] == first + i ? 1 : 0;
    return right;
  }
  void TidyUp(uint32_t safe_epoch = 0) {
    while (table_->Tidy(0, safe_epoch)) {
    }
  }

  std::optional<DenseTable> table_;

 private:
  static std::function<void(absl::FunctionRef<void()>)> Counting(int& steps) {
    return [&steps](absl::FunctionRef<void()> step) {
      ++steps;
      step();
    };
  }
};

TEST_F(Numbers, NoSmallWriteMovesAWholeIndex) {
  for (const bool evictable : {false, true}) {
    Make(500'000, evictable);
    const size_t slots = table_->slots();
    Write(Rows(0, 400'000));
    EXPECT_EQ(table_->slots(), slots) << "it was just large enough";
    for (uint64_t first = 400'000; first < 420'000; first += 500) {
      // To grow the rows, to begin a move, and to do a share of it.
      ASSERT_LE(Write(Rows(first, first + 500)), 3);
      ASSERT_EQ(CountRight(first - 1000, first + 500), 1500U);
    }
    EXPECT_GT(table_->slots(), slots);
    EXPECT_FALSE(table_->Tidy(0, 0)) << "the writes have ended the move";
    EXPECT_EQ(CountRight(0, 420'000), 420'000U);
  }
}

TEST_F(Numbers, TheIndexGrowsOnlyAsFarAsIsAllowed) {
  Make(10'000, /*evictable=*/true);
  Write(Rows(0, 8000));
  table_->MakeRoom(1, /*allowance=*/0);
  EXPECT_LT(table_->slots(), 12'000U);
}

TEST_F(Numbers, RowsAndIndexShrinkInStepsAmidReadsAndWrites) {
  constexpr uint64_t kRows = 200'000;
  Make(0, /*evictable=*/false);
  Write(Rows(0, kRows));
  const size_t full = table_->bytes();
  Write(Rows(0, kRows / 5, true));
  EXPECT_FALSE(table_->Tidy(0, 0)) << "it is not worth while yet";
  const uint64_t first = kRows - kRows / 50;
  Write(Rows(0, first, true));

  uint64_t end = kRows;
  while (table_->Tidy(20, 0)) {
    ASSERT_TRUE(table_->HasRoom(20));
    Write(Rows(end, end + 20));
    end += 20;
    ASSERT_EQ(CountRight(first - 100, end), end - first);
  }
  EXPECT_GT(end, kRows + 5 * 20) << "it took too few steps";
  EXPECT_LT(table_->bytes(), full / 20);
}

TEST_F(Numbers, TidyingKeepsTheInitialSizeAndUnsafeRemovals) {
  Make(30'000, /*evictable=*/true);
  Write(Rows(0, 100'000));
  Write(Rows(0, 100'000, true), /*keep_removals=*/true);
  TidyUp(0);
  EXPECT_EQ(table_->entries(), 100'000U);
  TidyUp(1);
  EXPECT_EQ(table_->entries(), 0U);
  EXPECT_GE(table_->slots(), 30'000U);
  EXPECT_EQ(table_->bytes(), table_->slots() / Bucket::kSlots * sizeof(Bucket));
}

TEST_F(Numbers, ReadersSeeRightRowsBetweenTheShortStepsOfAShrink) {
  constexpr uint64_t kRows = 100'000;
  Make(0, /*evictable=*/true);
  Fill(Rows(0, kRows), /*asked=*/true);
  int steps = 0;
  const auto watch = [&](absl::FunctionRef<void()> step) {
    const size_t before = table_->rows();
    step();
    ++steps;
    EXPECT_LE(before - table_->rows(), kRows / 10);
    // Looking for them all would keep them all from being evicted.
    if (table_->rows() > kRows / 10) return;
    EXPECT_EQ(CountRight(0, kRows), table_->rows());
  };
  for (table_->BeginShrinking(0.9); table_->Tidy(0, 0, watch);) {
  }
  EXPECT_LE(table_->rows(), kRows / 10);
  EXPECT_GT(steps, 16);
}

TEST_F(Numbers, WritesDoNotTakeTheRowsThatAShrinkHasFreed) {
  Make(0, /*evictable=*/true);
  Fill(Rows(0, 100'000), /*asked=*/true);
  const size_t full = table_->bytes();
  table_->BeginShrinking(0.5);
  for (uint64_t end = 100'000; table_->Tidy(0, 1); end += 2000) {
    if (table_->BytesToAdd(2000) > 0) table_->EvictFor(2000, 0, 1);
    Write(Rows(end, end + 2000));
  }
  EXPECT_LT(table_->bytes(), full * 6 / 10);
}

TEST_F(Numbers, EvictionGivesUpSoonWhereAllIsPinned) {
  Make(0, /*evictable=*/true);
  Write(Rows(0, 200'000));
  int steps = 0;
  EXPECT_FALSE(table_->EvictFor(10, 0, 0, [&](absl::FunctionRef<void()> step) {
    ++steps;
    step();
  }));
  EXPECT_LT(steps, 5);
  EXPECT_TRUE(table_->EvictFor(10, 0, 1));
  EXPECT_EQ(table_->TakeEvictions(), 10U);
}

TEST_F(Numbers, OnlyRowsThatNobodyAskedForMakeWayForAFirstMiss) {
  Make(0, /*evictable=*/true);
  Fill(Rows(0, 8000), /*asked=*/false);
  Fill(Rows(8000, 9000), /*asked=*/true);
  Write(Rows(9000, 10'000));
  ASSERT_EQ(CountRight(7000, 8000), 1000U);
  EXPECT_FALSE(table_->EvictUnaskedFor(10'000, 0));
  EXPECT_EQ(table_->rows(), 3000U);
  EXPECT_EQ(CountRight(7000, 10'000), 3000U);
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
    table_.MakeRoom(batch.size());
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
  for (int step = 0; step < 60; ++step) {
    Write();
    if (step % 5 == 0) safe_epoch_ = epoch_++;
    if (step % 7 == 3) table_.EvictFor(200, 1000, safe_epoch_);
    if (step % 11 == 10) {
      const size_t before = table_.bytes();
      for (table_.BeginShrinking(0.5); table_.Tidy(0, safe_epoch_);)
        ASSERT_NO_FATAL_FAILURE(Check()) << "step " << step;
      EXPECT_LT(table_.bytes(), before);
    }
    ASSERT_NO_FATAL_FAILURE(Check()) << "step " << step;
  }
  EXPECT_GT(table_.TakeEvictions(), 0U);
}

TEST_P(DenseModel, AgreesWithAMapWhenWritesComeBetweenTheStepsOfAShrink) {
  for (int step = 0; step < 100; ++step) {
    Write();
    if (step % 3 == 0) safe_epoch_ = epoch_++;
    ASSERT_NO_FATAL_FAILURE(Check()) << "step " << step;
    if (!table_.Tidy(0, safe_epoch_)) table_.BeginShrinking(0.7);
    ASSERT_NO_FATAL_FAILURE(Check()) << "step " << step;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Layouts, DenseModel,
    testing::Values(Layout{8, 64}, Layout{4, 4}, Layout{4, 64}, Layout{8, 12},
                    Layout{8, 0}, Layout{16, 300, true},
                    Layout{kVariableWidth, 8},
                    Layout{kVariableWidth, kVariableWidth, true}));

}  // namespace
}  // namespace stowtable
