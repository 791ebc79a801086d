// The arithmetic of each optimizer.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"
#include "stowtable/embedding.h"

namespace stowtable::embedding {

// Some rows, their state and their gradients, each end to end.
struct StepRows {
  size_t width;
  std::span<float> rows;
  std::span<float> state;
  std::span<const float> gradients;
};

// The name is stored. It is empty for a number that is no OptimizerKind.
std::string_view OptimizerName(OptimizerKind kind);
// How many floats of state a row has.
size_t StateWidth(OptimizerKind kind, size_t width);
// What each of them is before the row's first step.
float FreshState(OptimizerKind kind, const StepOptions& options);

Status CheckStepOptions(const StepOptions& options);
// Steps count from 1. The gradients have their sign already.
void ApplyRule(OptimizerKind kind, const StepOptions& options, int64_t step,
               const StepRows& rows);

}  // namespace stowtable::embedding
