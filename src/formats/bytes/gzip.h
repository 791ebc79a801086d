// Gzip, by way of zlib. libarchive has it too, but does not check its checksum,
// so that a damaged download would import with wrong numbers.

#pragma once

#include <memory>
#include <string_view>

#include "formats/bytes/input.h"

namespace stowtable::formats {

inline constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

std::unique_ptr<Decoder> NewGzipDecoder(Input packed);

// Reads the rest, which must be the zeros that fill a tape's last block.
// Anything else may be a further stream whose start is damaged.
absl::Status ExpectOnlyPadding(Input& packed, std::string_view packing);

}  // namespace stowtable::formats
