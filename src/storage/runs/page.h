// A page is a sorted batch as two pieces: its keys and removals, and then its
// values and stamps. So whether a key is there can be told from the first.

#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "rows/batch.h"
#include "storage/runs/piece.h"

namespace stowtable {

// Returns the length of the first piece.
inline uint32_t AppendPage(const Batch& rows, uint64_t segment,
                           uint32_t section, ByteBuffer& out) {
  const size_t start = out.size();
  AppendPiece({rows.keys, rows.removals}, segment, section, out);
  const auto keys_bytes = static_cast<uint32_t>(out.size() - start);
  const Column stamps(BytesOfItems(rows.stamps).data(), rows.stamps.size(),
                      sizeof(int64_t));
  AppendPiece({rows.values, stamps}, segment, section, out);
  return keys_bytes;
}

// These two fill in their halves of `page`, or return false if the bytes are
// damaged. The keys come first.
inline bool ParsePageKeys(std::string_view bytes, const PieceAddress& address,
                          const Layout& layout, Batch& page) {
  const auto piece =
      ParsePiece(bytes, address, layout.key_width, layout.key_width);
  if (!piece) return false;
  page = {.keys = piece->first, .removals = piece->second};
  // An empty batch would end a scan early.
  return page.size() > 0;
}

inline bool ParsePageValues(std::string_view bytes, const PieceAddress& address,
                            const Layout& layout, Batch& page) {
  const auto piece =
      ParsePiece(bytes, address, layout.value_width, sizeof(int64_t));
  if (!piece || piece->first.size() != page.keys.size() ||
      piece->second.size() != (layout.stamped ? page.keys.size() : 0)) {
    return false;
  }
  page.values = piece->first;
  page.stamps = {reinterpret_cast<const int64_t*>(piece->second.data()),
                 piece->second.size()};
  return true;
}

}  // namespace stowtable
