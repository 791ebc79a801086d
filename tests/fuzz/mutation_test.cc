// Runs a fuzz target as an ordinary test, with any compiler.

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "fuzz/fuzz.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

void Mutate(std::mt19937_64& random, std::string& input) {
  if (input.empty()) return;
  const size_t at = random() % input.size();
  // Binary formats keep their sizes and offsets in aligned words.
  const size_t word_at = at / 4 * 4;
  const size_t word_bytes = std::min<size_t>(4, input.size() - word_at);
  constexpr std::array<uint32_t, 6> kEdges = {0,          1,          0xffff,
                                              0x7fffffff, 0x80000000, ~0U};
  switch (random() % 16) {
    case 0:
      input.resize(at);
      break;
    case 1:
      input.erase(at, 1 + random() % 64);
      break;
    case 2:
      input.insert(at, input.substr(random() % input.size(), random() % 64));
      break;
    case 3:
    case 4:
    case 5:
      std::memcpy(&input[word_at], &kEdges[random() % kEdges.size()],
                  word_bytes);
      break;
    case 6:
    case 7:
    case 8:
      input[word_at] = static_cast<char>(input[word_at] + random() % 17 - 8);
      break;
    default:
      input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
  }
}

int RunTarget(const std::string& input) {
  // No spare capacity, so that a sanitizer sees a read past the end.
  const std::vector<uint8_t> exact(input.begin(), input.end());
  return LLVMFuzzerTestOneInput(exact.data(), exact.size());
}

TEST(STOWTABLE_FUZZER, SurvivesItsSeedsAndMutationsOfThem) {
  constexpr int kMutants = 3000;
  const std::vector<std::string> seeds = FuzzSeeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) ASSERT_EQ(RunTarget(seed), 0);
  std::mt19937_64 random(Seed());
  for (int i = 0; i < kMutants; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (size_t n = 1 + random() % 3; n > 0; --n) Mutate(random, input);
    ASSERT_EQ(RunTarget(input), 0);
  }
}

}  // namespace
}  // namespace stowtable::test
