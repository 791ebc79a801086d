#include "bench/contenders/contender.h"

#include <algorithm>

namespace stowtable::bench {

std::vector<std::pair<uint64_t, size_t>> SortKeys(const Array& keys) {
  std::vector<std::pair<uint64_t, size_t>> sorted;
  sorted.reserve(keys.size());
  for (const int64_t key : keys.as<int64_t>()) {
    sorted.emplace_back(key, sorted.size());
  }
  std::sort(sorted.begin(), sorted.end());
  return sorted;
}

}  // namespace stowtable::bench
