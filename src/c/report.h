// The reports of c.h: fields that are found by name, so that a release can add
// one without adding a function.

#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "stowtable/c.h"
#include "stowtable/stats.h"

// NOLINTNEXTLINE(readability-identifier-naming): c.h chose the name.
struct stowtable_report {
  using List = std::vector<stowtable_report>;
  // In the order of the STOWTABLE_FIELD_ constants.
  using Value = std::variant<int64_t, double, std::string, List>;

  std::vector<std::pair<std::string, Value>> fields;
  // Their counts are among the fields too. These serve for quantiles.
  std::vector<std::pair<std::string, stowtable::LatencyHistogram>> histograms;
};
