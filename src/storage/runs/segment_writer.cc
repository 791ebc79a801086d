#include "storage/runs/segment_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "storage/keys.h"
#include "storage/runs/key_filter.h"
#include "storage/runs/page.h"
#include "storage/runs/paged_segment.h"
#include "storage/runs/section.h"

namespace stowtable {
namespace {

class SegmentWriter {
 public:
  SegmentWriter(const Layout& layout, Ingestion& files)
      : files_(files), stamped_(layout.stamped), page_(layout) {}

  // `reader` is not done.
  StatusOr<SegmentInfo> Write(BatchReader& reader, BatchSource& source) {
    info_.id = RandomId();
    info_.first_key = reader.row().key;
    RETURN_IF_ERROR(files_.BeginLargeValues());
    // An iterator over the journal reads the first block of the next file.
    RETURN_IF_ERROR(files_.Put(SegmentKey(info_.id), {}));
    do {
      RETURN_IF_ERROR(WriteSection(reader, source));
    } while (!reader.done() && info_.bytes < Stretched(run_sizes.segment));
    section_.Clear();
    sections_.MoveTo(info_.id, kRootSection, section_);
    RETURN_IF_ERROR(
        files_.Put(SectionKey(info_.id, kRootSection), section_.view()));
    RETURN_IF_ERROR(files_.Cut());
    return std::move(info_);
  }

 private:
  // The root holds up to a key for each section, and the seal two for each
  // segment. With very long keys both grow, so that those stay a small part.
  size_t Stretched(size_t size) const {
    constexpr size_t kLongKeyBytes = size_t{64} << 10;
    return size * std::max<size_t>(info_.last_key.size() / kLongKeyBytes, 1);
  }

  Status WriteSection(BatchReader& reader, BatchSource& source) {
    section_.Clear();
    hashes_.clear();
    do {
      RETURN_IF_ERROR(WritePage(reader, source));
    } while (!reader.done() && section_.size() < Stretched(run_sizes.section));
    const std::string separator(pages_.first_separator());
    SectionPlace place{.directory = SectionBytes()};
    pages_.MoveTo(info_.id, info_.sections, section_);
    place.filter = SectionBytes();
    KeyFilter::Append(hashes_, info_.id, info_.sections, section_);
    place.end = SectionBytes();
    ASSIGN_OR_RETURN(place.file_offset,
                     files_.PutLarge(SectionKey(info_.id, info_.sections++),
                                     section_.view()));
    sections_.Add(separator, place);
    info_.bytes += place.end;
    return OkStatus();
  }

  Status WritePage(BatchReader& reader, BatchSource& source) {
    page_.Clear();
    while (!reader.done() && page_.bytes() < run_sizes.page) {
      const Batch fitting = reader.TakeUpTo(run_sizes.page - page_.bytes());
      if (fitting.size() == 0) break;
      page_.Add(fitting);
      RETURN_IF_ERROR(reader.Refill(source));
    }
    if (page_.size() > 0) {
      AddPage(page_.batch());
      return OkStatus();
    }
    // A row too wide for a page gets one to itself.
    Batch wide = reader.TakeOne();
    // A source may keep stamps for a purpose of its own.
    if (!stamped_) wide.stamps = {};
    AddPage(wide);
    return reader.Refill(source);
  }

  void AddPage(const Batch& rows) {
    PagePlace place{.offset = SectionBytes()};
    place.keys_bytes = AppendPage(rows, info_.id, info_.sections, section_);
    pages_.Add(SeparatorBetween(info_.last_key, FirstKey(rows)), place);
    for (const Column& keys : {rows.keys, rows.removals}) {
      for (size_t i = 0; i < keys.size(); ++i) hashes_.push_back(Hash(keys[i]));
    }
    info_.last_key = LastKey(rows);
    info_.entries += rows.size();
  }

  uint32_t SectionBytes() const {
    return static_cast<uint32_t>(section_.size());
  }

  Ingestion& files_;
  const bool stamped_;
  SegmentInfo info_;
  BatchBuffer page_;
  ByteBuffer section_;
  std::vector<uint64_t> hashes_;
  KeyDirectoryBuilder<PagePlace> pages_;
  KeyDirectoryBuilder<SectionPlace> sections_;
};

}  // namespace

StatusOr<SegmentPtr> WriteSegment(const SegmentHomePtr& home,
                                  BatchReader& reader, BatchSource& source,
                                  Ingestion& files) {
  RETURN_IF_ERROR(reader.Refill(source));
  if (reader.done()) return SegmentPtr();
  ASSIGN_OR_RETURN(SegmentInfo info,
                   SegmentWriter(home->layout(), files).Write(reader, source));
  return OpenPagedSegment(home, std::move(info));
}

}  // namespace stowtable
