// Saying who has a store open. The LOCK file is only for this: it holds the
// writer's pid on one line, and its pid namespace on the next.

#pragma once

#include <string>

#include "base/status.h"

namespace stowtable::internal {

// For the writer, just after it has taken the lock. A full disk may lose the
// note, so this fails only if the directory cannot be written to at all.
Status NoteHolder(const std::string& directory);

// For whoever is refused: "process 41", with where it runs if that matters.
std::string DescribeHolder(const std::string& directory);

}  // namespace stowtable::internal
