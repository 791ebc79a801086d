// Limits on other programs' files. docs/file-formats.md lists them too. Exports
// obey them, so that whatever is written can be read.

#pragma once

#include <cstddef>

namespace stowtable::formats {

// A line with its ending, or a csv row that spans lines.
inline constexpr size_t kMaxLineBytes = size_t{64} << 20;
// Numbers or strings in one value, except in npy, safetensors and raw arrays.
inline constexpr size_t kMaxWidth = size_t{1} << 20;
inline constexpr size_t kMaxNpyHeaderBytes = size_t{64} << 10;
inline constexpr size_t kMaxSafetensorsHeaderBytes = size_t{16} << 20;
inline constexpr size_t kMaxJsonDepth = 64;

}  // namespace stowtable::formats
