#include "snapshot/snapshot_writer.h"

#include <bit>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/bloom.h"
#include "base/bytes.h"
#include "base/meter.h"
#include "schema/flat.h"
#include "schema/key_dtype.h"
#include "snapshot/block_writer.h"
#include "snapshot/hash_index.h"
#include "snapshot_generated.h"

namespace stowtable::snapshot {
namespace {

// For each key. About 1 absent key in 200 gets through.
constexpr size_t kFilterBits = 16;

// Writes the blocks of one table. Holds one chunk, what the index needs of one
// segment, and a few dozen bytes for each segment so far. Changes also get
// filters, which it holds until the end.
class PartWriter {
 public:
  // `base` is null if the rows are the whole table.
  PartWriter(BlockWriter& out, const TableSource& table, const TableState* base,
             const WritePlan& plan)
      : out_(out),
        table_(table),
        base_(base),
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

  // Returns the table block.
  StatusOr<Extent> Finish() {
    RETURN_IF_ERROR(EndSegment());
    std::vector<uint32_t> sizes;
    for (const std::vector<uint64_t>& filter : filters_) {
      ASSIGN_OR_RETURN(const Extent block,
                       out_.Add(BlockKind::kFilter, BytesOfItems(filter)));
      sizes.push_back(static_cast<uint32_t>(block.size));
    }
    flatbuffers::Offset<flatbuffers::Vector<uint32_t>> sections;
    if (!sizes.empty()) sections = builder_.CreateVector(sizes);
    const auto definition =
        flat::AddBytes(builder_, EncodeDefinition(table_.options()));
    const auto segments = builder_.CreateVector(segments_);
    const auto last_key = flat::AddBytes(builder_, last_key_);
    const auto state = std::bit_cast<fb::State>(table_.state());
    const auto base_state =
        std::bit_cast<fb::State>(base_ != nullptr ? *base_ : TableState());
    const auto root = fb::CreateSnapshotTable(
        builder_, definition, &state, base_ != nullptr ? &base_state : nullptr,
        segments, last_key, sections, /*filtered=*/!sizes.empty());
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
      if (base_ != nullptr) hashes_.push_back(Hash(batch[i].key));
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
    if (base_ != nullptr) filters_.push_back(BuildBloom(hashes_, kFilterBits));
    hashes_.clear();
    entries_.clear();
    chunk_sizes_.clear();
    return OkStatus();
  }

  BlockWriter& out_;
  const TableSource& table_;
  const TableState* const base_;
  const WritePlan& plan_;

  BatchBuffer chunk_;

  std::string first_key_;
  uint64_t segment_offset_ = 0;
  std::vector<uint32_t> chunk_sizes_;
  std::vector<IndexEntry> entries_;
  std::vector<uint64_t> hashes_;  // with no salt
  std::vector<std::vector<uint64_t>> filters_;

