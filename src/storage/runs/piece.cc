#include "storage/runs/piece.h"

#include <cstring>

#include "base/bytes.h"
#include "base/hash.h"

namespace stowtable {
namespace {

struct PieceHeader {
  uint64_t checksum;
  uint32_t first_count;
  uint32_t second_count;
};

size_t PaddedTo8(size_t bytes) { return (bytes + 7) & ~size_t{7}; }

// The address is added rather than used as a seed, with which XXH3 is slower.
uint64_t ChecksumOf(std::string_view bytes, const PieceAddress& address) {
  return Hash(bytes.substr(sizeof(uint64_t))) + address.segment +
         (uint64_t{address.section} << 32 | address.offset);
}

void AppendColumn(const Column& column, ByteBuffer& out) {
  if (column.empty()) return;
  for (size_t i = 0; column.width() == kVariableWidth && i <= column.size();
       ++i)
    out.Append(BytesOf(static_cast<uint32_t>(column.offset(i))));
  out.Append({column.data(), column.bytes()});
  const size_t padding = PaddedTo8(out.size()) - out.size();
  std::memset(out.Extend(padding), 0, padding);
}

// Takes a column off the front of `bytes`, whose length is a multiple of 8.
bool TakeColumn(std::string_view& bytes, size_t count, size_t width,
                Column& column) {
  size_t size = 0;
  if (count == 0 || width != kVariableWidth) {
    column = Column(bytes.data(), count, width);
    size = count * width;
  } else {
    size = (count + 1) * sizeof(uint32_t);
    if (size > bytes.size()) return false;
    const auto* offsets = reinterpret_cast<const uint32_t*>(bytes.data());
    if (offsets[0] != 0 || !std::is_sorted(offsets, offsets + count + 1))
      return false;
    column = Column(bytes.data() + size, count, offsets);
    size += offsets[count];
  }
  if (size > bytes.size()) return false;
  bytes.remove_prefix(PaddedTo8(size));
  return true;
}

}  // namespace

void AppendPiece(const Piece& piece, uint64_t segment, uint32_t section,
                 ByteBuffer& out) {
  const auto offset = static_cast<uint32_t>(out.size());
  out.Append(BytesOf(PieceHeader{0, static_cast<uint32_t>(piece.first.size()),
                                 static_cast<uint32_t>(piece.second.size())}));
  AppendColumn(piece.first, out);
  AppendColumn(piece.second, out);
  SignPiece(out.data() + offset, out.size() - offset,
            {segment, section, offset});
}

std::optional<Piece> ParsePiece(std::string_view bytes,
                                const PieceAddress& address, size_t first_width,
                                size_t second_width) {
  if (bytes.size() < sizeof(PieceHeader) || bytes.size() % 8 != 0)
    return std::nullopt;
  const auto header = Load<PieceHeader>(bytes.data());
  if (header.checksum != ChecksumOf(bytes, address)) return std::nullopt;
  bytes.remove_prefix(sizeof header);
  Piece piece;
  if (!TakeColumn(bytes, header.first_count, first_width, piece.first) ||
      !TakeColumn(bytes, header.second_count, second_width, piece.second) ||
      !bytes.empty()) {
    return std::nullopt;
  }
  return piece;
}

void SignPiece(char* bytes, size_t size, const PieceAddress& address) {
  const uint64_t checksum = ChecksumOf({bytes, size}, address);
  std::memcpy(bytes, &checksum, sizeof checksum);
}

}  // namespace stowtable
