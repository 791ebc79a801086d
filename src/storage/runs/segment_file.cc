#include "storage/runs/segment_file.h"

#include <fcntl.h>
#include <rocksdb/table_properties.h>

#include <utility>

#include "storage/keys.h"
#include "storage/rocks/range.h"

namespace stowtable {

StatusOr<std::shared_ptr<const SegmentFile>> SegmentFile::Of(
    const Segment& segment) {
  Database& database = segment.home().database();
  const PieceCache::Key key = RootKey(segment.info().id);
  if (auto cached = database.pieces().Find<SegmentFile>(key)) return cached;
  std::shared_ptr<SegmentFile> file(new SegmentFile(segment));
  RETURN_IF_ERROR(file->Open());
  if (file->sections_.size() != segment.info().sections)
    return DataLoss("segment {:016x} does not match its seal", file->id_);
  // The rest is for the path and the descriptor.
  database.CachePiece(key, file, file->root_.size() + 512);
  return file;
}

Status SegmentFile::Open() {
  const std::string first = SectionKey(id_, 0);
  const std::string last = SectionKey(id_, kRootSection);
  ASSIGN_OR_RETURN(const std::string root, ReadValue(family_, {}, last));
  if (root.empty()) return DataLoss("segment {:016x} is missing", id_);
  root_.Append(root);
  if (!sections_.Parse(root_.view(), id_))
    return DataLoss("the root of segment {:016x} is damaged", id_);

  const rocksdb::Range range(first, last);
  rocksdb::TablePropertiesCollection files;
  RETURN_IF_ERROR(
      FromRocks(family_.database().db().GetPropertiesOfTablesInRange(
          family_.handle(), &range, 1, &files)));
  if (files.size() != 1) return OkStatus();
  auto opened =
      family_.database().settings().env().OpenToRead(files.begin()->first);
  // RocksDB has just moved the segment to another file.
  if (absl::IsNotFound(opened.status())) return OkStatus();
  ASSIGN_OR_RETURN(file_, std::move(opened));
  // Scans ask for what they need, and a lookup needs nothing around its page.
  file_->Advise(POSIX_FADV_RANDOM);
  return OkStatus();
}

StatusOr<bool> SegmentFile::Read(
    const Extent& extent, bool may_wait, ByteBuffer& out,
    absl::FunctionRef<bool(std::string_view)> parse) const {
  out.Clear();
  char* bytes = out.Extend(extent.size);
  if (file_ != nullptr) {
    const uint64_t at = sections_[extent.section].file_offset + extent.offset;
    const StatusOr<bool> read =
        may_wait ? file_->ReadAt(at, bytes, extent.size).ok()
                 : file_->ReadIfCached(at, bytes, extent.size);
    if (!may_wait && read.ok() && !*read) return false;
    if (read.value_or(false) && parse(out.view())) return true;
  }
  RETURN_IF_ERROR(ReadThroughRocks(extent, out));
  if (parse(out.view())) return true;
  return DataLoss("segment {:016x} is damaged at byte {} of section {}", id_,
                  extent.offset, extent.section);
}

Status SegmentFile::ReadThroughRocks(const Extent& extent,
                                     ByteBuffer& out) const {
  ++segment_detours;
  ASSIGN_OR_RETURN(const std::string section,
                   ReadValue(family_, {}, SectionKey(id_, extent.section)));
  if (section.size() != sections_[extent.section].end) {
    return DataLoss("section {} of segment {:016x} is missing or cut",
                    extent.section, id_);
  }
  section.copy(out.data(), extent.size, extent.offset);
  return OkStatus();
}

void SegmentFile::Prefetch(uint32_t section) const {
  if (file_ == nullptr || section >= sections_.size()) return;
  file_->Prefetch(sections_[section].file_offset, sections_[section].end);
}

}  // namespace stowtable