  flat::Builder builder_;
  std::vector<flatbuffers::Offset<fb::SnapshotSegment>> segments_;
  std::string last_key_;
};

// Writes the table's changes if they are known, and otherwise all of it.
StatusOr<Extent> WriteTable(BlockWriter& out, const TableSource& table,
                            const TableState* base, const WritePlan& plan,
                            Meter& meter) {
  BatchSourcePtr rows;
  if (base != nullptr) {
    ASSIGN_OR_RETURN(rows, table.ScanChanges(base->position));
  }
  PartWriter part(out, table, rows ? base : nullptr, plan);
  if (rows == nullptr) {
    ASSIGN_OR_RETURN(rows, table.Scan());
  }
  RETURN_IF_ERROR(ForEachBatch(
      *rows, meter, [&part](const Batch& batch) { return part.Add(batch); }));
  return part.Finish();
}

Status WriteTrailer(BlockWriter& out, const Parent* parent, uint64_t store_id,
                    const SnapshotInfo& info,
                    const std::vector<fb::SnapshotExtent>& tables) {
  flat::Builder builder;
  flatbuffers::Offset<flatbuffers::Vector<uint8_t>> parent_id;
  flatbuffers::Offset<flatbuffers::Vector<uint8_t>> parent_file;
  if (parent != nullptr) {
    parent_id = builder.CreateVector(parent->id.data(), parent->id.size());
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
                                              label, list, scope, store_id);
  return out.Add(BlockKind::kTrailer, flat::Finish(builder, root)).status();
}

uint64_t FeaturesOf(const TableSources& tables) {
  const bool has_new_keys = std::ranges::any_of(tables, [](const auto& table) {
    return IsNewKeyDType(table->options().key_dtype);
  });
  return has_new_keys ? kUint64KeysFeature : 0;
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

}  // namespace

Parent Parent::Of(const SnapshotFile& file) {
  Parent parent{file.header().id,
                std::filesystem::path(file.info.path).filename(),
                file.header().order};
  for (const auto& part : file.parts)
    parent.tables.push_back({part->summary().options, part->summary().state});
  return parent;
}

std::vector<Parent::Table> Parent::TablesOf(const TableSources& sources) {
  std::vector<Table> tables;
  for (const auto& source : sources)
    tables.push_back({source->options(), source->state()});
  return tables;
}

bool Parent::Matches(const TableSources& sources) const {
  return std::ranges::equal(
      tables, sources, [](const Table& table, const TableSourcePtr& source) {
        return table.state.position == source->state().position &&
               EncodeDefinition(table.options) ==
                   EncodeDefinition(source->options());
      });
}

const TableState* StateIn(const Parent* parent, const TableOptions& options) {
  if (parent == nullptr) return nullptr;
  const auto earlier = std::ranges::lower_bound(
      parent->tables, options.name(), {},
      [](const Parent::Table& table) { return table.options.name(); });
  const bool follows = earlier != parent->tables.end() &&
                       earlier->options.name() == options.name() &&
                       CanFollow(earlier->options, options);
  return follows ? &earlier->state : nullptr;
}

int64_t OrderOf(const WritePlan& plan, const Parent* parent) {
  int64_t order = absl::ToUnixMicros(plan.time);
  const auto exceed = [&order](int64_t other) {
    order = std::max(order, std::min(other, INT64_MAX - 1) + 1);
  };
  if (plan.after) exceed(*plan.after);
  if (parent != nullptr) exceed(parent->order);
  return order;
}

StatusOr<SnapshotInfo> Write(const std::string& path,
                             const TableSources& tables,
                             const WritePlan& plan) {
  if (plan.base == nullptr) return WriteAfter(nullptr, path, tables, plan);
  RETURN_IF_ERROR(CheckBase(path, *plan.base));
  const Parent parent = Parent::Of(plan.base->last());
  return WriteAfter(&parent, path, tables, plan);
}

StatusOr<SnapshotInfo> WriteAfter(const Parent* parent, const std::string& path,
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
  if (parent != nullptr) {
    info.parent_id = ToHex(BytesOf(parent->id));
    info.parent_file = parent->file_name;
  } else {
    total = TotalRows(tables);
  }
  Meter meter(plan.progress, total);
  RETURN_IF_ERROR(meter.Advance(0));

  ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  BlockWriter out(std::move(file), {.features = FeaturesOf(tables),
                                    .id = plan.id,
                                    .order = OrderOf(plan, parent),
                                    .salt = plan.salt});
  std::vector<fb::SnapshotExtent> blocks;
  for (const auto& table : tables) {
    ASSIGN_OR_RETURN(const Extent block,
                     WriteTable(out, *table, StateIn(parent, table->options()),
                                plan, meter));
    blocks.emplace_back(block.offset, block.size);
  }
  RETURN_IF_ERROR(WriteTrailer(out, parent, plan.store_id, info, blocks));
  info.bytes = out.offset();
  RETURN_IF_ERROR(out.Publish());
  return info;
}

}  // namespace stowtable::snapshot
