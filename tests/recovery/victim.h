// A process that runs a workload on a store until SIGKILL ends it. It is this
// program started again, because RocksDB's threads do not survive fork().

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace stowtable::test {

inline constexpr std::string_view kVictimFlag = "--victim";

struct Victim {
  std::string root = {};
  unsigned variant = 0;
  int number = 0;
  uint64_t seed = 0;
  // It dies at this I/O call, if not 0, or else so many microseconds after
  // acknowledging so many steps.
  int io_call = 0;
  int steps = 0;
  int micros = 0;
  // Runs Store::Recover instead, and so may also finish.
  bool recovers = false;
};

// How many calls the victim acknowledged, the first being Service::Start.
absl::StatusOr<int> RunAndKill(const Victim& victim);

int VictimMain(char** arguments);

}  // namespace stowtable::test
