#include "storage/runs/page_scan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "storage/runs/page.h"
#include "storage/runs/segment_file.h"

namespace stowtable {
namespace {

// One read. It stays in the processor's cache, even with several runs at once.
constexpr uint32_t kChunkBytes = 64 << 10;

Status ReadPageDirectory(const SegmentFile& file, uint32_t section,
                         ByteBuffer& bytes, PageDirectory& directory) {
  const Extent extent = file.sections().DirectoryOf(section);
  const auto parse = [&](std::string_view read) {
    return directory.Parse(read, file.AddressOf(extent));
  };
  return file.Read(extent, /*may_wait=*/true, bytes, parse).status();
}

class PageScan final : public BatchSource {
 public:
  PageScan(SegmentPtr segment, std::string from)
      : segment_(std::move(segment)), from_(std::move(from)) {}

  StatusOr<Batch> Next() override {
    while (true) {
      if (given_ == pages_.size()) RETURN_IF_ERROR(ReadChunk());
      if (pages_.empty()) return Batch();
      BatchReader page(pages_[given_++]);
      if (from_.empty()) return pages_[given_ - 1];
      // The first page may begin too early.
      if (KeyLess(page.row().key, from_)) page.TakeBefore(from_);
      from_.clear();
      if (!page.done()) return page.TakeBefore(std::nullopt);
    }
  }

 private:
  // Leaves `pages_` empty at the end.
  Status ReadChunk() {
    pages_.clear();
    given_ = 0;
    const bool ends_section = next_page_ == directory_.size();
    if (ends_section && next_section_ == segment_->info().sections)
      return OkStatus();
    ASSIGN_OR_RETURN(const auto open, segment_->home().database().KeepOpen());
    ASSIGN_OR_RETURN(const auto file, SegmentFile::Of(*segment_));
    if (ends_section) RETURN_IF_ERROR(EnterSection(*file));

    const size_t first = next_page_++;
    Extent chunk = directory_.KeysOf(first);
    while (next_page_ < directory_.size() &&
           directory_.EndOf(next_page_) - chunk.offset <= kChunkBytes) {
      ++next_page_;
    }
    chunk.size = directory_.EndOf(next_page_ - 1) - chunk.offset;
    const auto parse = [&](std::string_view bytes) {
      pages_.resize(next_page_ - first);
      const auto part = [&](const Extent& extent) {
        return bytes.substr(extent.offset - chunk.offset, extent.size);
      };
      const Layout& layout = segment_->home().layout();
      for (size_t i = 0; i < pages_.size(); ++i) {
        const Extent keys = directory_.KeysOf(first + i);
        const Extent values = directory_.ValuesOf(first + i);
        if (!ParsePageKeys(part(keys), file->AddressOf(keys), layout,
                           pages_[i]) ||
            !ParsePageValues(part(values), file->AddressOf(values), layout,
                             pages_[i])) {
          return false;
        }
      }
      return true;
    };
    return file->Read(chunk, /*may_wait=*/true, chunk_, parse).status();
  }

  Status EnterSection(const SegmentFile& file) {
    if (next_section_ == 0) {
      next_section_ = file.sections().Find(from_);
      file.Prefetch(next_section_);
    }
    RETURN_IF_ERROR(
        ReadPageDirectory(file, next_section_++, directory_bytes_, directory_));
    file.Prefetch(next_section_);
    next_page_ = from_.empty() ? 0 : directory_.Find(from_);
    return OkStatus();
  }

  const SegmentPtr segment_;
  std::string from_;  // empty once it has been passed
  uint32_t next_section_ = 0;
  ByteBuffer directory_bytes_;
  PageDirectory directory_;
  size_t next_page_ = 0;
  ByteBuffer chunk_;
  std::vector<Batch> pages_;  // in `chunk_`
  size_t given_ = 0;
};

}  // namespace

BatchSourcePtr ScanPages(SegmentPtr segment, std::string from) {
  return std::make_unique<PageScan>(std::move(segment), std::move(from));
}

StatusOr<std::string> KeyInPagesAt(const Segment& segment, uint64_t offset) {
  ASSIGN_OR_RETURN(const auto open, segment.home().database().KeepOpen());
  ASSIGN_OR_RETURN(const auto file, SegmentFile::Of(segment));
  const SectionDirectory& sections = file->sections();
  uint32_t section = 0;
  while (section + 1 < sections.size() && offset >= sections[section].end)
    offset -= sections[section++].end;
  offset %= std::max<uint32_t>(sections[section].directory, 1);

  ByteBuffer directory_bytes;
  PageDirectory directory;
  RETURN_IF_ERROR(
      ReadPageDirectory(*file, section, directory_bytes, directory));
  size_t page = 0;
  while (page + 1 < directory.size() && offset >= directory.EndOf(page)) ++page;

  const Extent keys = directory.KeysOf(page);
  ByteBuffer bytes;
  Batch rows;
  const auto parse = [&](std::string_view read) {
    return ParsePageKeys(read, file->AddressOf(keys), segment.home().layout(),
                         rows);
  };
  RETURN_IF_ERROR(file->Read(keys, /*may_wait=*/true, bytes, parse).status());
  const size_t at = offset % rows.size();
  return std::string(at < rows.keys.size()
                         ? rows.keys[at]
                         : rows.removals[at - rows.keys.size()]);
}

}  // namespace stowtable
