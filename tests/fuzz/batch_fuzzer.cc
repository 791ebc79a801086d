// The batch decoder, and the codec behind it. An input is a byte that picks the
// table's type, and then an encoded batch.

#include <vector>

#include "fuzz/fuzz.h"
#include "rows/batch.h"
#include "schema/codec.h"
#include "schema/definition.h"

namespace stowtable::test {
namespace {

const std::vector<TableOptions>& FuzzedTypes() {
  static const std::vector<TableOptions> types = {
      {.value_shape = {2}},
      {.key_dtype = DType::kInt32, .key_shape = {2}, .value_shape = {0}},
      {.key_dtype = DType::kString, .time_to_live = absl::Hours(1)},
      {.value_dtype = DType::kString},
      {.key_dtype = DType::kString,
       .value_dtype = DType::kString,
       .key_shape = {2},
       .value_shape = {2}}};
  return types;
}

bool SameRows(const Batch& a, const Batch& b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].key != b[i].key || a[i].value != b[i].value ||
        a[i].stamp != b[i].stamp || a[i].removed != b[i].removed) {
      return false;
    }
  }
  return true;
}

void DecodeAs(const TableOptions& type, std::string_view bytes) {
  const Codec codec(type);
  const absl::StatusOr<Batch> batch = DecodeBatch(bytes, codec.layout());
  if (!batch.ok()) {
    Require(absl::IsDataLoss(batch.status()), "damage is DATA_LOSS");
    return;
  }
  Require(batch->size() <= bytes.size(), "rows take up room");
  const auto encoded = EncodeBatch(*batch);
  Require(encoded.ok(), "what decodes can be encoded");
  const std::string_view again = encoded->view();
  const std::vector<char> aligned(again.begin(), again.end());
  const auto copy = DecodeBatch({aligned.data(), again.size()}, codec.layout());
  Require(copy.ok() && SameRows(*batch, *copy), "encoding keeps the rows");

  Array elements;
  for (const absl::Status& status :
       {codec.DecodeKeys(batch->keys, elements),
        codec.DecodeKeys(batch->removals, elements),
        codec.DecodeValues(batch->values, elements)}) {
    Require(status.ok() || absl::IsDataLoss(status), "damage is DATA_LOSS");
  }
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const TableOptions& type : FuzzedTypes()) {
    const Layout layout = LayoutOf(type);
    BatchBuffer rows(layout);
    for (char letter = 'a'; letter < 'f'; ++letter) {
      // Read as a pair of strings, this is well formed.
      const std::string item = letter + std::string("b\0\1cd\0\1", 7);
      rows.Add(
          Row{.key = std::string_view(item).substr(0, layout.key_width),
              .value = std::string_view(item).substr(0, layout.value_width),
              .stamp = letter,
              .removed = letter % 2 == 0});
    }
    std::string seed(1, static_cast<char>(seeds.size()));
    seed += EncodeBatch(rows.batch()).value().view();
    seeds.push_back(seed);
  }
  return seeds;
}

}  // namespace stowtable::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const auto& types = stowtable::test::FuzzedTypes();
  const std::vector<char> aligned(data + 1, data + size);
  stowtable::test::DecodeAs(types[data[0] % types.size()],
                            {aligned.data(), aligned.size()});
  return 0;
}
