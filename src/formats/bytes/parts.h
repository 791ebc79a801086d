// One table saved as several files: which they are, and their order.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace stowtable::formats {

bool IsFolder(const std::string& path);

// Whether a name is that of a marker or checksum beside the data, as _SUCCESS
// and .DS_Store are.
bool IsAside(std::string_view name);

// The files of data in a folder and the folders within, with 2 before 10.
// INVALID_ARGUMENT if there are none, or the names show that some are missing.
absl::StatusOr<std::vector<std::string>> PartsIn(const std::string& folder);

// INVALID_ARGUMENT if 10 comes before 2, as a shell would have it.
absl::Status CheckShardOrder(const std::vector<std::string>& paths);

}  // namespace stowtable::formats
