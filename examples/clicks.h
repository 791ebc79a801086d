// What the trainer and the replica share: a stream of clicks, and a logistic
// model with one weight for each feature.

#ifndef STOWTABLE_EXAMPLES_CLICKS_H_
#define STOWTABLE_EXAMPLES_CLICKS_H_

#include <stowtable/table.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>

#include "check.h"

using FeatureTable = stowtable::Table<int64_t, float>;

struct Event {
  std::array<int64_t, 2> features;  // a user and an advertisement
  bool clicked;
};

// Stands in for a log such as Kafka: an offset always gives the same event.
inline Event EventAt(int64_t offset) {
  std::mt19937_64 random(offset);
  const auto user = static_cast<int64_t>(random() % 500);
  const auto advertisement = static_cast<int64_t>(1000 + random() % 50);
  const uint64_t clicks_in_100 = 5 + user % 2 * 30 + advertisement % 3 * 30;
  return {{user, advertisement}, random() % 100 < clicks_in_100};
}

inline float ClickChance(const FeatureTable& weights, const Event& event) {
  std::array<float, 2> found{};
  Check(weights.Find(event.features, /*default_value=*/0.0F, found));
  return 1 / (1 + std::exp(-std::reduce(found.begin(), found.end())));
}

// The mean log loss on events that training never sees.
inline double TestLoss(const FeatureTable& weights) {
  constexpr int kEvents = 1000;
  double loss = 0;
  for (int64_t offset = -kEvents; offset < 0; ++offset) {
    const Event event = EventAt(offset);
    const double chance = ClickChance(weights, event);
    loss -= std::log(event.clicked ? chance : 1 - chance);
  }
  return loss / kEvents;
}

#endif  // STOWTABLE_EXAMPLES_CLICKS_H_
