#include "rows/sorter.h"

#include <map>
#include <random>
#include <string>

#include "support/support.h"

namespace stowtable {
namespace {

// With the least memory every row is a run, so runs are merged into longer ones
// first.
TEST(Sorter, IsStableWhateverItsMemory) {
  std::mt19937_64 random(test::Seed());
  for (const size_t memory : {1, 2000, 1 << 20}) {
    const test::TempDir scratch;
    Sorter sorter({kVariableWidth, 0, true}, memory, scratch.path());
    std::multimap<std::string, int64_t> model;
    for (int64_t place = 0; place < 1000; ++place) {
      // Long shared prefixes, and keys that differ only in trailing zeros.
      std::string key(random() % 12, '\0');
      if (random() % 2 == 0) key += static_cast<char>(random() % 8 * 32);
      model.emplace(key, place);
      ASSERT_OK(sorter.Add({.key = key, .stamp = place}));
    }
    EXPECT_EQ(sorter.spilled(), memory <= 2000);
    const RowSourcePtr rows = test::Must(sorter.Finish());
    for (const auto& [key, place] : model) {
      const Row* row = test::Must(rows->Next());
      ASSERT_NE(row, nullptr);
      ASSERT_EQ(row->key, key);
      ASSERT_EQ(row->stamp, place);
    }
    EXPECT_EQ(test::Must(rows->Next()), nullptr);
  }
}

}  // namespace
}  // namespace stowtable
