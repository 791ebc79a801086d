#include "rows/merge_policy.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace stowtable {
namespace {

using Sizes = std::vector<uint64_t>;

TEST(LayersToMerge, TakesAllTheLayersThatTheNewerOnesOutweigh) {
  EXPECT_EQ(LayersToMerge(Sizes{}, 3), 0U);
  EXPECT_EQ(LayersToMerge(Sizes{10}, 0), 0U);
  EXPECT_EQ(LayersToMerge(Sizes{10, 10, 10, 1000}, 3), 0U);
  EXPECT_EQ(LayersToMerge(Sizes{10, 10, 10, 11, 1000}, 3), 4U);
  EXPECT_EQ(LayersToMerge(Sizes{1, 500, 1000}, 0.5), 3U);
}

TEST(LayersToMerge, KeepsLayersAndRewritesLogarithmic) {
  constexpr uint64_t kFolds = 4096;
  Sizes layers;
  uint64_t rewritten = 0;
  for (uint64_t fold = 0; fold < kFolds; ++fold) {
    layers.insert(layers.begin(), 1);
    while (const auto count =
               static_cast<ptrdiff_t>(LayersToMerge(layers, 3))) {
      layers[0] =
          std::accumulate(layers.begin(), layers.begin() + count, uint64_t{0});
      layers.erase(layers.begin() + 1, layers.begin() + count);
      rewritten += layers[0];
    }
    ASSERT_LT(layers.size(), 24U);
  }
  EXPECT_LE(rewritten, 7 * kFolds);
}

}  // namespace
}  // namespace stowtable
