#include "embedding/gradient_sum.h"

#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/bytes.h"
#include "embedding/bags.h"
#include "schema/codec.h"
#include "schema/key_dtype.h"

namespace stowtable::embedding {
namespace {

Status CheckGradient(const TableOptions& table, const Gradient& gradient) {
  const auto& [keys, values, bags] = gradient;
  RETURN_IF_ERROR(Codec(table).CountRows(keys).status());
  if (bags) RETURN_IF_ERROR(CheckBags(*bags, keys.size()));
  const size_t width = table.value_shape[0];
  const size_t rows = bags ? bags->offsets.size() : keys.size();
  if (values.size() != rows * width) {
    return Invalid("{} {} need a gradient of {} floats, not {}", rows,
                   bags ? "bags" : "keys", rows * width, values.size());
  }
  if (const size_t i = FirstNotFinite(values); i < values.size()) {
    return Invalid("the gradient has {} in row {}, column {}", values[i],
                   i / width, i % width);
  }
  return OkStatus();
}

// Gives each distinct key a number, from 0 up, and lists those of all the keys.
template <typename Key>
Array NumberKeys(std::span<const Gradient> gradients,
                 std::span<size_t> numbers) {
  absl::flat_hash_map<Key, size_t> known(numbers.size());
  std::vector<Key> distinct;
  size_t done = 0;
  for (const Gradient& gradient : gradients) {
    const Elements& keys = gradient.keys;
    for (size_t i = 0; i < keys.size(); ++i) {
      CheckInterruptAt(i);
      Key key;
      if constexpr (std::is_integral_v<Key>) {
        key = Load<Key>(static_cast<const char*>(keys.data()) + i * sizeof key);
      } else {
        key = keys.string(i);
      }
      const auto [entry, is_new] = known.try_emplace(key, distinct.size());
      if (is_new) distinct.push_back(key);
      numbers[done++] = entry->second;
    }
  }
  return Array(distinct);
}

}  // namespace

StatusOr<GradientSum> GradientSum::Of(const TableOptions& table,
                                      std::span<const Gradient> gradients,
                                      bool negate) {
  size_t total = 0;
  for (const Gradient& gradient : gradients) {
    RETURN_IF_ERROR(CheckGradient(table, gradient));
    total += gradient.keys.size();
  }
  std::vector<size_t> numbers(total);
  Array keys = table.key_dtype == DType::kString
                   ? NumberKeys<std::string_view>(gradients, numbers)
                   : WithIntegerKey(table.key_dtype, [&]<typename Key>(Key) {
                       return NumberKeys<Key>(gradients, numbers);
                     });
  const size_t width = table.value_shape[0];
  if (keys.size() > kMaxBatchBytes / sizeof(float) / width) {
    return Invalid("the step's rows are past the limit of {} bytes",
                   kMaxBatchBytes);
  }

  Floats values(keys.size() * width);
  std::vector<uint8_t> is_started(keys.size());
  const size_t* number = numbers.data();
  const float sign = negate ? -1 : 1;
  for (const Gradient& gradient : gradients) {
    const auto add = [&](size_t row, size_t key, float factor) {
      const float* term = &gradient.values[row * width];
      const auto sum = values.span().subspan(number[key] * width, width);
      if (std::exchange(is_started[number[key]], 1) == 0) {
        SetScaled(sign * factor, term, sum);
      } else {
        AddScaled(sign * factor, term, sum);
      }
    };
    const size_t size = gradient.keys.size();
    if (gradient.bags) {
      ForEachMember(*gradient.bags, size, add);
    } else {
      for (size_t i = 0; i < size; ++i) add(i, i, 1);
    }
    number += size;
  }
  return GradientSum{std::move(keys), std::move(values)};
}

}  // namespace stowtable::embedding
