#include <utility>

#include "view/table_handle.h"

namespace stowtable {

class internal::CursorState {
 public:
  AnyTable table;  // also keeps the store open
  int64_t total;
  BatchSourcePtr rows;  // null after the last, so that its files can go
  BatchBuffer buffer;
  Status failure = {};
};

StatusOr<Cursor> AnyTable::Export() const {
  return CatchAsStatus([this]() -> StatusOr<Cursor> {
    ASSIGN_OR_RETURN(const auto source, handle_->Source());
    ASSIGN_OR_RETURN(BatchSourcePtr rows, source->Scan());
    return internal::Access::Make<Cursor>(
        std::make_unique<internal::CursorState>(
            internal::CursorState{*this, source->state().rows, std::move(rows),
                                  BatchBuffer(LayoutOf(source->options()))}));
  });
}

Cursor::Cursor(std::unique_ptr<internal::CursorState> state)
    : state_(std::move(state)) {}
Cursor::Cursor(Cursor&&) noexcept = default;
Cursor& Cursor::operator=(Cursor&&) noexcept = default;
Cursor::~Cursor() = default;

int64_t Cursor::rows() const { return state_->total; }

StatusOr<size_t> Cursor::Next(Array& keys, Array& values) {
  constexpr size_t kCursorBytes = size_t{1} << 20;
  BatchBuffer& buffer = state_->buffer;
  RETURN_IF_ERROR(state_->failure);
  state_->failure = CatchAsStatus([&] {
    for (buffer.Clear(); state_->rows && buffer.bytes() < kCursorBytes;) {
      ASSIGN_OR_RETURN(const Batch batch, state_->rows->Next());
      buffer.Add(batch);
      if (batch.size() == 0) state_->rows.reset();
    }
    const Codec& codec = internal::Access::HandleOf(state_->table).codec();
    RETURN_IF_ERROR(codec.DecodeKeys(buffer.batch().keys, keys));
    return codec.DecodeValues(buffer.batch().values, values);
  });
  RETURN_IF_ERROR(state_->failure);
  return buffer.size();
}

}  // namespace stowtable
