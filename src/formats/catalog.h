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
  kLines = 1U << 0,              // places are lines, not rows
  kTakesKeys = 1U << 1,          // --keys
  kTakesKeyColumn = 1U << 2,     // --key-column
  kTakesValueColumns = 1U << 3,  // --value-columns
  kTakesLayout = 1U << 4,        // --skip-lines, --decimal-mark, --no-header
  kTakesTensor = 1U << 5,        // --tensor
  kGuessesDTypes = 1U << 6,
  kHoldsVectorKeys = 1U << 7,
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

// INVALID_ARGUMENT if it is no format.
absl::StatusOr<FormatFacts> FactsOf(Format format);

// The format that a name tells, less any endings of compressions and archives.
// `reading` admits those endings under which no export is written.
std::optional<Format> FormatOfName(std::string_view path, bool reading);
// The error for a name that does not, which lists the candidates.
absl::Status NameTellsNoFormat(const std::string& path);

}  // namespace stowtable::formats
