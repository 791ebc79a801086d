#include <utility>

#include "base/status.h"
#include "stowtable/any_table.h"
#include "view/table_handle.h"

namespace stowtable {
namespace internal {

class CursorState {
 public:
  CursorState(const TableSource& source, BatchSourcePtr rows, AnyTable table)
      : total_(source.state().rows),
        table_(std::move(table)),
        rows_(std::move(rows)),
        buffer_(LayoutOf(source.options())) {}

  int64_t total() const { return total_; }

  absl::StatusOr<size_t> Next(Array& keys, Array& values) {
    RETURN_IF_ERROR(failure_);
    failure_ = CatchAsStatus([&] { return Read(keys, values); });
    RETURN_IF_ERROR(failure_);
    return buffer_.size();
  }

 private:
  static constexpr size_t kCursorBytes = size_t{1} << 20;

  absl::Status Read(Array& keys, Array& values) {
    buffer_.Clear();
    while (rows_ != nullptr && buffer_.bytes() < kCursorBytes) {
      ASSIGN_OR_RETURN(const Batch batch, rows_->Next());
      buffer_.Add(batch);
      if (batch.size() == 0) rows_.reset();
    }
    const Codec& codec = Access::HandleOf(table_).codec();
    RETURN_IF_ERROR(codec.DecodeKeys(buffer_.batch().keys, keys));
    return codec.DecodeValues(buffer_.batch().values, values);
  }

  const int64_t total_;
  const AnyTable table_;  // also keeps the store open
  BatchSourcePtr rows_;   // null after the last
  BatchBuffer buffer_;
  absl::Status failure_;
};

}  // namespace internal

absl::StatusOr<Cursor> AnyTable::Export() const {
  return CatchAsStatus([this]() -> absl::StatusOr<Cursor> {
    ASSIGN_OR_RETURN(const auto source, handle_->Source());
    ASSIGN_OR_RETURN(BatchSourcePtr rows, source->Scan());
    return internal::Access::Make<Cursor>(
        std::make_unique<internal::CursorState>(*source, std::move(rows),
                                                *this));
  });
}

Cursor::Cursor(std::unique_ptr<internal::CursorState> state)
    : state_(std::move(state)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

int64_t Cursor::rows() const { return state_->total(); }

absl::StatusOr<size_t> Cursor::Next(Array& keys, Array& values) {
  return state_->Next(keys, values);
}

}  // namespace stowtable
