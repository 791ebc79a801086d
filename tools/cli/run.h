// The stowtable command. docs/command.md is its manual.

#pragma once

#include <string>
#include <vector>

namespace stowtable::cli {

// Runs a command line, less the program's name, and returns the exit status.
// Call it once, as all that the process does: it takes over the handling of
// signals, and after an interrupt it ends the process.
int Run(const std::vector<std::string>& arguments);

}  // namespace stowtable::cli
