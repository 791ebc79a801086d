// Says which of some stretches of keys would hold a key, and where that one
// lies. A segment has one for its sections, and each section one for its pages.
//
// A stretch starts at its separator: the shortest string that is above all
// earlier keys and not above its own. The first needs none, and its item holds
// instead the prefix that all the separators share, which they then leave out.
// So long keys that begin alike make no long directory.

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "storage/runs/piece.h"

namespace stowtable {

// A Place has a `head`: the first four bytes of its separator, as a number. A
// search seldom needs more.
inline uint32_t SeparatorHead(std::string_view separator) {
  return static_cast<uint32_t>(SortPrefix(separator) >> 32);
}

inline std::string_view SeparatorBetween(std::string_view before,
                                         std::string_view first) {
  return first.substr(0, CommonPrefixSize(before, first) + 1);
}

template <typename Place>
class KeyDirectory {
 public:
  // False if the bytes, which must outlive the directory, are damaged. What the
  // places say is the caller's to check.
  bool Parse(std::string_view bytes, const PieceAddress& address) {
    const auto piece =
        ParsePiece(bytes, address, kVariableWidth, sizeof(Place));
    if (!piece || piece->first.empty() ||
        piece->first.size() != piece->second.size()) {
      return false;
    }
    separators_ = piece->first;
    prefix_ = separators_[0];
    places_ = {reinterpret_cast<const Place*>(piece->second.data()),
               piece->second.size()};
    return true;
  }

  std::span<const Place> places() const { return places_; }

  size_t Find(std::string_view key) const {
    if (!key.starts_with(prefix_))
      return key < prefix_ ? 0 : places_.size() - 1;
    key.remove_prefix(prefix_.size());
    const uint32_t head = SeparatorHead(key);
    size_t found = 0;
    for (size_t count = places_.size(); count > 1;) {
      const size_t half = count / 2;
      const uint32_t other = places_[found + half].head;
      bool is_past = other < head;
      if (other == head) [[unlikely]]
        is_past = !KeyLess(key, separators_[found + half]);
      found += is_past ? half : 0;
      count -= half;
    }
    return found;
  }

 private:
  Column separators_;
  std::string_view prefix_;
  std::span<const Place> places_;
};

template <typename Place>
class KeyDirectoryBuilder {
 public:
  size_t size() const { return places_.size(); }
  std::string_view first_separator() const { return separators_.column()[0]; }

  void Add(std::string_view separator, const Place& place) {
    separators_.Add(separator);
    places_.push_back(place);
  }

  // Leaves the builder empty.
  void MoveTo(uint64_t segment, uint32_t section, ByteBuffer& out) {
    const Column whole = separators_.column();
    const std::string_view last = whole[size() - 1];
    const size_t shared = size() > 1 ? CommonPrefixSize(whole[1], last) : 0;
    ColumnBuffer stored(kVariableWidth);
    stored.Add(last.substr(0, shared));
    for (size_t i = 1; i < size(); ++i) {
      // Keys out of order, from a forged file, may not have the prefix.
      const auto rest = whole[i].substr(std::min(shared, whole[i].size()));
      stored.Add(rest);
      places_[i].head = SeparatorHead(rest);
    }
    const Column places(BytesOfItems(places_).data(), size(), sizeof(Place));
    AppendPiece({stored.column(), places}, segment, section, out);
    separators_.Clear();
    places_.clear();
  }

 private:
  ColumnBuffer separators_{kVariableWidth};
  std::vector<Place> places_;
};

}  // namespace stowtable
