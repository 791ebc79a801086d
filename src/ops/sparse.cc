// A sparse map is a table from int64 handles to strings, each of which holds
// one tensor:
//
//   int64[4]     format (1), dtype, rank r, entries n
//   int64[r]     shape
//   int64[n, r]  indices
//   n values     as AppendBytes writes them

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "ops/tensor.h"
#include "stowtable/ops.h"

namespace stowtable::ops {
namespace {

constexpr int64_t kSparseFormat = 1;
constexpr size_t kSparseHeaderWords = 4;

using Words = std::span<const int64_t>;

// Entries of a checked sparse tensor. Owns nothing.
struct SparseRef {
  Words shape;
  Words indices;
  Elements values;

  Words index(size_t i) const {
    return indices.subspan(i * shape.size(), shape.size());
  }
};

absl::StatusOr<SparseRef> CheckSparse(const SparseTensor& sparse,
                                      size_t max_rank) {
  const auto& [indices, values, shape] = sparse;
  RETURN_IF_ERROR(CheckTensor("sparse_indices", indices, DType::kInt64));
  if (indices.shape.size() != 2) {
    return Invalid("sparse_indices must have rank 2, not the shape {}",
                   DescribeShape(indices.shape));
  }
  RETURN_IF_ERROR(CheckTensor("sparse_values", values, values.elements.dtype(),
                              {indices.shape[0]}));
  RETURN_IF_ERROR(
      CheckTensor("sparse_shape", shape, DType::kInt64, {indices.shape[1]}));
  const SparseRef ref{shape.elements.as<int64_t>(),
                      indices.elements.as<int64_t>(), values.elements};
  if (ref.shape.size() > max_rank) {
    return Invalid("the sparse tensor has rank {}; the limit is {}",
                   ref.shape.size(), max_rank);
  }
  if (!Product(ref.shape)) {
    return Invalid("sparse_shape {} is negative or overflows int64",
                   DescribeShape(ref.shape));
  }
  for (size_t i = 0; i < ref.indices.size(); ++i) {
    if (ref.indices[i] < 0 ||
        ref.indices[i] >= ref.shape[i % ref.shape.size()]) {
      const size_t entry = i / ref.shape.size();
      return Invalid("sparse_indices[{}] = {} lies outside the shape {}", entry,
                     DescribeShape(ref.index(entry)), DescribeShape(ref.shape));
    }
  }
  return ref;
}

// `count` entries from `first` on, without the first `skipped` dimensions.
std::string EncodeSparse(const SparseRef& sparse, size_t first, size_t count,
                         size_t skipped) {
  const Words shape = sparse.shape.subspan(skipped);
  const std::array<int64_t, kSparseHeaderWords> header = {
      kSparseFormat, static_cast<int64_t>(sparse.values.dtype()),
      static_cast<int64_t>(shape.size()), static_cast<int64_t>(count)};
  std::string bytes;
  AppendBytes(header, bytes);
  AppendBytes(shape, bytes);
  for (size_t i = first; i < first + count; ++i) {
    AppendBytes(sparse.index(i).subspan(skipped), bytes);
  }
  AppendBytes(sparse.values.Slice(first, count), bytes);
  return bytes;
}

absl::StatusOr<std::vector<std::string>> EncodeSparseRows(
    const SparseRef& sparse) {
  if (sparse.shape.empty()) {
    return Invalid("a sparse tensor of rank 0 has no rows to split");
  }
  const int64_t rows = sparse.shape[0];
  const size_t least_row_bytes =
      (kSparseHeaderWords + sparse.shape.size()) * sizeof(int64_t);
  // Empty rows cost the caller nothing, so look before making any.
  if (rows > kMaxSparseRows || rows * least_row_bytes > kMaxBatchBytes) {
    return Invalid("{} rows are past the limit of {} rows or {} bytes", rows,
                   kMaxSparseRows, kMaxBatchBytes);
  }
  const size_t entries = sparse.values.size();
  for (size_t i = 1; i < entries; ++i) {
    if (!std::ranges::lexicographical_compare(sparse.index(i - 1),
                                              sparse.index(i))) {
      return Invalid("sparse_indices[{}] = {} is repeated or out of order", i,
                     DescribeShape(sparse.index(i)));
    }
  }
  std::vector<std::string> encoded(rows);
  size_t end = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const size_t first = end;
    while (end < entries && sparse.index(end)[0] == row) ++end;
    encoded[row] = EncodeSparse(sparse, first, end - first, 1);
  }
  return encoded;
}

absl::StatusOr<TableOptions> MapDefinition(const MapAttrs& map,
                                           bool use_node_name) {
  ASSIGN_OR_RETURN(std::string name,
                   ResourceName(map.container, map.shared_name, map.node_name,
                                use_node_name));
  return TableOptions{.container = map.container,
                      .shared_name = std::move(name),
                      .key_dtype = DType::kInt64,
                      .value_dtype = DType::kString,
                      .space = Namespace::kSparseMaps};
}

absl::StatusOr<std::vector<int64_t>> Park(
    const Store& store, const MapAttrs& map,
    std::span<const std::string> tensors) {
  ASSIGN_OR_RETURN(const TableOptions definition, MapDefinition(map, true));
  std::vector<int64_t> handles(tensors.size());
  const auto add = [&](Transaction& transaction) {
    if (handles.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const int64_t first,
                     transaction.TakeIds(std::ssize(handles)));
    std::iota(handles.begin(), handles.end(), first);
    return transaction.Insert(handles, tensors);
  };
  // A reset may drop the map between the two calls, and it is then made anew.
  absl::Status status;
  do {
    ASSIGN_OR_RETURN(const AnyTable table, store.OpenTable(definition));
    status = table.Update(add);
  } while (absl::IsNotFound(status));
  if (!status.ok()) return status;
  return handles;
}

// Stacks stored tensors along a new first dimension.
class SparseStack {
 public:
  explicit SparseStack(DType dtype) : values_(dtype) {}

