// The keys of a table's column family. Each part has a first byte of its own.
//
//   c  since chunk   change lists   ingested
//   f                the seal       ingested
//   j  number        journal        written through the WAL
//   k                trim mark      written through the WAL
//   r  key           rows           ingested
//
// What goes through the WAL lies together, between the rest. So no ingested
// file overlaps the memtable, which would force a flush with writers waiting,
// and no flushed file overlaps the rows.

#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "rows/batch.h"

namespace stowtable {

inline constexpr std::string_view kChangesPrefix = "c";
inline constexpr std::string_view kSealKey = "f";
inline constexpr std::string_view kJournalPrefix = "j";
inline constexpr std::string_view kTrimKey = "k";
inline constexpr std::string_view kRowPrefix = "r";
inline constexpr std::string_view kPastRows = "s";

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

// A stored row is a flags byte, its write time if the flag says so, and its
// value.
inline constexpr char kRowHasTime = 1;

inline void EncodeRow(const Row& row, const Layout& layout, std::string& out) {
  out.assign(1, layout.stamped ? kRowHasTime : 0);
  if (layout.stamped) out.append(BytesOf(row.stamp));
  out.append(row.value);
}

// False if the bytes do not fit the layout.
inline bool DecodeRow(std::string_view bytes, const Layout& layout, Row& row) {
  const size_t header = layout.stamped ? 1 + sizeof row.stamp : 1;
  if (bytes.size() < header || bytes[0] != (layout.stamped ? kRowHasTime : 0)) {
    return false;
  }
  if (layout.stamped)
    std::memcpy(&row.stamp, bytes.data() + 1, sizeof row.stamp);
  row.value = bytes.substr(header);
  return layout.value_width == kVariableWidth ||
         layout.value_width == row.value.size();
}

}  // namespace stowtable
