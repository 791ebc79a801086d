// Reading a part from start to end, through a small buffer.

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/status.h"
#include "snapshot/part.h"

namespace stowtable::snapshot {

// Gives one chunk at a time, and checks that keys ascend and agree with the
// table block.
class Part::Scanner final : public BatchSource {
 public:
  Scanner(std::shared_ptr<const Part> part, size_t buffer_bytes,
          std::string_view from = {})
      : part_(std::move(part)), buffer_bytes_(buffer_bytes), from_(from) {}

  StatusOr<Batch> Next() override {
    if (!from_.empty()) RETURN_IF_ERROR(Seek(std::exchange(from_, {})));
    if (chunks_done_ == extents_.size()) {
      const PartSummary& summary = part_->summary_;
      if (!std::exchange(began_midway_, false) && segments_done_ > 0 &&
          segment_entries_ != segment().entries) {
        return Damage("a segment has the wrong number of rows");
      }
      if (segments_done_ == summary.segments.size()) {
        if (segments_done_ == 0 || order_.last_key() == summary.last_key)
          return Batch();
        return Damage("a table ends with the wrong key");
      }
      ++segments_done_;
      ASSIGN_OR_RETURN(extents_, part_->ReadDirectory(segment()));
      chunks_done_ = segment_entries_ = 0;
    }
    if (extents_[chunks_done_].end() > buffer_end_) RETURN_IF_ERROR(Fill());
    const Extent& extent = extents_[chunks_done_++];
    ASSIGN_OR_RETURN(
        const std::string_view payload,
        part_->blocks_->Check(buffer_.data() + (extent.offset - buffer_begin_),
                              extent, BlockKind::kChunk));
    ASSIGN_OR_RETURN(const Batch chunk,
                     part_->DecodeChunk(payload, extent.offset));
    if (chunks_done_ == 1 &&
        BatchReader(chunk).row().key != segment().first_key) {
      return Damage("a segment starts with the wrong key");
    }
    if (order_.CountOrdered(chunk) < chunk.size())
      return Damage("keys are out of order");
    segment_entries_ += chunk.size();
    return chunk;
  }

  // Where the batch just returned lies in its segment.
  uint16_t chunk_number() const {
    return static_cast<uint16_t>(chunks_done_ - 1);
  }

 private:
  const Segment& segment() const {
    return part_->summary_.segments[segments_done_ - 1];
  }

  // Bisects the segments, and then the chunks of one.
  Status Seek(const std::string& key) {
    const std::vector<Segment>& segments = part_->summary_.segments;
    segments_done_ =
        std::ranges::upper_bound(segments, key, {}, &Segment::first_key) -
        segments.begin();
    if (segments_done_ == 0) return OkStatus();
    began_midway_ = true;
    ASSIGN_OR_RETURN(extents_, part_->ReadDirectory(segment()));
    for (size_t count = extents_.size(); count > 1; count -= count / 2) {
      const Extent& extent = extents_[chunks_done_ + count / 2];
      ASSIGN_OR_RETURN(
          const std::string_view payload,
          part_->blocks_->Read(extent, BlockKind::kChunk, buffer_));
      ASSIGN_OR_RETURN(const Batch chunk,
                       part_->DecodeChunk(payload, extent.offset));
      if (FirstKey(chunk) <= key) chunks_done_ += count / 2;
    }
    return OkStatus();
  }

  // Reads the next chunk, and as many after it as fit.
  Status Fill() {
    buffer_begin_ = extents_[chunks_done_].offset;
    size_t last = chunks_done_;
    while (last + 1 < extents_.size() &&
           extents_[last + 1].end() - buffer_begin_ <= buffer_bytes_) {
      ++last;
    }
    buffer_end_ = extents_[last].end();
    return part_->blocks_->ReadUnchecked(buffer_begin_, buffer_end_, buffer_);
  }

  Status Damage(std::string_view what) const {
    return part_->blocks_->Damage(extents_[chunks_done_ - 1].offset, what);
  }

  const std::shared_ptr<const Part> part_;
  const size_t buffer_bytes_;
  std::string from_;           // empty once it has been sought
  bool began_midway_ = false;  // in the current segment
  std::vector<char> buffer_;
  uint64_t buffer_begin_ = 0;
  uint64_t buffer_end_ = 0;

  // The segment and the chunk being read count as done.
  size_t segments_done_ = 0;
  std::vector<Extent> extents_;
  size_t chunks_done_ = 0;
  size_t segment_entries_ = 0;

