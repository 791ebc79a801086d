// Files that are not what their names say: another kind of file, or what a
// failed download or clone leaves in a file's place.

#pragma once

#include <string_view>

#include "formats/bytes/input.h"

namespace stowtable::formats {

inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// INVALID_ARGUMENT says what the file is. Nothing must have been read of it.
absl::Status RefuseImpostor(Input& input);

// Whether a text file that began with these bytes would be taken for something
// else, or lose them as a byte-order mark.
bool IsMisleadingStart(std::string_view start);

}  // namespace stowtable::formats
