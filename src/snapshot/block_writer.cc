#include "snapshot/block_writer.h"

#include <fcntl.h>

#include <cstring>
#include <utility>

namespace stowtable::snapshot {

// Aligned writes of this size let the kernel cache the file in huge pages,
// which spares readers that map it most of their TLB misses.
constexpr size_t kWriteBytes = size_t{2} << 20;

BlockWriter::BlockWriter(PendingFile file, Header header)
    : file_(std::move(file)), salt_(header.salt) {
  kMagic.copy(header.magic.data(), header.magic.size());
  header.checksum = HeaderChecksum(header);
  buffer_.assign(reinterpret_cast<const char*>(&header), sizeof header);
}

StatusOr<Extent> BlockWriter::Add(BlockKind kind, std::string_view payload) {
  const size_t limit =
      kind == BlockKind::kTrailer ? kMaxTrailerBytes : kMaxPayloadBytes;
  if (payload.size() > limit) {
    return Invalid("a snapshot block of {} bytes is past the limit of {}",
                   payload.size(), limit);
  }
  const Extent extent{offset(), payload.size()};
  const size_t start = buffer_.size();
  buffer_.append(payload);
  buffer_.resize(start + BlockBytes(payload.size()));

  char* const place = buffer_.data() + buffer_.size() - sizeof(Footer);
  Footer footer{static_cast<uint32_t>(payload.size()), kind};
  std::memcpy(place, &footer, sizeof footer);
  footer.checksum = BlockChecksum(std::string_view(buffer_).substr(start),
                                  salt_, extent.offset);
  std::memcpy(place, &footer, sizeof footer);

  if (buffer_.size() >= kWriteBytes) {
    RETURN_IF_ERROR(Write(buffer_.size() / kWriteBytes * kWriteBytes));
  }
  return extent;
}

Status BlockWriter::Publish() {
  RETURN_IF_ERROR(Write(buffer_.size()));
  return file_.Publish();
}

Status BlockWriter::Write(size_t bytes) {
  RETURN_IF_ERROR(file_.file().Write({buffer_.data(), bytes}));
  // Only a hint: with the disk kept busy, the final sync is short, and does not
  // hold up the store's own.
  ::sync_file_range(file_.file().fd(), static_cast<off_t>(written_),
                    static_cast<off_t>(bytes), SYNC_FILE_RANGE_WRITE);
  buffer_.erase(0, bytes);
  written_ += bytes;
  return OkStatus();
}

}  // namespace stowtable::snapshot
