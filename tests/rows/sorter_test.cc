#include "rows/sorter.h"

#include <map>
#include <random>
#include <set>
#include <string>

#include "support/support.h"

namespace stowtable {
namespace {

// With the least memory every row is a run, so runs are merged into longer ones
// first.
TEST(Sorter, KeepsTheFirstOrLastOfEachKeyWhateverItsMemory) {
  std::mt19937_64 random(test::Seed());
  for (const Keep keep : {Keep::kFirst, Keep::kLast}) {
    for (const size_t memory : {1, 2000, 1 << 20}) {
      const test::TempDir scratch;
      std::set<int64_t> seen;
      const auto note = [&seen](const Row& kept, const Row& dropped) {
        EXPECT_EQ(kept.key, dropped.key);
        seen.insert(dropped.stamp);
      };
      Sorter sorter(
          {{kVariableWidth, 0, true}, memory, scratch.path(), keep, note});
      std::map<std::string, int64_t> model;
      for (int64_t place = 0; place < 1000; ++place) {
        // Long shared prefixes, and keys that differ only in trailing zeros.
        std::string key(random() % 12, '\0');
        if (random() % 2 == 0) key += static_cast<char>(random() % 8 * 32);
        if (keep == Keep::kLast || !model.contains(key)) model[key] = place;
        ASSERT_OK(sorter.Add({.key = key, .stamp = place}));
      }
      EXPECT_EQ(sorter.spilled(), memory <= 2000);
      const BatchSourcePtr rows = sorter.Finish();
      BatchReader in;
      for (const auto& [key, place] : model) {
        ASSERT_OK(in.Refill(*rows));
        ASSERT_FALSE(in.done());
        ASSERT_EQ(in.row().key, key);
        ASSERT_EQ(in.row().stamp, place);
        EXPECT_TRUE(seen.insert(place).second) << "both kept and dropped";
        in.Advance();
      }
      ASSERT_OK(in.Refill(*rows));
      EXPECT_TRUE(in.done());
      EXPECT_EQ(seen.size(), 1000U);
    }
  }
}

}  // namespace
}  // namespace stowtable
