#include "storage/runs/section.h"

#include <algorithm>

#include "stowtable/types.h"

namespace stowtable {

bool SectionDirectory::Parse(std::string_view bytes, uint64_t segment) {
  // The widest row fits with room to spare, so no damage makes us allocate
  // more.
  constexpr size_t kMaxSectionBytes = 2 * kMaxValueBytes;
  return sections_.Parse(bytes, {segment, kRootSection, 0}) &&
         std::ranges::all_of(sections_.places(), [](const SectionPlace& place) {
           return place.directory < place.filter && place.filter < place.end &&
                  place.end <= kMaxSectionBytes;
         });
}

bool PageDirectory::Parse(std::string_view bytes, const PieceAddress& address) {
  if (!pages_.Parse(bytes, address)) return false;
  section_ = address.section;
  end_ = address.offset;
  for (size_t page = 0; page < size(); ++page) {
    const Extent keys = KeysOf(page);
    // Pages are read several at a time, and then must all be aligned.
    if ((keys.offset | keys.size) % 8 != 0 ||
        uint64_t{keys.offset} + keys.size >= EndOf(page)) {
      return false;
    }
  }
  return true;
}

}  // namespace stowtable
