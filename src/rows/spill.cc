#include "rows/spill.h"

#include "base/hash.h"
#include "base/status.h"

namespace stowtable {

Status SpilledRows::Flush() {
  if (waiting_.size() == 0) return OkStatus();
  // Moved out and not cleared, so that one wide row does not stay allocated.
  const BatchBuffer rows = std::exchange(waiting_, BatchBuffer(layout_));
  ASSIGN_OR_RETURN(const OwnedBytes encoded, EncodeBatch(rows.batch()));
  ASSIGN_OR_RETURN(const uint64_t offset, file_->Size());
  pieces_.push_back({offset, encoded.bytes.size(), Hash(encoded.view())});
  return file_->Write(encoded.view());
}

BatchSourcePtr SpilledRows::Read() const {
  return SourceOf([*this, next = size_t{0},
                   bytes = std::string()]() mutable -> StatusOr<Batch> {
    if (next == pieces_.size()) return Batch();
    const Piece& piece = pieces_[next++];
    bytes.resize(piece.bytes);
    RETURN_IF_ERROR(file_->ReadAt(piece.offset, bytes.data(), bytes.size()));
    if (Hash(bytes) != piece.checksum) {
      return DataLoss("the scratch file {} is damaged", file_->path());
    }
    return DecodeBatch(bytes, layout_);
  });
}

}  // namespace stowtable