  OrderCheck order_;
};

BatchSourcePtr Part::Scan(size_t buffer_bytes, std::string_view from) const {
  return std::make_unique<Scanner>(shared_from_this(), buffer_bytes, from);
}

StatusOr<std::vector<Extent>> Part::ReadDirectory(
    const Segment& segment) const {
  std::vector<char> buffer;
  ASSIGN_OR_RETURN(
      const std::string_view sizes,
      blocks_->Read(segment.directory, BlockKind::kDirectory, buffer));
  std::vector<Extent> extents(sizes.size() / sizeof(uint32_t));
  uint64_t offset = segment.offset;
  uint32_t largest = 0;
  for (size_t i = 0; i < extents.size(); ++i) {
    const auto size = Load<uint32_t>(&sizes[i * sizeof(uint32_t)]);
    largest = std::max(largest, size);
    extents[i] = {offset, size};
    offset = extents[i].end();
  }
  if (offset != segment.directory.offset || largest > kMaxPayloadBytes) {
    return blocks_->Damage(segment.directory.offset,
                           "a directory does not fit its segment");
  }
  return extents;
}

StatusOr<Batch> Part::DecodeChunk(std::string_view payload,
                                  uint64_t offset) const {
  StatusOr<Batch> chunk = DecodeBatch(payload, layout_);
  if (!chunk.ok()) return blocks_->Damage(offset, Message(chunk.status()));
  if (chunk->size() == 0 || chunk->size() > kMaxChunkEntries) {
    return blocks_->Damage(offset, "a chunk is empty or overfull");
  }
  if (!summary_.base && !chunk->removals.empty()) {
    return blocks_->Damage(offset, "a whole table holds removals");
  }
  return chunk;
}

Status Part::Check(Meter& meter) const {
  constexpr size_t kBufferBytes = size_t{256} << 10;
  Scanner rows(shared_from_this(), kBufferBytes);
  for (size_t number = 0; number < summary_.segments.size(); ++number) {
    RETURN_IF_ERROR(CheckSegment(number, rows, meter));
  }
  ASSIGN_OR_RETURN(const Batch surplus, rows.Next());
  if (surplus.size() > 0) {
    return blocks_->Damage(summary_.segments.back().offset,
                           "a segment has the wrong number of rows");
  }
  std::vector<char> buffer;
  for (const Extent& section : summary_.sections) {
    RETURN_IF_ERROR(
        blocks_->Read(section, BlockKind::kSkippable, buffer).status());
  }
  return blocks_->Read(summary_.block, BlockKind::kTable, buffer).status();
}

Status Part::CheckSegment(size_t number, Scanner& rows, Meter& meter) const {
  const Segment& segment = summary_.segments[number];
  const auto mismatch = [&] {
    return blocks_->Damage(segment.index.offset,
                           "an index does not match its rows");
  };
  std::vector<char> buffer;
  ASSIGN_OR_RETURN(const std::string_view payload,
                   blocks_->Read(segment.index, BlockKind::kIndex, buffer));
  const std::span<const Bucket> index = BucketsIn(payload);
  size_t empty_slots = 0;
  for (const Bucket& bucket : index) {
    const size_t empty = std::count(bucket.tags.begin(), bucket.tags.end(), 0);
    if (empty > 0 && bucket.overflow != 0) return mismatch();
    empty_slots += empty;
  }
  if (index.size() * Bucket::kSlots - empty_slots != segment.entries) {
    return mismatch();
  }
  std::vector<char> filter_buffer;
  std::string_view filter;
  if (summary_.is_filtered) {
    ASSIGN_OR_RETURN(filter, blocks_->Read(summary_.sections[number],
                                           BlockKind::kFilter, filter_buffer));
  }
  for (size_t seen = 0; seen < segment.entries;) {
    ASSIGN_OR_RETURN(const Batch chunk, rows.Next());
    if (chunk.size() == 0) return mismatch();
    for (size_t i = 0; i < chunk.size(); ++i, ++seen) {
      const Place wanted{static_cast<uint16_t>(i), rows.chunk_number()};
      Probe probe{};
      probe.Start(index, Hash(chunk[i].key, blocks_->header().salt));
      const Place* place = probe.Next(index);
      while (place != nullptr && *place != wanted) place = probe.Next(index);
      if (place == nullptr) return mismatch();
      if (!filter.empty() &&
          !BloomKey::Of(Hash(chunk[i].key)).MayBeIn(FilterIn(filter))) {
        return blocks_->Damage(summary_.sections[number].offset,
                               "a filter does not match its rows");
      }
    }
    RETURN_IF_ERROR(meter.Advance(std::ssize(chunk)));
  }
  return OkStatus();
}

}  // namespace stowtable::snapshot
