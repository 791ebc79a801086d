#pragma once

#include <span>

#include "base/status.h"
#include "embedding/floats.h"
#include "stowtable/embedding.h"

namespace stowtable::embedding {

// One gradient for each distinct key. Keys are in the order in which they first
// came, and each sum was taken in the order of its terms, so the same input
// always gives the same bits.
struct GradientSum {
  // INVALID_ARGUMENT for a wrong dtype or size, a NaN or an infinity.
  static StatusOr<GradientSum> Of(const TableOptions& table,
                                  std::span<const Gradient> gradients,
                                  bool negate);

  Array keys;
  Floats values;
};

}  // namespace stowtable::embedding
