// What the tests of the ops share.

#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ops/buckets.h"
#include "stowtable/ops.h"
#include "support/support.h"

namespace stowtable::ops {

using test::Must;

template <typename T>
Tensor Make(const std::vector<T>& elements, std::optional<Shape> shape) {
  return {Array(elements), shape.value_or(Shape{std::ssize(elements)})};
}
// Vectors, unless a shape is given.
inline Tensor Ints(const std::vector<int64_t>& elements,
                   std::optional<Shape> shape = std::nullopt) {
  return Make(elements, std::move(shape));
}
inline Tensor Strings(const std::vector<std::string>& elements,
                      std::optional<Shape> shape = std::nullopt) {
  return Make(elements, std::move(shape));
}
inline Tensor Int(int64_t element) { return Ints({element}, Shape{}); }
inline Tensor IntColumn(const std::vector<int64_t>& elements) {
  return Ints(elements, Shape{std::ssize(elements), 1});
}

inline DenseAttrs Sentinels(int64_t empty = -1, int64_t deleted = -2) {
  return {Int(empty), Int(deleted), 8};
}

// The row in which TensorFlow's search for `key` ends, if it finds the key.
inline std::optional<size_t> Probe(const Tensor& buckets, Elements key,
                                   const DenseAttrs& dense) {
  const auto count = static_cast<size_t>(buckets.shape[0]);
  size_t row = BucketHash(key) % count;
  for (size_t step = 1; step <= count; row = (row + step++) % count) {
    const Array here(
        Elements(buckets.elements).Slice(row * key.size(), key.size()));
    if (here == Array(key)) return row;
    if (here == dense.empty_key.elements) break;
  }
  return std::nullopt;
}

class OpsTest : public testing::Test {
 protected:
  static TableAttrs IntTable(std::string name = "t", Shape value_shape = {}) {
    return {.shared_name = std::move(name),
            .value_dtype = DType::kInt64,
            .value_shape = std::move(value_shape)};
  }
  Handle Dense(std::string name = "t") const {
    return Must(
        MutableDenseHashTable(store_, IntTable(std::move(name)), Sentinels()));
  }
  Entries Export(const Handle& table) const {
    return Must(LookupTableExport(store_, table));
  }
  int64_t Add(const SparseTensor& sparse) const {
    return Must(AddSparseToTensorsMap(store_, map_, sparse));
  }
  absl::StatusOr<SparseTensor> Take(const std::vector<int64_t>& handles,
                                    DType dtype = DType::kInt64) const {
    return TakeManySparseFromTensorsMap(store_, map_, Ints(handles), dtype);
  }
  // A vector of length 4 with `value` at index 1.
  static SparseTensor OneEntry(int64_t value) {
    return {IntColumn({1}), Ints({value}), Ints({4})};
  }
  static SparseTensor NoEntries(const Shape& shape) {
    return {Ints({}, Shape{0, std::ssize(shape)}), Ints({}), Ints(shape)};
  }
  void Reopen() {
    ASSERT_OK(store_.Close());
    store_ = Must(Store::Open(dir_ / "store"));
  }

  test::TempDir dir_;
  Store store_ = Must(Store::Open(dir_ / "store"));
  MapAttrs map_{.shared_name = "map"};
};

}  // namespace stowtable::ops
