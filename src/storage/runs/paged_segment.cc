#include "storage/runs/paged_segment.h"

#include <utility>

#include "storage/runs/page_find.h"
#include "storage/runs/page_scan.h"
#include "storage/runs/segment_file.h"

namespace stowtable {
namespace {

class PagedSegment final : public Segment {
 public:
  using Segment::Segment;

  // The cached root holds the file open, and so its disk space.
  ~PagedSegment() override {
    const auto open = home().database().KeepOpen();
    if (!open.ok()) return;
    PieceCache& pieces = (*open)->pieces();
    pieces.Erase(RootKey(info().id));
    for (uint32_t section = 0; section < info().sections; ++section) {
      pieces.Erase(DirectoryKey(info().id, section));
      pieces.Erase(FilterKey(info().id, section));
    }
  }

  Status Find(std::span<Probe> probes, Search& search) const override {
    return FindInPages(*this, probes, search);
  }
  BatchSourcePtr Scan(std::string from) const override {
    return ScanPages(shared_from_this(), std::move(from));
  }
  StatusOr<std::string> KeyAt(uint64_t offset) const override {
    return KeyInPagesAt(*this, offset);
  }
};

}  // namespace

SegmentPtr OpenPagedSegment(const SegmentHomePtr& home, SegmentInfo info) {
  SegmentPtr segment = std::make_shared<PagedSegment>(home, std::move(info));
  home->Register(segment);
  return segment;
}

}  // namespace stowtable
