#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "snapshot/format.h"

namespace stowtable::snapshot {

// The checked header of a snapshot of any version.
StatusOr<Header> ReadHeader(const std::string& path);

// The blocks of one file, each checked before it is handed out. Immutable.
//
// Lookups use the mapping. Everything else copies with pread, which adds
// nothing to the resident set and makes a failing disk an error, not a signal.
class BlockReader {
 public:
  // UNIMPLEMENTED for a newer version or an unknown feature.
  static StatusOr<std::shared_ptr<const BlockReader>> Open(
      const std::string& path);

  explicit BlockReader(File file) : file_(std::move(file)) {}
  BlockReader(const BlockReader&) = delete;
  BlockReader& operator=(const BlockReader&) = delete;
  ~BlockReader();

  const std::string& path() const { return file_.path(); }
  const Header& header() const { return header_; }
  uint64_t size() const { return static_cast<uint64_t>(info_.st_size); }
  // Whether `path` now leads to this very file.
  bool IsAt(const std::string& path) const;

  StatusOr<Extent> FindTrailer() const;
  // Reads the header and the trailer again.
  Status CheckEnds() const;
  // These return the payload. Map's lasts as long as this reader.
  StatusOr<std::string_view> Map(const Extent& block, BlockKind kind) const;
  StatusOr<std::string_view> Read(const Extent& block, BlockKind kind,
                                  std::vector<char>& buffer) const;

  // Read in two steps, so that one call to the kernel can fetch many blocks.
  Status ReadUnchecked(uint64_t begin, uint64_t end,
                       std::vector<char>& buffer) const;
  StatusOr<std::string_view> Check(const char* bytes, const Extent& block,
                                   BlockKind kind) const;

  // DATA_LOSS, naming the file and the place.
  Status Damage(uint64_t offset, std::string_view what) const;

 private:
  Status CheckBounds(const Extent& block) const;

  File file_;
  struct stat info_ {};
  Header header_;
  void* mapping_ = nullptr;
};

}  // namespace stowtable::snapshot
