#include "snapshot/chain.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "rows/merge.h"

namespace stowtable::snapshot {
namespace {

// A scan's buffers: this much for a file, and less each if there are many.
constexpr size_t kScanBytesPerFile = size_t{256} << 10;
constexpr size_t kScanBytesPerChain = size_t{4} << 20;

// The whole table, and then the changes to it in order.
using Parts = std::vector<std::shared_ptr<const Part>>;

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
    std::array<uint32_t, Part::kGroupKeys> group;  // NOLINT(*-member-init)
    for (size_t first = 0; first < keys.size(); first += group.size()) {
      CheckInterruptAt(first / group.size(), Holding::kNothing);
      std::span pending(group.data(),
                        std::min(group.size(), keys.size() - first));
      std::iota(pending.begin(), pending.end(), static_cast<uint32_t>(first));
      for (size_t i = parts_.size(); i > 0 && !pending.empty(); --i) {
        RETURN_IF_ERROR(parts_[i - 1]->Find(keys, answers, pending));
      }
    }
    return OkStatus();
  }

  StatusOr<BatchSourcePtr> Scan() const override {
    return LiveRows(MergeFrom(0), state().rows,
                    fmt::format("{}: {}", path_, Describe(options().name())));
  }

  StatusOr<BatchSourcePtr> ScanChanges(const Position& since) const override {
    for (size_t i = parts_.size(); i > 0; --i) {
      if (parts_[i - 1]->summary().state.position == since) return MergeFrom(i);
    }
    return BatchSourcePtr();
  }

  // Chunks, directories and indexes, in all the files.
  uint64_t DiskBytes() const override {
    uint64_t bytes = 0;
    for (const auto& part : parts_) {
      for (const Segment& segment : part->summary().segments) {
        bytes += segment.index.end() - segment.offset;
      }
    }
    return bytes;
  }

 private:
  BatchSourcePtr MergeFrom(size_t first) const {
    const size_t bytes =
        std::min(kScanBytesPerFile, kScanBytesPerChain / parts_.size());
    std::vector<BatchSourcePtr> sources;
    for (size_t i = parts_.size(); i-- > first;) {
      if (parts_[i]->summary().entries > 0)
        sources.push_back(parts_[i]->Scan(bytes));
    }
    return MergeLayers(parts_.back()->layout(), std::move(sources));
  }

  const Parts parts_;
  const std::string path_;
};

// Follows a part of the last file back to where its table is whole.
StatusOr<Parts> TraceBack(const std::vector<SnapshotFile>& files,
                          std::shared_ptr<const Part> last) {
  const TableName name = last->summary().options.name();
  Parts parts = {std::move(last)};
  // The first file has no parent, and so no part with a base.
  for (size_t i = files.size() - 1; parts.back()->summary().base; --i) {
    const PartSummary& later = parts.back()->summary();
    std::shared_ptr<const Part> earlier = files[i - 1].FindPart(name);
    if (earlier == nullptr || !CanFollow(earlier->summary(), later.options) ||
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

StatusOr<Chain> Chain::Join(std::vector<SnapshotFile> files) {
  Chain chain;
  for (const auto& part : files.back().parts) {
    ASSIGN_OR_RETURN(Parts parts, TraceBack(files, part));
    chain.tables_.push_back(
        std::make_shared<ChainTable>(std::move(parts), files.back().info.path));
  }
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
