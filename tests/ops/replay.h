// Replays the scenarios that conformance/README.md describes.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace stowtable::ops {

// The lines of every .jsonl file in the folder. An error if there are none.
absl::StatusOr<std::vector<std::string>> ReadScenarios(
    const std::string& folder);

// Runs one line on a new store, and names the first step that differs. With
// `reopen`, the store restarts before each step unless a private table, which
// would not survive that, has yet to be used.
absl::Status Replay(const std::string& scenario, bool reopen);

}  // namespace stowtable::ops
