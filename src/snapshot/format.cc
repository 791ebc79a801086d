#include "snapshot/format.h"

#include <bit>

#include "absl/strings/escaping.h"
#include "base/hash.h"

namespace stowtable::snapshot {

Id NewId() { return std::bit_cast<Id>(std::array{RandomId(), RandomId()}); }

std::string ToHex(const Id& id) {
  return absl::BytesToHexString(
      {reinterpret_cast<const char*>(id.data()), id.size()});
}

uint64_t HeaderChecksum(const Header& header) {
  return Hash(
      {reinterpret_cast<const char*>(&header), offsetof(Header, checksum)});
}

uint64_t BlockChecksum(std::string_view block, uint64_t salt, uint64_t offset) {
  block.remove_suffix(sizeof(Footer::checksum));
  return Hash(block, salt + offset);
}

}  // namespace stowtable::snapshot
