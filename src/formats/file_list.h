// The files that an import's arguments stand for, and their format.

#pragma once

#include <string>
#include <vector>

#include "stowtable/formats.h"

namespace stowtable::formats {

struct FileList {
  // Replaces folders by their parts. INVALID_ARGUMENT if the names tell no
  // format or several, or are out of order where that would change the keys.
  static absl::StatusOr<FileList> Of(const std::vector<std::string>& named,
                                     const ImportOptions& options);

  Format format = Format::kJsonl;
  std::vector<std::string> paths;
  // For each path. A part may be empty, as a job's idle worker leaves it.
  std::vector<bool> is_part;
};

}  // namespace stowtable::formats
