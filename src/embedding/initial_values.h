// The values of keys that have no row, and how their settings are stored.
// docs/formats.md has the rule, which no release may change.

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "base/status.h"
#include "stowtable/embedding.h"

namespace stowtable::embedding {

using Attributes = std::map<std::string, std::string>;

struct InitialValues {
  // What a table's attributes hold. Each member is unset if they do not.
  static StatusOr<EmbeddingOptions> Stored(const TableOptions& table);
  Attributes ToAttributes() const;

  // Overwrites the vectors in `rows` of the keys that were not `found`.
  void Fill(Elements keys, std::span<const uint8_t> found,
            std::span<float> rows) const;

  Initializer initializer;
  uint64_t seed = 0;
};

Status CheckInitializer(const Initializer& initializer);
// Such as "normal 0 1".
std::string InitializerText(const Initializer& initializer);

// InitialValues::Fill by the settings that the table has now, which may not be
// those that it had when its handle was made.
Status FillAbsent(const AnyTable& table, Elements keys,
                  std::span<const uint8_t> found, std::span<float> rows);

}  // namespace stowtable::embedding
