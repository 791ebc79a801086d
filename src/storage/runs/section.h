// A section is one RocksDB value of about a megabyte: pages, then their
// directory, then the filter of their keys. A segment's last value is its root,
// the directory of its sections.

#pragma once

#include <cstdint>
#include <string_view>

#include "storage/runs/key_directory.h"

namespace stowtable {

inline constexpr uint32_t kRootSection = UINT32_MAX;

// Some bytes of a section.
struct Extent {
  uint32_t section = 0;
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct PagePlace {
  uint32_t head = 0;
  uint32_t offset = 0;
  uint32_t keys_bytes = 0;
};

struct SectionPlace {
  uint32_t head = 0;
  // Offsets in the section.
  uint32_t directory = 0;
  uint32_t filter = 0;
  uint32_t end = 0;
  // Where the section lay in the segment's file when that was written.
  uint64_t file_offset = 0;
};

class SectionDirectory {
 public:
  // False if the bytes, which must outlive this, are damaged.
  bool Parse(std::string_view bytes, uint64_t segment);

  uint32_t size() const { return sections_.places().size(); }
  uint32_t Find(std::string_view key) const { return sections_.Find(key); }
  const SectionPlace& operator[](uint32_t section) const {
    return sections_.places()[section];
  }
  Extent DirectoryOf(uint32_t section) const {
    const SectionPlace& place = (*this)[section];
    return {section, place.directory, place.filter - place.directory};
  }
  Extent FilterOf(uint32_t section) const {
    const SectionPlace& place = (*this)[section];
    return {section, place.filter, place.end - place.filter};
  }

 private:
  KeyDirectory<SectionPlace> sections_;
};

class PageDirectory {
 public:
  // False if the bytes, which must outlive this, are damaged.
  bool Parse(std::string_view bytes, const PieceAddress& address);

  size_t size() const { return pages_.places().size(); }
  size_t Find(std::string_view key) const { return pages_.Find(key); }
  Extent KeysOf(size_t page) const {
    const PagePlace& place = pages_.places()[page];
    return {section_, place.offset, place.keys_bytes};
  }
  Extent ValuesOf(size_t page) const {
    const Extent keys = KeysOf(page);
    const uint32_t offset = keys.offset + keys.size;
    return {section_, offset, EndOf(page) - offset};
  }
  uint32_t EndOf(size_t page) const {
    return page + 1 < size() ? KeysOf(page + 1).offset : end_;
  }

 private:
  KeyDirectory<PagePlace> pages_;
  uint32_t section_ = 0;
  uint32_t end_ = 0;
};

}  // namespace stowtable
