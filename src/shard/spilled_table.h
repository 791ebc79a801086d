// A snapshot is written from start to end, but rows arrive for all the new
// shards at once. They wait in a scratch file, so the input is read only once.

#ifndef STOWTABLE_SHARD_SPILLED_TABLE_H_
#define STOWTABLE_SHARD_SPILLED_TABLE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "base/file.h"
#include "rows/source.h"

namespace stowtable::shard {

// One new shard of one table: filled in key order, flushed, and then scanned.
// Many may share the file, which must outlive them and their scans. One thread
// at a time.
class SpilledTable final : public TableSource {
 public:
  // `state.rows` must be 0; Add counts them.
  SpilledTable(const File& file, TableOptions options, const TableState& state)
      : file_(file),
        options_(std::move(options)),
        state_(state),
        waiting_(LayoutOf(options_)) {}

  absl::Status Add(const Row& row);
  absl::Status Flush();

  const TableOptions& options() const override { return options_; }
  const TableState& state() const override { return state_; }
  absl::StatusOr<RowSourcePtr> Scan() const override;
  absl::Status Find(const Column& /*keys*/,
                    const Answers& /*answers*/) const override {
    return absl::InternalError("spilled rows can only be scanned");
  }
  absl::Status CheckFiles() const override { return absl::OkStatus(); }

 private:
  struct Piece {
    uint64_t offset;
    size_t bytes;
    uint64_t checksum;
  };
  class Reader;

  const File& file_;
  TableOptions options_;
  TableState state_;
  BatchBuffer waiting_;
  std::vector<Piece> pieces_;
};

}  // namespace stowtable::shard

#endif  // STOWTABLE_SHARD_SPILLED_TABLE_H_