  absl::Status Add(std::string_view bytes) {
    const auto malformed = [] { return DataLoss("its tensor is malformed"); };
    Array header(DType::kInt64);
    if (!ConsumeBytes(bytes, kSparseHeaderWords, header)) return malformed();
    const auto words = header.as<uint64_t>();
    if (words[0] != kSparseFormat) {
      return Error(Code::kUnimplemented, "its tensor has the unknown format {}",
                   words[0]);
    }
    const uint64_t rank = words[2];
    const uint64_t entries = words[3];
    if (rank > kMaxSparseRank || entries > bytes.size()) return malformed();
    RETURN_IF_ERROR(CheckFits(static_cast<DType>(words[1]), rank));
    Array shape(DType::kInt64);
    Array indices(DType::kInt64);
    if (!ConsumeBytes(bytes, rank, shape) ||
        !ConsumeBytes(bytes, entries * rank, indices) ||
        !ConsumeBytes(bytes, entries, values_) || !bytes.empty()) {
      return malformed();
    }
    shape_.resize(rank + 1);
    for (size_t i = 0; i < rank; ++i) {
      shape_[i + 1] = std::max(shape_[i + 1], shape.as<int64_t>()[i]);
    }
    for (size_t i = 0; i < entries; ++i) {
      indices_.Append(Words(shape_).first(1));
      indices_.Append(indices.as<int64_t>().subspan(i * rank, rank));
    }
    ++shape_[0];
    return absl::OkStatus();
  }

  absl::StatusOr<SparseTensor> Finish() && {
    if (!Product(shape_)) {
      return Invalid("the stacked shape {} overflows int64",
                     DescribeShape(shape_));
    }
    const auto entries = static_cast<int64_t>(values_.size());
    const int64_t rank = std::ssize(shape_);
    return SparseTensor{{std::move(indices_), {entries, rank}},
                        {std::move(values_), {entries}},
                        {Array(shape_), {rank}}};
  }

 private:
  absl::Status CheckFits(DType dtype, size_t rank) const {
    if (dtype != values_.dtype()) {
      return Invalid("its tensor is {}, not {}", DTypeName(dtype),
                     DTypeName(values_.dtype()));
    }
    if (!shape_.empty() && rank + 1 != shape_.size()) {
      return Invalid("its tensor has rank {}, and those before it rank {}",
                     rank, shape_.size() - 1);
    }
    return absl::OkStatus();
  }

