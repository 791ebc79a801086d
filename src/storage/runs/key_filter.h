// A Bloom filter of a section's keys, at 10 bits for each. All five bits of a
// key lie in one word, so a question costs one cache miss. About 1 absent key
// in 55 gets through.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "storage/runs/piece.h"

namespace stowtable {

class KeyFilter {
 public:
  // `hashes` are the Hash of each key.
  static void Append(std::span<const uint64_t> hashes, uint64_t segment,
                     uint32_t section, ByteBuffer& out) {
    std::vector<uint64_t> words(hashes.size() * kBitsPerKey / 64 + 1);
    for (const uint64_t hash : hashes)
      words[WordOf(hash, words.size())] |= BitsOf(hash);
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
    const uint64_t bits = BitsOf(hash);
    return (words_[WordOf(hash, words_.size())] & bits) == bits;
  }

 private:
  static constexpr size_t kBitsPerKey = 10;
  static constexpr size_t kWordBytes = sizeof(uint64_t);

  static size_t WordOf(uint64_t hash, size_t words) {
    return (hash >> 32) * words >> 32;
  }
  static uint64_t BitsOf(uint64_t hash) {
    const auto bit = [hash](int shift) {
      return uint64_t{1} << (hash >> shift & 63);
    };
    return bit(0) | bit(6) | bit(12) | bit(18) | bit(24);
  }

  std::span<const uint64_t> words_;
};

}  // namespace stowtable
