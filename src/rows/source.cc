#include "rows/source.h"

#include <utility>

#include "base/status.h"
#include "rows/row_heap.h"

namespace stowtable {
namespace {

class MergedRows final : public RowSource {
 public:
  explicit MergedRows(std::vector<RowSourcePtr> sources)
      : heap_(std::move(sources)) {}

  absl::StatusOr<const Row*> Next() override {
    ASSIGN_OR_RETURN(const Row* row, heap_.Next());
    while (row != nullptr && heap_.KeyRepeats()) {
      ASSIGN_OR_RETURN(row, heap_.Next());
    }
    return row;
  }

 private:
  RowHeap heap_;
};

class CheckedLiveRows final : public RowSource {
 public:
  CheckedLiveRows(RowSourcePtr rows, int64_t expected, std::string place)
      : rows_(std::move(rows)), expected_(expected), place_(std::move(place)) {}

  absl::StatusOr<const Row*> Next() override {
    const Row* row = nullptr;
    do {
      ASSIGN_OR_RETURN(row, rows_->Next());
    } while (row != nullptr && row->removed);
    if (row == nullptr) {
      if (seen_ == expected_) return row;
      return DataLoss("{}: found {} of its {} rows", place_, seen_, expected_);
    }
    if (seen_ > 0 && row->key <= previous_) {
      return DataLoss("{}: row {} is out of order", place_, seen_ + 1);
    }
    if (++seen_ > expected_) {
      return DataLoss("{}: found more than its {} rows", place_, expected_);
    }
    previous_ = row->key;
    return row;
  }

 private:
  RowSourcePtr rows_;
  int64_t expected_;
  std::string place_;
  int64_t seen_ = 0;
  std::string previous_;
};

}  // namespace

RowSourcePtr TableSource::NoRows() { return MergeRows({}); }

RowSourcePtr MergeRows(std::vector<RowSourcePtr> oldest_first) {
  if (oldest_first.size() == 1) return std::move(oldest_first.front());
  return std::make_unique<MergedRows>(std::move(oldest_first));
}

RowSourcePtr LiveRows(RowSourcePtr rows, int64_t expected_rows,
                      std::string place) {
  return std::make_unique<CheckedLiveRows>(std::move(rows), expected_rows,
                                           std::move(place));
}

}  // namespace stowtable
