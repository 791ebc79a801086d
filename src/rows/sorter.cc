#include "rows/sorter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "rows/row_heap.h"

namespace stowtable {
namespace {

// A merge holds one frame of each run, so these two bound its memory.
constexpr size_t kFrameBytes = size_t{64} << 10;
constexpr size_t kRunsPerMerge = 128;

// A run is a series of frames, each this header and an encoded batch.
struct FrameHeader {
  uint64_t size;
  uint64_t checksum;
};

class RunReader final : public RowSource {
 public:
  RunReader(std::shared_ptr<File> file, uint64_t begin, uint64_t end,
            const Layout& layout)
      : file_(std::move(file)), at_(begin), end_(end), layout_(layout) {}

  absl::StatusOr<const Row*> Next() override {
    if (next_ == batch_.size()) {
      if (at_ == end_) return nullptr;
      RETURN_IF_ERROR(ReadFrame());
    }
    row_ = batch_[next_++];
    return &row_;
  }

 private:
  absl::Status ReadFrame() {
    FrameHeader header{};
    RETURN_IF_ERROR(
        file_->ReadAt(at_, reinterpret_cast<char*>(&header), sizeof header));
    at_ += sizeof header;
    bytes_.resize(std::min(header.size, end_ - at_));
    RETURN_IF_ERROR(file_->ReadAt(at_, bytes_.data(), bytes_.size()));
    at_ += bytes_.size();
    if (Hash(bytes_) != header.checksum) {
      return DataLoss("the scratch file {} is damaged", file_->path());
    }
    ASSIGN_OR_RETURN(batch_, DecodeBatch(bytes_, layout_));
    next_ = 0;
    return absl::OkStatus();
  }

  std::shared_ptr<File> file_;
  uint64_t at_;
  uint64_t end_;
  Layout layout_;
  std::string bytes_;
  Batch batch_;
  size_t next_ = 0;
  Row row_;
};

}  // namespace

Sorter::Sorter(const Layout& layout, size_t memory_bytes,
               std::string scratch_folder, Inspector inspect)
    : layout_(layout),
      memory_bytes_(memory_bytes),
      scratch_folder_(std::move(scratch_folder)),
      inspect_(std::move(inspect)),
      pending_(layout),
      held_(std::make_shared<SortedRows>(layout)) {}

absl::Status Sorter::Add(const Row& row) {
  pending_.Add(row);
  if (pending_.bytes() < std::min(kFrameBytes, memory_bytes_)) {
    return absl::OkStatus();
  }
  CheckInterrupt();
  RETURN_IF_ERROR(HoldPending());
  const bool full = held_->bytes() >= memory_bytes_;
  const bool inspects =
      inspect_ && (full || held_->bytes() >= inspect_at_bytes_);
  if (full || inspects) held_->Sort();
  if (inspects) {
    RETURN_IF_ERROR(inspect_(*held_));
    inspect_at_bytes_ = 8 * held_->bytes();
  }
  if (!full) return absl::OkStatus();
  RETURN_IF_ERROR(WriteRun(*TakeHeld(), 0));
  while (runs_.size() >= kRunsPerMerge &&
         runs_[runs_.size() - kRunsPerMerge].merges == runs_.back().merges) {
    const int merges = runs_.back().merges + 1;
    RowHeap merged(TakeRuns(kRunsPerMerge));
    RETURN_IF_ERROR(WriteRun(merged, merges));
  }
  return absl::OkStatus();
}

absl::StatusOr<RowSourcePtr> Sorter::Finish() {
  RETURN_IF_ERROR(HoldPending());
  std::vector<RowSourcePtr> sources = TakeRuns(runs_.size());
  held_->Sort();
  sources.push_back(TakeHeld());
  return std::make_unique<RowHeap>(std::move(sources));
}

absl::Status Sorter::HoldPending() {
  std::string bytes;
  RETURN_IF_ERROR(EncodeBatch(pending_.batch(), bytes));
  pending_.Clear();
  return held_->Add(std::move(bytes));
}

RowSourcePtr Sorter::TakeHeld() {
  return SortedRows::Read(
      std::exchange(held_, std::make_shared<SortedRows>(layout_)));
}

absl::Status Sorter::WriteRun(RowSource& rows, int merges) {
  if (file_ == nullptr) {
    ASSIGN_OR_RETURN(File file, File::Scratch(scratch_folder_));
    file_ = std::make_shared<File>(std::move(file));
  }
  const uint64_t begin = file_bytes_;
  BatchBuffer frame(layout_);
  std::string bytes;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const Row* row, rows.Next());
    more = row != nullptr;
    if (more) frame.Add(*row);
    if (frame.size() == 0 || (more && frame.bytes() < kFrameBytes)) continue;
    CheckInterrupt();
    bytes.assign(sizeof(FrameHeader), '\0');
    RETURN_IF_ERROR(EncodeBatch(frame.batch(), bytes));
    const auto body = std::string_view(bytes).substr(sizeof(FrameHeader));
    const FrameHeader header{body.size(), Hash(body)};
    std::memcpy(bytes.data(), &header, sizeof header);
    RETURN_IF_ERROR(file_->Write(bytes));
    file_bytes_ += bytes.size();
    frame.Clear();
  }
  runs_.push_back({begin, file_bytes_, merges});
  return absl::OkStatus();
}

// The last `count` runs, oldest first.
std::vector<RowSourcePtr> Sorter::TakeRuns(size_t count) {
  std::vector<RowSourcePtr> sources;
  for (size_t i = runs_.size() - count; i < runs_.size(); ++i) {
    sources.push_back(std::make_unique<RunReader>(file_, runs_[i].begin,
                                                  runs_[i].end, layout_));
  }
  runs_.resize(runs_.size() - count);
  return sources;
}

}  // namespace stowtable
