#include "snapshot/snapshot_writer.h"

#include <bit>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/meter.h"
#include "schema/flat.h"
#include "snapshot/block_writer.h"
#include "snapshot/hash_index.h"
#include "snapshot_generated.h"

namespace stowtable::snapshot {
namespace {

// Writes the blocks of one table. Holds one chunk, what the index needs of one
// segment, and a few dozen bytes for each segment so far.
class PartWriter {
 public:
  PartWriter(BlockWriter& out, const TableSource& table, const WritePlan& plan)
      : out_(out),
        table_(table),
        plan_(plan),
        chunk_(LayoutOf(table.options())) {}

  Status Add(const Batch& rows) {
    for (BatchReader in(rows); !in.done();) {
      if (entries_.size() + chunk_.size() == plan_.segment_entries ||
          chunk_sizes_.size() == kMaxSegmentChunks) {
        RETURN_IF_ERROR(EndSegment());
      }
      if (entries_.empty() && chunk_.size() == 0) {
        first_key_ = in.row().key;
        segment_offset_ = out_.offset();
      }
      const Batch fitting =
          in.TakeUpTo(plan_.chunk_bytes -
                          std::min<size_t>(chunk_.bytes(), plan_.chunk_bytes),
                      plan_.segment_entries - entries_.size() - chunk_.size());
      if (fitting.size() == 0 && chunk_.size() > 0) {
        RETURN_IF_ERROR(EndChunk());
      } else {
        // A row too wide for a chunk gets one to itself.
        chunk_.Add(fitting.size() > 0 ? fitting : in.TakeOne());
      }
    }
    return OkStatus();
  }

  // Returns the table block. `base` is null if the rows were the whole table.
  StatusOr<Extent> Finish(const TableState* base) {
    RETURN_IF_ERROR(EndSegment());
    const auto definition =
        flat::AddBytes(builder_, EncodeDefinition(table_.options()));
    const auto segments = builder_.CreateVector(segments_);
    const auto last_key = flat::AddBytes(builder_, last_key_);
    const auto state = std::bit_cast<fb::State>(table_.state());
    const auto base_state =
        std::bit_cast<fb::State>(base != nullptr ? *base : TableState());
    const auto root = fb::CreateSnapshotTable(
        builder_, definition, &state, base != nullptr ? &base_state : nullptr,
        segments, last_key);
    return out_.Add(BlockKind::kTable, flat::Finish(builder_, root));
  }

 private:
  Status EndChunk() {
    const Batch batch = chunk_.batch();
    if (batch.size() == 0) return OkStatus();
    const auto number = static_cast<uint16_t>(chunk_sizes_.size());
    for (size_t i = 0; i < batch.size(); ++i) {
      entries_.push_back({Hash(batch[i].key, out_.salt()),
                          {static_cast<uint16_t>(i), number}});
    }
    last_key_ = LastKey(batch);
    ASSIGN_OR_RETURN(const OwnedBytes encoded, EncodeBatch(batch));
    chunk_sizes_.push_back(static_cast<uint32_t>(encoded.bytes.size()));
    chunk_.Clear();
    return out_.Add(BlockKind::kChunk, encoded.view()).status();
  }

  Status EndSegment() {
    RETURN_IF_ERROR(EndChunk());
    if (entries_.empty()) return OkStatus();
    ASSIGN_OR_RETURN(
        const Extent directory,
        out_.Add(BlockKind::kDirectory, BytesOfItems(chunk_sizes_)));
    ASSIGN_OR_RETURN(const std::vector<Bucket> index, BuildIndex(entries_));
    RETURN_IF_ERROR(out_.Add(BlockKind::kIndex, BytesOfItems(index)).status());
    // The builder would overflow at 2 GiB, and only asserts that it does not.
    if (builder_.GetSize() > kMaxPayloadBytes) {
      return Invalid("{} is too large for keys this long",
                     Describe(table_.options().name()));
    }
    segments_.push_back(fb::CreateSnapshotSegment(
        builder_, flat::AddBytes(builder_, first_key_),
        static_cast<uint32_t>(entries_.size()),
        static_cast<uint32_t>(chunk_sizes_.size()),
        directory.offset - segment_offset_,
        static_cast<uint32_t>(index.size())));
    entries_.clear();
    chunk_sizes_.clear();
    return OkStatus();
  }

  BlockWriter& out_;
  const TableSource& table_;
  const WritePlan& plan_;

  BatchBuffer chunk_;

  std::string first_key_;
  uint64_t segment_offset_ = 0;
  std::vector<uint32_t> chunk_sizes_;
  std::vector<IndexEntry> entries_;

