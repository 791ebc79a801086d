#include "shard/spilled_table.h"

#include <memory>
#include <string>

#include "base/hash.h"
#include "base/status.h"

namespace stowtable::shard {

// Each new shard of a table holds back this much.
constexpr size_t kSpillPieceBytes = size_t{64} << 10;

absl::Status SpilledTable::Add(const Row& row) {
  waiting_.Add(row);
  ++state_.rows;
  return waiting_.bytes() < kSpillPieceBytes ? absl::OkStatus() : Flush();
}

absl::Status SpilledTable::Flush() {
  if (waiting_.size() == 0) return absl::OkStatus();
  // Moved out and not cleared, so that one wide row does not stay allocated.
  const BatchBuffer rows =
      std::exchange(waiting_, BatchBuffer(LayoutOf(options_)));
  std::string bytes;
  RETURN_IF_ERROR(EncodeBatch(rows.batch(), bytes));
  ASSIGN_OR_RETURN(const uint64_t offset, file_.Size());
  pieces_.push_back({offset, bytes.size(), Hash(bytes)});
  return file_.Write(bytes);
}

class SpilledTable::Reader final : public RowSource {
 public:
  explicit Reader(const SpilledTable& table) : table_(table) {}

  absl::StatusOr<const Row*> Next() override {
    if (next_row_ == batch_.size()) {
      if (next_piece_ == table_.pieces_.size()) return nullptr;
      RETURN_IF_ERROR(Load(table_.pieces_[next_piece_++]));
    }
    row_ = batch_[next_row_++];
    return &row_;
  }

 private:
  absl::Status Load(const Piece& piece) {
    bytes_.resize(piece.bytes);
    RETURN_IF_ERROR(
        table_.file_.ReadAt(piece.offset, bytes_.data(), bytes_.size()));
    if (Hash(bytes_) != piece.checksum) {
      return DataLoss("the scratch file in {} was damaged",
                      table_.file_.path());
    }
    ASSIGN_OR_RETURN(batch_, DecodeBatch(bytes_, LayoutOf(table_.options_)));
    next_row_ = 0;
    return absl::OkStatus();
  }

  const SpilledTable& table_;
  size_t next_piece_ = 0;
  std::string bytes_;
  Batch batch_;
  size_t next_row_ = 0;
  Row row_;
};

absl::StatusOr<RowSourcePtr> SpilledTable::Scan() const {
  return std::make_unique<Reader>(*this);
}

}  // namespace stowtable::shard
