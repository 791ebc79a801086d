// The file names of automatic snapshots:
//
//   auto-0000000012-20260301T120000Z-full.stow
//   auto-0000000013-20260301T130000Z-delta.stow

#ifndef STOWTABLE_SNAPSHOT_SERIES_NAME_H_
#define STOWTABLE_SNAPSHOT_SERIES_NAME_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"

namespace stowtable::snapshot {

std::string SeriesName(uint64_t number, absl::Time time, bool is_delta);

struct SeriesMember {
  uint64_t number = 0;
  bool is_delta = false;
};

// Unset unless SeriesName could have made this very name, so that no file of
// the user's is taken for ours.
std::optional<SeriesMember> ParseSeriesName(const std::string& name);

}  // namespace stowtable::snapshot

#endif  // STOWTABLE_SNAPSHOT_SERIES_NAME_H_
