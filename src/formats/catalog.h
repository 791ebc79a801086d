// What is known of each format: its names, its code and the options it takes.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/readers.h"
#include "formats/writers.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

enum Trait : unsigned {
  kLines = 1U << 0,         // places are lines, not rows
  kTakesKeys = 1U << 1,     // --keys
  kTakesColumns = 1U << 2,  // --key-column, --value-columns; guesses dtypes
  kTakesLayout = 1U << 3,   // --skip-lines, --decimal-mark
  kTakesTensor = 1U << 4,   // --tensor
};

struct FormatFacts {
  Format format;
  std::string_view name;
  unsigned traits;
  absl::Status (*read)(Reading& job);
  absl::Status (*write)(Writing& job);

  bool Has(Trait trait) const { return (traits & trait) != 0; }
  // INVALID_ARGUMENT if `flag` was `given` and the format lacks its trait.
  absl::Status Allow(Trait trait, std::string_view flag, bool given) const;
};

// The format chosen, or else the one that the name tells. INVALID_ARGUMENT
// lists the candidates.
absl::StatusOr<FormatFacts> FactsFor(std::optional<Format> chosen,
                                     const std::string& path);

}  // namespace stowtable::formats
