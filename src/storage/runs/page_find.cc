#include "storage/runs/page_find.h"

#include <utility>

#include "storage/runs/key_filter.h"
#include "storage/runs/page.h"
#include "storage/runs/segment_file.h"

namespace stowtable {
namespace {

// A second read costs about as much as copying this many bytes.
constexpr uint32_t kBytesPerRead = 8192;

struct CachedFilter {
  ByteBuffer bytes;
  KeyFilter parsed;
};

struct CachedDirectory {
  ByteBuffer bytes;
  PageDirectory parsed;
  // Reads of its pages that the filter would have saved.
  mutable std::atomic<uint32_t> wasted_reads = 0;
};

// Probes ascend, so it keeps the section and the page that it is at.
class PageFinder {
 public:
  PageFinder(const Segment& segment, const SegmentFile& file, Search& search)
      : id_(segment.info().id),
        layout_(segment.home().layout()),
        database_(segment.home().database()),
        file_(file),
        search_(search) {}

  // Leaves the probe open if its bytes are still on their way.
  Status Find(Probe& probe) {
    EnterSection(file_.sections().Find(probe.key));
    if (filter_ != nullptr && !filter_->parsed.MayHold(probe.hash)) {
      probe.outcome = Probe::Outcome::kAbsent;
      return OkStatus();
    }
    if (!std::exchange(asked_for_directory_, true))
      RETURN_IF_ERROR(LoadDirectory());
    if (directory_ == nullptr) return OkStatus();
    if (const size_t page = directory_->parsed.Find(probe.key); page != page_)
      RETURN_IF_ERROR(EnterPage(page));
    return has_keys_ ? FindInPage(probe) : OkStatus();
  }

 private:
  static constexpr size_t kNoPage = SIZE_MAX;

  bool WaitsFor(Depth depth) const { return search_.waits_for >= depth; }

  void EnterSection(uint32_t section) {
    if (std::exchange(section_, section) == section) return;
    filter_ = database_.pieces().Find<CachedFilter>(FilterKey(id_, section));
    directory_ = nullptr;
    asked_for_directory_ = false;
    page_ = kNoPage;
  }

  // Null if the bytes are still on their way.
  template <typename Cached>
  StatusOr<std::shared_ptr<const Cached>> ReadAndCache(PieceCache::Key key,
                                                       const Extent& extent,
                                                       bool may_wait) {
    auto piece = std::make_shared<Cached>();
    const auto parse = [&](std::string_view bytes) {
      return piece->parsed.Parse(bytes, file_.AddressOf(extent));
    };
    ASSIGN_OR_RETURN(const bool ready,
                     file_.Read(extent, may_wait, piece->bytes, parse));
    if (!ready) return nullptr;
    database_.CachePiece(key, piece, sizeof(Cached) + extent.size);
    return piece;
  }

  Status LoadDirectory() {
    const PieceCache::Key key = DirectoryKey(id_, section_);
    directory_ = database_.pieces().Find<CachedDirectory>(key);
    if (directory_ != nullptr) return OkStatus();
    ASSIGN_OR_RETURN(directory_,
                     ReadAndCache<CachedDirectory>(
                         key, file_.sections().DirectoryOf(section_),
                         WaitsFor(Depth::kDirectories)));
    return OkStatus();
  }

  // A filter is read once going without it has cost as much as reading it will.
  // So none takes memory where keys are mostly found, and a cache that is too
  // small for the filters at most doubles the work.
  Status NoteWastedRead() {
    const Extent extent = file_.sections().FilterOf(section_);
    if (filter_ != nullptr ||
        ++directory_->wasted_reads <= extent.size / (kBytesPerRead / 2)) {
      return OkStatus();
    }
    ASSIGN_OR_RETURN(
        filter_, ReadAndCache<CachedFilter>(FilterKey(id_, section_), extent,
                                            /*may_wait=*/false));
    if (filter_ != nullptr) directory_->wasted_reads = 0;
    return OkStatus();
  }

  Status EnterPage(size_t page) {
    page_ = page;
    has_values_ = false;
    const Extent keys = directory_->parsed.KeysOf(page);
    const Extent values = directory_->parsed.ValuesOf(page);
    Extent read = keys;
    if (search_.wants_values && values.size <= kBytesPerRead)
      read.size += values.size;
    const auto parse = [&](std::string_view bytes) {
      return ParsePageKeys(bytes.substr(0, keys.size), file_.AddressOf(keys),
                           layout_, rows_);
    };
    ASSIGN_OR_RETURN(has_keys_, file_.Read(read, WaitsFor(Depth::kKeys),
                                           search_.keys, parse));
    return OkStatus();
  }

  Status LoadValues() {
    const Extent values = directory_->parsed.ValuesOf(page_);
    const auto parse = [&](std::string_view bytes) {
      return ParsePageValues(bytes, file_.AddressOf(values), layout_, rows_);
    };
    // Those of a narrow page came with the keys.
    has_values_ = parse(
        search_.keys.view().substr(directory_->parsed.KeysOf(page_).size));
    if (has_values_) return OkStatus();
    ASSIGN_OR_RETURN(has_values_, file_.Read(values, WaitsFor(Depth::kValues),
                                             search_.values, parse));
    return OkStatus();
  }

  Status FindInPage(Probe& probe) {
    const auto index_in = [&probe](const Column& keys) {
      const size_t at = LowerBound(keys, probe.key);
      return at < keys.size() && !KeyLess(probe.key, keys[at]) ? at
                                                               : keys.size();
    };
    Row row{.key = probe.key};
    if (const size_t at = index_in(rows_.keys); at < rows_.keys.size()) {
      if (search_.wants_values) {
        if (!has_values_) RETURN_IF_ERROR(LoadValues());
        if (!has_values_) return OkStatus();
        row = rows_[at];
      }
    } else if (index_in(rows_.removals) < rows_.removals.size()) {
      row.removed = true;
    } else {
      probe.outcome = Probe::Outcome::kAbsent;
      return NoteWastedRead();
    }
    probe.outcome = Probe::Outcome::kFound;
    search_.found(probe.position, row);
    return OkStatus();
  }

  const uint64_t id_;
  const Layout& layout_;
  Database& database_;
  const SegmentFile& file_;
  Search& search_;

  uint32_t section_ = kRootSection;
  std::shared_ptr<const CachedFilter> filter_;
  std::shared_ptr<const CachedDirectory> directory_;
  bool asked_for_directory_ = false;

  size_t page_ = kNoPage;
  Batch rows_;
  bool has_keys_ = false;
  bool has_values_ = false;
};

}  // namespace

Status FindInPages(const Segment& segment, std::span<Probe> probes,
                   Search& search) {
  ASSIGN_OR_RETURN(const auto file, SegmentFile::Of(segment));
  PageFinder finder(segment, *file, search);
  for (Probe& probe : probes) {
    if (probe.outcome == Probe::Outcome::kOpen)
      RETURN_IF_ERROR(finder.Find(probe));
  }
  return OkStatus();
}

}  // namespace stowtable
