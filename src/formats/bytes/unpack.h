// Compressed files and archives, which are known by their content.

#pragma once

#include <string>
#include <string_view>

#include "formats/bytes/input.h"

namespace stowtable::formats {

// The file within any gzip, bzip2, xz, zstd, zip and tar around it. An archive
// must hold one file, unless `array` names one of those in an .npz. Files are
// streamed, so a second one is an error only once the first has been read.
absl::StatusOr<Input> OpenUnpacked(Sources& sources, const std::string& path,
                                   const std::string& array = {});

// Whether a file that begins so would be unpacked.
bool IsPacked(std::string_view start);

}  // namespace stowtable::formats
