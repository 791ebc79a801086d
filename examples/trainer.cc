// An online trainer. Each step commits the weights, their optimizer state and
// the stream offset as one, so however often it is killed and started again,
// it ends with the very weights of a run that never was.
//
//   example_trainer STORE EVENTS
//
// It publishes snapshots in STORE/snapshots, for replica.cc to follow.

#include <stowtable/store.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "check.h"
#include "clicks.h"

namespace {

constexpr int64_t kEventsPerStep = 50;
constexpr float kLearningRate = 0.3F;

struct Model {
  stowtable::Store store;
  FeatureTable weights;
  FeatureTable squares;  // of all gradients so far, for AdaGrad
  stowtable::Table<std::string, int64_t> offsets;
};

Model OpenModel(const std::string& path) {
  const auto store = Check(stowtable::Store::Open(
      path, {.snapshots = {.interval = absl::Milliseconds(500)}}));
  return {
      store, Check(store.OpenTable<int64_t, float>({.shared_name = "weights"})),
      Check(store.OpenTable<int64_t, float>({.shared_name = "squares"})),
      Check(store.OpenTable<std::string, int64_t>({.shared_name = "offsets"}))};
}

// Learns from the events in [begin, end).
void Step(const Model& model, int64_t begin, int64_t end) {
  std::map<int64_t, float> gradients;
  for (int64_t offset = begin; offset < end; ++offset) {
    const Event event = EventAt(offset);
    const float error =
        ClickChance(model.weights, event) - (event.clicked ? 1.0F : 0.0F);
    for (const int64_t feature : event.features) gradients[feature] += error;
  }

  std::vector<int64_t> features;
  std::vector<float> squares;
  std::vector<float> changes;
  for (const auto& [feature, gradient] : gradients) {
    const float before = Check(model.squares.Get(feature)).value_or(0.1F);
    features.push_back(feature);
    squares.push_back(before + gradient * gradient);
    changes.push_back(-kLearningRate * gradient / std::sqrt(squares.back()));
  }

  stowtable::Commit commit;
  commit.Accumulate(model.weights, features, changes)
      .Insert(model.squares, features, squares)
      .Insert(model.offsets, std::vector<std::string>{"clicks"},
              std::vector<int64_t>{end});
  Check(model.store.Apply(commit));
}

}  // namespace

int main(int argc, char** argv) {
  const int64_t events = argc == 3 ? std::atoll(argv[2]) : 0;
  if (events <= 0) {
    std::cerr << "usage: example_trainer STORE EVENTS\n";
    return 2;
  }
  const Model model = OpenModel(argv[1]);
  int64_t offset = Check(model.offsets.Get("clicks")).value_or(0);
  std::cout << "starting at offset " << offset << std::endl;
  while (offset < events) {
    const int64_t end = std::min(offset + kEventsPerStep, events);
    Step(model, offset, end);
    offset = end;
    if (offset % 5000 == 0 || offset == events) {
      std::cout << "offset " << offset << ": loss " << TestLoss(model.weights)
                << std::endl;
    }
  }

  // The last steps came after the last automatic snapshot.
  const auto folder = std::filesystem::path(argv[1]) / "snapshots";
  Check(model.store.WriteSnapshot(folder / "trained.stow"));
  Check(model.store.Close());
}
