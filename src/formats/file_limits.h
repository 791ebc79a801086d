// Limits on other programs' files. docs/file-formats.md lists them too. Exports
// obey them, so that whatever is written can be read.

#pragma once

#include <cstddef>
#include <cstdint>

namespace stowtable::formats {

// A line with its ending, or a csv row that spans lines.
inline constexpr size_t kMaxLineBytes = size_t{64} << 20;
// One after another. A spreadsheet has a quarter as many rows in all.
inline constexpr int64_t kMaxBlankLines = int64_t{1} << 22;
// Numbers or strings in one value, except in npy, safetensors and raw arrays.
inline constexpr size_t kMaxWidth = size_t{1} << 20;
inline constexpr size_t kMaxNpyHeaderBytes = size_t{64} << 10;
inline constexpr size_t kMaxSafetensorsHeaderBytes = size_t{16} << 20;
inline constexpr size_t kMaxJsonDepth = 64;

// A vocabulary that is held in memory: JSON, or keys to be put in id order.
inline constexpr size_t kMaxHeldVocabularyBytes = size_t{256} << 20;
inline constexpr size_t kMaxHeldTokens = (size_t{1} << 23) - 1;

// A packed file may grow by this many bytes, and then by this factor, which is
// a little more than one layer of gzip can reach.
inline constexpr uint64_t kFreeExpansionBytes = uint64_t{128} << 20;
inline constexpr uint64_t kMaxExpansion = 1100;
// Compressions and archives around one file.
inline constexpr int kMaxPackings = 4;
inline constexpr int kMaxFolderDepth = 16;

}  // namespace stowtable::formats
