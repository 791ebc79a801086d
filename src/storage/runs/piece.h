// The one encoding of all that a segment holds: pages, directories and filters.
// A piece is two columns under a checksum, and is used where it was read to.
// docs/formats.md has the bytes.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/byte_buffer.h"
#include "schema/column.h"

namespace stowtable {

// Where a piece belongs. The checksum covers this too, so sound bytes from
// another place do not pass.
struct PieceAddress {
  uint64_t segment = 0;
  uint32_t section = 0;
  uint32_t offset = 0;
};

struct Piece {
  Column first;
  Column second;
};

// Adds a piece to the bytes of a section, whose length gives its offset and
// stays a multiple of 8.
void AppendPiece(const Piece& piece, uint64_t segment, uint32_t section,
                 ByteBuffer& out);

// The piece that is all of `bytes`, which must be 8-byte aligned and outlive
// the result. Trusts nothing: unset unless the checksum is right and every item
// lies in bounds.
std::optional<Piece> ParsePiece(std::string_view bytes,
                                const PieceAddress& address, size_t first_width,
                                size_t second_width);

// Gives bytes the checksum that they need at `address`. There are at least 8.
void SignPiece(char* bytes, size_t size, const PieceAddress& address);

}  // namespace stowtable
