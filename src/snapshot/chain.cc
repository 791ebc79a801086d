#include "snapshot/chain.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/hash.h"
#include "rows/merge.h"

namespace stowtable::snapshot {
namespace {

// A scan's buffers: this much for a file, and less each if there are many.
constexpr size_t kScanBytesPerFile = size_t{256} << 10;
constexpr size_t kScanBytesPerChain = size_t{4} << 20;

// The whole table, and then the changes to it in order. For JoinDeltas, the
// first may be changes too.
using Parts = std::vector<std::shared_ptr<const Part>>;

// Chunks, directories and indexes.
uint64_t BytesOfRows(const Parts& parts) {
  uint64_t bytes = 0;
  for (const auto& part : parts) {
    for (const Segment& segment : part->summary().segments)
      bytes += segment.index.end() - segment.offset;
  }
  return bytes;
}

class ChainTable final : public TableSource {
 public:
  ChainTable(Parts parts, std::string path)
      : parts_(std::move(parts)), path_(std::move(path)) {}

  const TableOptions& options() const override {
    return parts_.back()->summary().options;
  }
  const TableState& state() const override {
    return parts_.back()->summary().state;
  }

  Status Find(const Column& keys, const Answers& answers) const override {
    std::fill_n(answers.found, keys.size(), 0);
    constexpr size_t kStep = Part::kMostKeysToFilter;
    for (size_t first = 0; first < keys.size(); first += kStep) {
      CheckInterruptAt(first / kStep, Holding::kNothing);
      RETURN_IF_ERROR(
          FindSome(keys, first, std::min(kStep, keys.size() - first), answers));
    }
    return OkStatus();
  }

  StatusOr<BatchSourcePtr> Scan() const override {
    return LiveRows(MergeFrom(0), state().rows, Place());
  }

  StatusOr<BatchSourcePtr> ScanFrom(std::string_view from) const override {
    return LiveRows(MergeFrom(0, from), std::nullopt, Place());
  }

  StatusOr<BatchSourcePtr> ScanChanges(const Position& since) const override {
    for (size_t i = parts_.size(); i > 0; --i) {
      if (parts_[i - 1]->summary().state.position == since) return MergeFrom(i);
    }
    return parts_.front()->summary().base == since ? MergeFrom(0) : nullptr;
  }

  uint64_t DiskBytes() const override { return BytesOfRows(parts_); }

 private:
  std::string Place() const {
    return fmt::format("{}: {}", path_, Describe(options().name()));
  }

  // Most keys are in no delta. One hash of a key serves all their filters, so
  // passing a delta costs it one word of memory.
  Status FindSome(const Column& keys, size_t first, size_t count,
                  const Answers& answers) const {
    // NOLINTBEGIN(*-member-init)
    std::array<uint32_t, Part::kMostKeysToFilter> positions;
    std::array<BloomKey, Part::kMostKeysToFilter> blooms;
    // NOLINTEND(*-member-init)
    std::span pending(positions.data(), count);
    std::iota(pending.begin(), pending.end(), static_cast<uint32_t>(first));
    bool has_blooms = false;
    for (size_t i = parts_.size(); i > 0 && !pending.empty(); --i) {
      const Part& part = *parts_[i - 1];
      if (part.summary().entries == 0) continue;
      std::span asked = pending;
      if (part.summary().is_filtered) {
        for (size_t k = 0; !has_blooms && k < count; ++k)
          blooms[k] = BloomKey::Of(Hash(keys[first + k]));
        has_blooms = true;
        ASSIGN_OR_RETURN(const size_t passed,
                         part.Filter(keys, blooms.data(), first, pending));
        if (passed == 0) continue;
        asked = pending.last(passed);
      }
      RETURN_IF_ERROR(part.Find(keys, answers, asked));
      pending = {pending.data(), asked.data() + asked.size()};
    }
    return OkStatus();
  }

  BatchSourcePtr MergeFrom(size_t first, std::string_view from = {}) const {
    const size_t bytes =
        std::min(kScanBytesPerFile, kScanBytesPerChain / parts_.size());
    std::vector<BatchSourcePtr> sources;
    for (size_t i = parts_.size(); i-- > first;) {
      if (parts_[i]->summary().entries > 0)
        sources.push_back(SkipTo(parts_[i]->Scan(bytes, from), from));
    }
    return MergeLayers(parts_.back()->layout(), std::move(sources));
  }

  const Parts parts_;
  const std::string path_;
};

// Follows a part of the last file back to where its table is whole, or to the
// first file.
StatusOr<Parts> TraceBack(const std::vector<SnapshotFile>& files,
                          std::shared_ptr<const Part> last) {
  const TableName name = last->summary().options.name();
  Parts parts = {std::move(last)};
  for (size_t i = files.size() - 1; i > 0 && parts.back()->summary().base;
       --i) {
    const PartSummary& later = parts.back()->summary();
    std::shared_ptr<const Part> earlier = files[i - 1].FindPart(name);
    if (earlier == nullptr ||
        !CanFollow(earlier->summary().options, later.options) ||
        earlier->summary().state.position != *later.base ||
        later.state.rows - later.entries > earlier->summary().state.rows) {
      return DataLoss("{}: the changes to {} do not follow from its parent {}",
                      files[i].info.path, Describe(name),
                      files[i - 1].info.path);
    }
    parts.push_back(std::move(earlier));
  }
  std::reverse(parts.begin(), parts.end());
  return parts;
}

}  // namespace

StatusOr<TableSources> JoinDeltas(const std::vector<SnapshotFile>& files) {
  TableSources tables;
  for (const auto& part : files.back().parts) {
    ASSIGN_OR_RETURN(Parts parts, TraceBack(files, part));
    tables.push_back(
        std::make_shared<ChainTable>(std::move(parts), files.back().info.path));
  }
  return tables;
}

StatusOr<uint64_t> LiveBytes(const std::vector<SnapshotFile>& files) {
  double live = 0;
  for (const auto& last : files.back().parts) {
    ASSIGN_OR_RETURN(const Parts parts, TraceBack(files, last));
    int64_t entries = 0;
    for (const auto& part : parts) entries += part->summary().entries;
    live += static_cast<double>(BytesOfRows(parts)) *
            static_cast<double>(last->summary().state.rows) /
            static_cast<double>(std::max<int64_t>(entries, 1));
  }
  return static_cast<uint64_t>(live);
}

StatusOr<Chain> Chain::Join(std::vector<SnapshotFile> files) {
  Chain chain;
  ASSIGN_OR_RETURN(chain.tables_, JoinDeltas(files));
  chain.files_ = std::move(files);
  return chain;
}

Status Chain::Verify(const Progress& progress, std::string* damaged) const {
  int64_t total = 0;
  for (const SnapshotFile& file : files_) {
    for (const auto& part : file.parts) total += part->summary().entries;
  }
  // Part::Check counts the rows of a table that lies in one file.
  TableSources spread;
  for (size_t i = 0; i < tables_.size(); ++i) {
    if (!last().parts[i]->summary().base) continue;
    spread.push_back(tables_[i]);
    total += tables_[i]->state().rows;
  }
  Meter meter(progress, total);
  RETURN_IF_ERROR(meter.Advance(0));
  // Deltas first, since they are small.
  for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
    Status status = file->Check(meter);
    if (status.ok()) continue;
    if (damaged != nullptr) *damaged = file->info.path;
    return status;
  }
  for (const auto& table : spread) RETURN_IF_ERROR(ReadAll(*table, meter));
  return OkStatus();
}

}  // namespace stowtable::snapshot
