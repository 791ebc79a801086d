#include "rows/batch.h"

#include <optional>

#include "batch_generated.h"
#include "schema/flat.h"
#include "stowtable/types.h"

namespace stowtable {
namespace {

// Room for the tables, vtables and padding around the columns.
constexpr size_t kFramingBytes = 256;

flatbuffers::Offset<fb::Column> AddColumn(flat::Builder& out,
                                          const Column& column) {
  if (column.empty() || column.width() == 0) return {};
  flatbuffers::Offset<flatbuffers::Vector<uint32_t>> offsets;
  if (column.width() == kVariableWidth) {
    uint32_t* stored = nullptr;
    offsets = out.CreateUninitializedVector(column.size() + 1, &stored);
    for (size_t i = 0; i <= column.size(); ++i) stored[i] = column.offset(i);
  }
  const auto data = flat::AddBytes(out, {column.data(), column.bytes()});
  return fb::CreateColumn(out, data, offsets);
}

// `width` is not 0.
std::optional<Column> ReadColumn(const fb::Column* column, size_t width,
                                 size_t max_item_bytes) {
  if (column == nullptr) return Column(nullptr, 0, width);
  if (column->data() == nullptr) return std::nullopt;
  const auto* data = reinterpret_cast<const char*>(column->data()->data());
  const size_t bytes = column->data()->size();
  if (width != kVariableWidth) {
    if (column->offsets() != nullptr || bytes % width != 0) return std::nullopt;
    return Column(data, bytes / width, width);
  }
  if (column->offsets() == nullptr || column->offsets()->size() == 0) {
    return std::nullopt;
  }
  const uint32_t* offsets = column->offsets()->data();
  const size_t size = column->offsets()->size() - 1;
  if (offsets[0] != 0 || offsets[size] != bytes) return std::nullopt;
  for (size_t i = 0; i < size; ++i) {
    if (offsets[i] > offsets[i + 1] ||
        offsets[i + 1] - offsets[i] > max_item_bytes) {
      return std::nullopt;
    }
  }
  return Column(data, size, offsets);
}

template <typename T>
bool IsAligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(T) == 0;
}

}  // namespace

StatusOr<OwnedBytes> EncodeBatch(const Batch& batch, size_t header_bytes) {
  const size_t bytes = batch.bytes();
  if (bytes > kMaxBatchBytes) {
    return Invalid("a batch of {} bytes is past the limit of {}", bytes,
                   kMaxBatchBytes);
  }
  flat::Builder builder(header_bytes + bytes + kFramingBytes);
  const auto removals = AddColumn(builder, batch.removals);
  flatbuffers::Offset<flatbuffers::Vector<int64_t>> times;
  if (!batch.stamps.empty()) {
    times = builder.CreateVector(batch.stamps.data(), batch.stamps.size());
  }
  const auto values = AddColumn(builder, batch.values);
  const auto keys = AddColumn(builder, batch.keys);
  builder.Finish(fb::CreateBatch(builder, keys, values, times, removals));
  // A builder fills its memory from the end, so this goes in front.
  builder.Pad(header_bytes);
  size_t end = 0;
  size_t begin = 0;
  OwnedBytes encoded{
      std::unique_ptr<uint8_t[]>(builder.ReleaseRaw(end, begin))};
  encoded.bytes = {reinterpret_cast<char*>(&encoded.memory[begin]),
                   end - begin};
  return encoded;
}

StatusOr<Batch> DecodeBatch(std::string_view bytes, const Layout& layout) {
  // The verifier asserts on size and overlooks a misaligned start.
  if (bytes.size() > kMaxBatchBytes + kFramingBytes ||
      !IsAligned<int64_t>(bytes.data())) {
    return DataLoss("a batch is oversized or misaligned");
  }
  const auto* root = flat::Root<fb::Batch>(bytes);
  if (root == nullptr) return DataLoss("a batch is malformed");
  const fb::Batch& stored = *root;

  const auto keys = ReadColumn(stored.keys(), layout.key_width, kMaxKeyBytes);
  const auto removals =
      ReadColumn(stored.removals(), layout.key_width, kMaxKeyBytes);
  if (!keys || !removals) return DataLoss("a batch's keys are malformed");
  const auto values =
      layout.value_width == 0
          ? Column(bytes.data(), keys->size(), size_t{0})
          : ReadColumn(stored.values(), layout.value_width, kMaxValueBytes);
  if (!values || values->size() != keys->size()) {
    return DataLoss("a batch's values do not match its keys");
  }
  std::span<const int64_t> times;
  if (const auto* vector = stored.times(); vector != nullptr) {
    if (!IsAligned<int64_t>(vector->Data())) {
      return DataLoss("a batch's times are misaligned");
    }
    times = {vector->data(), vector->size()};
  }
  if (times.size() != (layout.stamped ? keys->size() : 0)) {
    return DataLoss("a batch's times do not match its keys");
  }
  return Batch{*keys, *values, times, *removals};
}

}  // namespace stowtable