  Shape shape_;  // the number of tensors so far, then the largest of each size
  Array indices_{DType::kInt64};
  Array values_;
};

absl::Status CheckHandles(const Tensor& handles) {
  RETURN_IF_ERROR(CheckTensor("sparse_handles", handles, DType::kInt64));
  if (handles.shape.size() != 1 || handles.shape[0] == 0) {
    return Invalid("sparse_handles must be a vector of one or more, not {}",
                   DescribeShape(handles.shape));
  }
  const Words given = handles.elements.as<int64_t>();
  std::vector<int64_t> sorted(given.begin(), given.end());
  std::ranges::sort(sorted);
  const auto repeat = std::ranges::adjacent_find(sorted);
  if (repeat != sorted.end()) return Invalid("handle {} is repeated", *repeat);
  return absl::OkStatus();
}

absl::StatusOr<SparseTensor> ReadStack(Transaction& map, Words handles,
                                       DType dtype) {
  std::vector<std::string> stored(handles.size());
  std::vector<uint8_t> found(handles.size());
  RETURN_IF_ERROR(map.Find(handles, Array(DType::kString, 1), stored, found));
  SparseStack stack(dtype);
  for (size_t i = 0; i < handles.size(); ++i) {
    if (found[i] == 0) {
      return Invalid("handle {} was never issued or is already taken",
                     handles[i]);
    }
    if (const absl::Status status = stack.Add(stored[i]); !status.ok()) {
      return At(fmt::format("handle {}", handles[i]), status);
    }
  }
  return std::move(stack).Finish();
}

absl::StatusOr<SparseTensor> Unpark(const Store& store, const TableName& name,
                                    Words handles, DType dtype) {
  ASSIGN_OR_RETURN(const AnyTable table, store.GetTable(name));
  SparseTensor taken;
  RETURN_IF_ERROR(table.Update([&](Transaction& transaction) {
    ASSIGN_OR_RETURN(taken, ReadStack(transaction, handles, dtype));
    return transaction.Remove(handles);
  }));
  return taken;
}

}  // namespace

absl::StatusOr<int64_t> AddSparseToTensorsMap(const Store& store,
                                              const MapAttrs& map,
                                              const SparseTensor& sparse) {
  return CatchAsStatus([&]() -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const SparseRef ref, CheckSparse(sparse, kMaxSparseRank));
    const std::string bytes = EncodeSparse(ref, 0, ref.values.size(), 0);
    ASSIGN_OR_RETURN(const auto handles, Park(store, map, {&bytes, 1}));
    return handles[0];
  });
}

absl::StatusOr<std::vector<int64_t>> AddManySparseToTensorsMap(
    const Store& store, const MapAttrs& map, const SparseTensor& sparse) {
  return CatchAsStatus([&]() -> absl::StatusOr<std::vector<int64_t>> {
    ASSIGN_OR_RETURN(const SparseRef ref,
                     CheckSparse(sparse, kMaxSparseRank + 1));
    ASSIGN_OR_RETURN(const auto rows, EncodeSparseRows(ref));
    return Park(store, map, rows);
  });
}

absl::StatusOr<SparseTensor> TakeManySparseFromTensorsMap(const Store& store,
                                                          const MapAttrs& map,
                                                          const Tensor& handles,
                                                          DType dtype) {
  return CatchAsStatus([&]() -> absl::StatusOr<SparseTensor> {
    ASSIGN_OR_RETURN(const TableOptions definition, MapDefinition(map, false));
    RETURN_IF_ERROR(CheckHandles(handles));
    if (DTypeName(dtype).empty()) {
      return Invalid("unknown dtype {}", static_cast<int>(dtype));
    }
    if (map.shared_name.empty()) {
      return Invalid("Take needs the map's name as its shared_name");
    }
    absl::StatusOr<SparseTensor> taken =
        Unpark(store, definition.name(), handles.elements.as<int64_t>(), dtype);
    // To TensorFlow a map that was never used is an empty one.
    if (!absl::IsNotFound(taken.status())) return taken;
    return Invalid("the handles are unknown: {}", Message(taken.status()));
  });
}

}  // namespace stowtable::ops
