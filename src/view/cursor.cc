#include <utility>

#include "base/hash.h"
#include "view/table_handle.h"

namespace stowtable {

class internal::CursorState {
 public:
  // Adds to `buffer` what the cursor gives of `batch`.
  void Take(Batch batch) {
    // Any fixed number that no other use of Hash has. It may never change.
    constexpr uint64_t kPartSeed = 0x7061727473;
    if (keys_only)
      batch.values = Column(batch.keys.data(), batch.size(), size_t{0});
    if (parts == 1) return buffer.Add(batch);
    CheckInterruptAt(batches++, Holding::kNothing);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (Hash(batch.keys[i], kPartSeed) % parts == part) buffer.Add(batch[i]);
    }
  }

  AnyTable table;  // also keeps the store open
  int64_t total;
  BatchSourcePtr rows;  // null after the last, so that its files can go
  BatchBuffer buffer;
  bool keys_only;
  uint64_t part;
  uint64_t parts;
  size_t batches = 0;
  Status failure = {};
};

namespace {

StatusOr<BatchSourcePtr> StartScan(const TableSource& source,
                                   const Codec& codec, Elements from) {
  if (from.dtype() == DType{}) return source.Scan();
  Encoded key;
  RETURN_IF_ERROR(At("the key to start from", codec.EncodeKeys(from, key)));
  if (key.column().size() != 1) {
    return Invalid("a cursor starts from one key, not from {}",
                   key.column().size());
  }
  return source.ScanFrom(key.column()[0]);
}

}  // namespace

StatusOr<Cursor> AnyTable::Export(const CursorOptions& options) const {
  return CatchAsStatus([&]() -> StatusOr<Cursor> {
    if (options.part < 0 || options.part >= options.parts) {
      return Invalid("there is no part {} of {}; parts count from 0",
                     options.part, options.parts);
    }
    ASSIGN_OR_RETURN(const auto source, handle_->Source());
    ASSIGN_OR_RETURN(BatchSourcePtr rows,
                     StartScan(*source, handle_->codec(), options.from));
    const Layout& layout = handle_->codec().layout();
    return internal::Access::Make<Cursor>(
        std::make_unique<internal::CursorState>(internal::CursorState{
            *this, source->state().rows, std::move(rows),
            BatchBuffer(
                {layout.key_width, options.keys_only ? 0 : layout.value_width}),
            options.keys_only, static_cast<uint64_t>(options.part),
            static_cast<uint64_t>(options.parts)}));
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
      state_->Take(batch);
      if (batch.size() == 0) state_->rows.reset();
    }
    const Codec& codec = internal::Access::HandleOf(state_->table).codec();
    RETURN_IF_ERROR(codec.DecodeKeys(buffer.batch().keys, keys));
    return codec.DecodeValues(
        state_->keys_only ? Column() : buffer.batch().values, values);
  });
  RETURN_IF_ERROR(state_->failure);
  return buffer.size();
}

}  // namespace stowtable
