// The results as JSON, which publish.py reads.

#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "bench/figure.h"

namespace stowtable::bench {

// Names and values that describe the machine and the build.
using Facts = std::vector<std::pair<std::string, std::string>>;

// Adds a line to `log`, the file through which children hand over figures.
void LogFigure(const std::string& log, const Figure& figure);
// The same for the reason why a measure was not run.
void LogSkip(const std::string& log, const std::string& reason);

// Starts the report at `path`. With `merge`, one that is there keeps its
// groups, and must have the same facts.
void StartReport(const std::string& path, const Facts& facts, bool merge);

struct GroupRun {
  std::string name;
  int64_t rows = 0;
  double seconds = 0;
  std::string log;
};

// Puts a group in the report, in place of any earlier run of it.
void AddToReport(const std::string& path, const GroupRun& run);

// Prints how many of the report's targets were met, and lists the others and
// what was skipped.
void PrintSummary(const std::string& path);

}  // namespace stowtable::bench
