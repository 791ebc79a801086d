// The record of acknowledged and in-flight calls, and the check of a crashed
// store against it.

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "recovery/disk_model.h"
#include "recovery/model.h"
#include "recovery/workload.h"

namespace stowtable::test {

// A call, and the positions in a trace at which it began and returned.
struct Call {
  Step step = {};
  size_t began = 0;
  size_t returned = 0;
};

// Starts with a synced call, returned at 0, that gives the first state.
using History = std::vector<Call>;

// The states that a crash at `position` may leave, oldest first.
std::vector<Model> AllowedStates(const History& history, size_t position,
                                 Crash crash);

struct Aftermath {
  Model model = {};
  bool needed_recovery = false;
  bool has_automatic_snapshot = false;
};

// Checks a copy of what a crash at `position` left: the store is in an allowed
// state, every acknowledged snapshot is there, and any other is whole. Recover
// may be needed only where unsynced bytes turned into something else.
absl::StatusOr<Aftermath> CheckAftermath(const Image& image,
                                         const History& history,
                                         size_t position, Crash crash);

}  // namespace stowtable::test
