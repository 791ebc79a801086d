// Each loop takes its operations in PyTorch's order, so that the two stay close
// over many steps.

#include "embedding/rules.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "embedding/floats.h"

namespace stowtable::embedding {
namespace {

float DecayedRate(const StepOptions& options, int64_t step) {
  const double decay =
      static_cast<double>(step - 1) * options.learning_rate_decay;
  return static_cast<float>(options.learning_rate / (1 + decay));
}

void Adagrad(float rate, float epsilon, const StepRows& batch) {
  float* __restrict rows = batch.rows.data();
  float* __restrict sums = batch.state.data();
  const float* __restrict gradients = batch.gradients.data();
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    sums[i] += gradients[i] * gradients[i];
    rows[i] -= rate * (gradients[i] / (std::sqrt(sums[i]) + epsilon));
  }
}

// In lanes, since a compiler may not reorder one long sum.
float SumOfSquares(std::span<const float> values) {
  std::array<float, 8> lanes{};
  size_t i = 0;
  for (; i + lanes.size() <= values.size(); i += lanes.size()) {
    for (size_t j = 0; j < lanes.size(); ++j)
      lanes[j] += values[i + j] * values[i + j];
  }
  for (; i < values.size(); ++i) lanes[0] += values[i] * values[i];
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

void RowwiseAdagrad(float rate, float epsilon, const StepRows& batch) {
  const size_t width = batch.width;
  for (size_t row = 0; row < batch.state.size(); ++row) {
    const auto gradient = batch.gradients.subspan(row * width, width);
    float& sum = batch.state[row];
    sum += SumOfSquares(gradient) / static_cast<float>(width);
    AddScaled(-rate / (std::sqrt(sum) + epsilon), gradient.data(),
              batch.rows.subspan(row * width, width));
  }
}

// A row's state is its means, and then the means of its squares.
void SparseAdam(const StepOptions& options, int64_t step,
                const StepRows& batch) {
  const auto epsilon = static_cast<float>(options.epsilon.value_or(1e-8));
  const auto gain1 = static_cast<float>(1 - options.beta1);
  const auto gain2 = static_cast<float>(1 - options.beta2);
  const auto rate = static_cast<float>(
      options.learning_rate * std::sqrt(1 - std::pow(options.beta2, step)) /
      (1 - std::pow(options.beta1, step)));
  const size_t width = batch.width;
  for (size_t at = 0; at < batch.rows.size(); at += width) {
    float* __restrict row = &batch.rows[at];
    float* __restrict means = &batch.state[2 * at];
    float* __restrict squares = &batch.state[2 * at + width];
    const float* __restrict gradient = &batch.gradients[at];
    for (size_t i = 0; i < width; ++i) {
      means[i] += (gradient[i] - means[i]) * gain1;
      squares[i] += (gradient[i] * gradient[i] - squares[i]) * gain2;
      row[i] -= rate * (means[i] / (std::sqrt(squares[i]) + epsilon));
    }
  }
}

}  // namespace

std::string_view OptimizerName(OptimizerKind kind) {
  constexpr std::array kNames = {"sgd", "adagrad", "rowwise_adagrad",
                                 "sparse_adam"};
  const auto number = static_cast<size_t>(kind);
  return number < kNames.size() ? kNames[number] : "";
}

size_t StateWidth(OptimizerKind kind, size_t width) {
  switch (kind) {
    case OptimizerKind::kAdagrad:
      return width;
    case OptimizerKind::kRowwiseAdagrad:
      return 1;
    case OptimizerKind::kSparseAdam:
      return 2 * width;
    default:
      return 0;
  }
}

float FreshState(OptimizerKind kind, const StepOptions& options) {
  if (kind == OptimizerKind::kSparseAdam) return 0;
  return static_cast<float>(options.initial_accumulator);
}

Status CheckStepOptions(const StepOptions& options) {
  for (const auto& [name, value] :
       {std::pair{"learning rate", options.learning_rate},
        {"epsilon", options.epsilon.value_or(0)},
        {"learning rate's decay", options.learning_rate_decay},
        {"initial accumulator", options.initial_accumulator}}) {
    if (!(value >= 0 && value <= FLT_MAX))
      return Invalid("the {} must be finite and 0 or more, not {}", name,
                     value);
  }
  for (const double beta : {options.beta1, options.beta2}) {
    if (!(beta >= 0 && beta < 1))
      return Invalid("a beta must be at least 0 and below 1, not {}", beta);
  }
  return OkStatus();
}

void ApplyRule(OptimizerKind kind, const StepOptions& options, int64_t step,
               const StepRows& rows) {
  const auto epsilon = static_cast<float>(options.epsilon.value_or(1e-10));
  switch (kind) {
    case OptimizerKind::kSgd:
      return AddScaled(static_cast<float>(-options.learning_rate),
                       rows.gradients.data(), rows.rows);
    case OptimizerKind::kAdagrad:
      return Adagrad(DecayedRate(options, step), epsilon, rows);
    case OptimizerKind::kRowwiseAdagrad:
      return RowwiseAdagrad(DecayedRate(options, step), epsilon, rows);
    case OptimizerKind::kSparseAdam:
      return SparseAdam(options, step, rows);
  }
}

}  // namespace stowtable::embedding