  flat::Builder builder_;
  std::vector<flatbuffers::Offset<fb::SnapshotSegment>> segments_;
  std::string last_key_;
};

// Writes the table's changes if they are known, and otherwise all of it.
StatusOr<Extent> WriteTable(BlockWriter& out, const TableSource& table,
                            const WritePlan& plan, Meter& meter) {
  const auto earlier = plan.base != nullptr
                           ? plan.base->last().FindPart(table.options().name())
                           : nullptr;
  BatchSourcePtr rows;
  if (earlier != nullptr && CanFollow(earlier->summary(), table.options())) {
    ASSIGN_OR_RETURN(rows,
                     table.ScanChanges(earlier->summary().state.position));
  }
  const TableState* base = rows ? &earlier->summary().state : nullptr;
  if (base == nullptr) {
    ASSIGN_OR_RETURN(rows, table.Scan());
  }
  PartWriter part(out, table, plan);
  RETURN_IF_ERROR(ForEachBatch(
      *rows, meter, [&part](const Batch& batch) { return part.Add(batch); }));
  return part.Finish(base);
}

Status WriteTrailer(BlockWriter& out, const WritePlan& plan,
                    const SnapshotInfo& info,
                    const std::vector<fb::SnapshotExtent>& tables) {
  flat::Builder builder;
  flatbuffers::Offset<flatbuffers::Vector<uint8_t>> parent_id;
  flatbuffers::Offset<flatbuffers::Vector<uint8_t>> parent_file;
  if (plan.base != nullptr) {
    const Id& id = plan.base->last().header().id;
    parent_id = builder.CreateVector(id.data(), id.size());
    parent_file = flat::AddBytes(builder, info.parent_file);
  }
  const auto label = flat::AddBytes(builder, info.label);
  flatbuffers::Offset<flatbuffers::Vector<const fb::SnapshotExtent*>> list;
  if (!tables.empty()) list = builder.CreateVectorOfStructs(tables);
  auto scope = fb::SnapshotScope::Unstated;
  if (info.whole_store) {
    scope = *info.whole_store ? fb::SnapshotScope::WholeStore
                              : fb::SnapshotScope::ChosenTables;
  }
  const auto root = fb::CreateSnapshotTrailer(builder, parent_id, parent_file,
                                              absl::ToUnixMicros(info.time),
                                              label, list, scope);
  return out.Add(BlockKind::kTrailer, flat::Finish(builder, root)).status();
}

Status CheckBase(const std::string& path, const Chain& base) {
  const std::string& parent = base.last().info.path;
  std::error_code unknown;
  if (!std::filesystem::equivalent(ParentOf(path), ParentOf(parent), unknown)) {
    return Invalid("the delta {} must lie in the same folder as its base {}",
                   path, parent);
  }
  for (const SnapshotFile& file : base.files()) {
    if (file.blocks->IsAt(path)) {
      return Invalid("the delta {} would replace its own ancestor", path);
    }
  }
  if (base.files().size() >= kMaxChainFiles) {
    return Invalid(
        "the chain of {} is at the limit of {} files; merge it, or write a "
        "full snapshot",
        parent, kMaxChainFiles);
  }
  return OkStatus();
}

int64_t OrderOf(const WritePlan& plan) {
  int64_t order = absl::ToUnixMicros(plan.time);
  const auto exceed = [&order](int64_t other) {
    order = std::max(order, std::min(other, INT64_MAX - 1) + 1);
  };
  if (plan.after) exceed(*plan.after);
  if (plan.base != nullptr) exceed(plan.base->last().header().order);
  return order;
}

}  // namespace

StatusOr<SnapshotInfo> Write(const std::string& path,
                             const TableSources& tables,
                             const WritePlan& plan) {
  if (plan.label.size() > kMaxLabelBytes) {
    return Invalid("the label is past the limit of {} bytes", kMaxLabelBytes);
  }
  SnapshotInfo info{.path = path,
                    .id = ToHex(BytesOf(plan.id)),
                    .time = absl::FromUnixMicros(absl::ToUnixMicros(plan.time)),
                    .label = plan.label,
                    .whole_store = plan.whole_store};
  int64_t total = 0;  // stays unknown for a delta
  if (plan.base != nullptr) {
    RETURN_IF_ERROR(CheckBase(path, *plan.base));
    const SnapshotInfo& parent = plan.base->last().info;
    info.parent_id = parent.id;
    info.parent_file = std::filesystem::path(parent.path).filename();
  } else {
    total = TotalRows(tables);
  }
  Meter meter(plan.progress, total);
  RETURN_IF_ERROR(meter.Advance(0));

  ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  BlockWriter out(std::move(file),
                  {.id = plan.id, .order = OrderOf(plan), .salt = plan.salt});
  std::vector<fb::SnapshotExtent> blocks;
  for (const auto& table : tables) {
    ASSIGN_OR_RETURN(const Extent block, WriteTable(out, *table, plan, meter));
    blocks.emplace_back(block.offset, block.size);
  }
  RETURN_IF_ERROR(WriteTrailer(out, plan, info, blocks));
  info.bytes = out.offset();
  RETURN_IF_ERROR(out.Publish());
  return info;
}

}  // namespace stowtable::snapshot
