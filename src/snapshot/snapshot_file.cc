#include "snapshot/snapshot_file.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <utility>

#include "base/bytes.h"
#include "schema/flat.h"
#include "snapshot_generated.h"

namespace stowtable::snapshot {
namespace {

static_assert(sizeof(fb::SnapshotExtent) == sizeof(Extent));

// Adds the segments to `part`, laid out from `offset`, which moves past them.
// False if they are malformed or run into the table's own `block`.
bool AddSegments(const fb::SnapshotTable& stored, const Extent& block,
                 uint64_t& offset, PartSummary& part) {
  if (stored.segments() == nullptr) return true;
  size_t key_bytes = 0;
  for (const fb::SnapshotSegment* segment : *stored.segments()) {
    const std::string_view key = flat::Bytes(segment->first_key());
    // Keys could share bytes, and so claim more memory than the file has.
    key_bytes += key.size();
    if (key_bytes > block.size || key > part.last_key ||
        (!part.segments.empty() && key <= part.segments.back().first_key) ||
        segment->chunks() == 0 || segment->chunks() > kMaxSegmentChunks ||
        segment->buckets() == 0 || segment->buckets() > kMaxSegmentBuckets ||
        segment->entries() < segment->chunks() ||
        segment->entries() >= segment->buckets() * Bucket::kSlots ||
        segment->chunk_bytes() > block.offset) {
      return false;
    }
    const Extent directory{offset + segment->chunk_bytes(),
                           segment->chunks() * sizeof(uint32_t)};
    const Extent index{directory.end(), segment->buckets() * sizeof(Bucket)};
    if (index.end() > block.offset) return false;
    part.segments.push_back(
        {std::string(key), segment->entries(), offset, directory, index});
    part.entries += segment->entries();
    offset = index.end();
  }
  return true;
}

// Likewise for the skippable blocks.
bool AddSections(const fb::SnapshotTable& stored, const Extent& block,
                 uint64_t& offset, PartSummary& part) {
  if (stored.sections() == nullptr) return true;
  part.is_filtered = stored.filtered();
  if (part.is_filtered && stored.sections()->size() < part.segments.size())
    return false;
  for (const uint32_t size : *stored.sections()) {
    const bool is_filter =
        part.is_filtered && part.sections.size() < part.segments.size();
    if (is_filter && (size == 0 || size % sizeof(uint64_t) != 0)) return false;
    part.sections.push_back({offset, size});
    offset = part.sections.back().end();
    if (offset > block.offset) return false;
  }
  return true;
}

// The table whose first block is at `offset`, and whose last is `block`.
StatusOr<PartSummary> ReadTable(const BlockReader& blocks, uint64_t offset,
                                const Extent& block) {
  const auto malformed = [&] {
    return blocks.Damage(block.offset, "a table's block is malformed");
  };
  std::vector<char> buffer;
  ASSIGN_OR_RETURN(const std::string_view payload,
                   blocks.Read(block, BlockKind::kTable, buffer));
  const auto* stored = flat::Root<fb::SnapshotTable>(payload);
  if (stored == nullptr || stored->state() == nullptr) return malformed();
  auto options = DecodeDefinition(flat::Bytes(stored->definition()));
  if (!options.ok()) {
    return blocks.Damage(block.offset, Message(options.status()));
  }
  // Attributes too could share bytes.
  if (AttributeBytes(*options) > block.size) return malformed();

  PartSummary part{.options = *std::move(options),
                   .state = Load<TableState>(stored->state()),
                   .last_key = std::string(flat::Bytes(stored->last_key())),
                   .block = block};
  if (stored->base() != nullptr) {
    part.base = Load<TableState>(stored->base()).position;
  }
  if (part.last_key.size() > kMaxKeyBytes ||
      !AddSegments(*stored, block, offset, part) ||
      !AddSections(*stored, block, offset, part) || offset != block.offset ||
      part.state.rows < 0 || (!part.base && part.state.rows != part.entries)) {
    return malformed();
  }
  return part;
}

// Reads the tables, which must end where the trailer starts.
Status AddTables(const fb::SnapshotTrailer& stored, uint64_t end,
                 SnapshotFile& file) {
  uint64_t offset = sizeof(Header);
  const size_t count = stored.tables() == nullptr ? 0 : stored.tables()->size();
  for (size_t i = 0; i < count; ++i) {
    const auto block =
        Load<Extent>(stored.tables()->Data() + i * sizeof(Extent));
    ASSIGN_OR_RETURN(PartSummary part, ReadTable(*file.blocks, offset, block));
    if (i > 0 &&
        part.options.name() <= file.parts.back()->summary().options.name()) {
      return file.blocks->Damage(block.offset, "tables are out of order");
    }
    if (part.base && !file.parent) {
      return file.blocks->Damage(block.offset, "a full snapshot holds changes");
    }
    file.parts.push_back(std::make_shared<Part>(file.blocks, std::move(part)));
    offset = block.end();
  }
  if (offset == end) return OkStatus();
  return file.blocks->Damage(offset, "the tables do not fill the file");
}

// A parent's name must not lead out of the folder.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." &&
         name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == name.npos;
}

std::optional<bool> IsOfWholeStore(fb::SnapshotScope scope,
                                   const std::string& path) {
  if (scope == fb::SnapshotScope::WholeStore) return true;
  if (scope == fb::SnapshotScope::ChosenTables) return false;
  // Release 1 did not say, but its automatic snapshots took every table.
  if (ParseSeriesName(std::filesystem::path(path).filename())) return true;
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const Part> SnapshotFile::FindPart(
    const TableName& name) const {
  const auto found = std::partition_point(
      parts.begin(), parts.end(),
      [&](const auto& part) { return part->summary().options.name() < name; });
  if (found == parts.end() || (*found)->summary().options.name() != name) {
    return nullptr;
  }
  return *found;
}

Status SnapshotFile::Check(Meter& meter) const {
  RETURN_IF_ERROR(blocks->CheckEnds());
  for (const auto& part : parts) RETURN_IF_ERROR(part->Check(meter));
  return OkStatus();
}

StatusOr<SnapshotFile> OpenSnapshotFile(const std::string& path) {
  SnapshotFile file;
  ASSIGN_OR_RETURN(file.blocks, BlockReader::Open(path));
  ASSIGN_OR_RETURN(const Extent block, file.blocks->FindTrailer());
  std::vector<char> buffer;
  ASSIGN_OR_RETURN(const std::string_view payload,
                   file.blocks->Read(block, BlockKind::kTrailer, buffer));
  const auto* stored = flat::Root<fb::SnapshotTrailer>(payload);
  if (stored == nullptr ||
      flat::Bytes(stored->label()).size() > kMaxLabelBytes) {
    return file.blocks->Damage(block.offset, "the trailer is malformed");
  }
  file.info = {.path = path,
               .id = ToHex(BytesOf(file.header().id)),
               .time = absl::FromUnixMicros(stored->time_micros()),
               .label = std::string(flat::Bytes(stored->label())),
               .bytes = file.blocks->size(),
               .whole_store = IsOfWholeStore(stored->scope(), path)};
  file.store_id = stored->store_id();
  if (const auto id = flat::Bytes(stored->parent_id()); !id.empty()) {
    const std::string_view name = flat::Bytes(stored->parent_file());
    if (id.size() != sizeof(Id) || !IsPlainName(name)) {
      return file.blocks->Damage(block.offset, "the parent is misnamed");
    }
    file.parent = Load<Id>(id.data());
    file.info.parent_id = ToHex(BytesOf(*file.parent));
    file.info.parent_file = name;
  }
  RETURN_IF_ERROR(AddTables(*stored, block.offset, file));
  return file;
}

}  // namespace stowtable::snapshot
