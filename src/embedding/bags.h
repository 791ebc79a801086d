// A pooled lookup and its gradient are one sum of scaled rows, taken in two
// directions. This says which keys and factors it has.

#pragma once

#include <numeric>

#include "base/interrupt.h"
#include "base/status.h"
#include "embedding/floats.h"
#include "stowtable/embedding.h"

namespace stowtable::embedding {

inline Status CheckBags(const Bags& bags, size_t keys) {
  const auto& [offsets, pooling, weights] = bags;
  if (pooling != Pooling::kSum && pooling != Pooling::kMean)
    return Invalid("unknown pooling {}", static_cast<int>(pooling));
  if (offsets.empty() ? keys > 0 : offsets[0] != 0)
    return Invalid("the first offset must be 0");
  for (size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] < offsets[i - 1] || std::cmp_greater(offsets[i], keys)) {
      return Invalid(
          "offset {} is {}; it must be from {} to {}, the number of keys", i,
          offsets[i], offsets[i - 1], keys);
    }
  }
  if (!weights.empty() && weights.size() != keys)
    return Invalid("{} keys need as many weights, not {}", keys,
                   weights.size());
  if (const size_t i = FirstNotFinite(weights); i < weights.size())
    return Invalid("weight {} is {}", i, weights[i]);
  return OkStatus();
}

// Calls visit(bag, key's index, factor) in order of the keys. The bags must
// have passed CheckBags.
template <typename Visit>
void ForEachMember(const Bags& bags, size_t keys, Visit visit) {
  const auto& [offsets, pooling, weights] = bags;
  for (size_t bag = 0; bag < offsets.size(); ++bag) {
    // Bounded again, since the caller's other threads can write to offsets.
    const size_t end = bag + 1 < offsets.size()
                           ? std::min<size_t>(offsets[bag + 1], keys)
                           : keys;
    const size_t first = std::min<size_t>(offsets[bag], end);
    double total = 1;
    if (pooling == Pooling::kMean) {
      total = weights.empty() ? static_cast<double>(end - first)
                              : std::accumulate(weights.data() + first,
                                                weights.data() + end, 0.0);
    }
    for (size_t i = first; i < end; ++i) {
      CheckInterruptAt(i);
      const double weight = weights.empty() ? 1 : weights[i];
      visit(bag, i, total == 0 ? 0 : static_cast<float>(weight / total));
    }
  }
}

}  // namespace stowtable::embedding
