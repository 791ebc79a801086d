// The keys of a table's column family. Each part has a first byte of its own.
//
//   c  since chunk   change lists   ingested
//   f                the seal       ingested
//   j  number        journal        written through the WAL
//   k                trim mark      written through the WAL
//   r  key           rows           of store format 1; see runs/format1_rows.h
//   u  id section    segments       ingested
//
// What goes through the WAL lies together, between the rest. So no ingested
// file overlaps the memtable, which would force a flush with writers waiting.
// No file overlaps a segment's either, so RocksDB never rewrites one.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace stowtable {

inline constexpr std::string_view kChangesPrefix = "c";
inline constexpr std::string_view kSealKey = "f";
inline constexpr std::string_view kJournalPrefix = "j";
inline constexpr std::string_view kTrimKey = "k";
inline constexpr std::string_view kRowPrefix = "r";
inline constexpr std::string_view kPastRows = "s";
inline constexpr std::string_view kSectionPrefix = "u";

// Big-endian, so that numbers sort.
inline std::string NumberedKey(std::string_view prefix, uint64_t number) {
  return std::string(prefix).append(BytesOf(__builtin_bswap64(number)));
}

inline std::string JournalKey(uint64_t number) {
  return NumberedKey(kJournalPrefix, number);
}

// Chunk 0 holds chain hashes, and the others keys.
inline std::string ChangesKey(uint64_t since, uint64_t chunk) {
  return NumberedKey(NumberedKey(kChangesPrefix, since), chunk);
}

// Below all its sections' keys.
inline std::string SegmentKey(uint64_t segment) {
  return NumberedKey(kSectionPrefix, segment);
}

inline std::string SectionKey(uint64_t segment, uint32_t section) {
  return NumberedKey(SegmentKey(segment), section);
}

}  // namespace stowtable
