// A Bloom filter of a section's keys, at 10 bits for each. About 1 absent key
// in 55 gets through.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bloom.h"
#include "base/bytes.h"
#include "storage/runs/piece.h"

namespace stowtable {

class KeyFilter {
 public:
  // `hashes` are the Hash of each key.
  static void Append(std::span<const uint64_t> hashes, uint64_t segment,
                     uint32_t section, ByteBuffer& out) {
    const std::vector<uint64_t> words = BuildBloom(hashes, kBitsPerKey);
    const Column column(BytesOfItems(words).data(), words.size(), kWordBytes);
    AppendPiece({column, {}}, segment, section, out);
  }

  // False if the bytes, which must outlive the filter, are damaged.
  bool Parse(std::string_view bytes, const PieceAddress& address) {
    const auto piece = ParsePiece(bytes, address, kWordBytes, kWordBytes);
    if (!piece) return false;
    words_ = {reinterpret_cast<const uint64_t*>(piece->first.data()),
              piece->first.size()};
    return !words_.empty();
  }

  bool MayHold(uint64_t hash) const {
    return BloomKey::Of(hash).MayBeIn(words_);
  }

 private:
  static constexpr size_t kBitsPerKey = 10;
  static constexpr size_t kWordBytes = sizeof(uint64_t);

  std::span<const uint64_t> words_;
};

}  // namespace stowtable
