// TensorFlow's mutable tables and sparse tensors map, under its own op names
// and rules, on a Store. Needs no TensorFlow. docs/tensorflow-ops.md has the
// rules in full.
//
// Every call is safe from any threads at once. Writes are all or nothing and
// fail as those of AnyTable do. An argument that breaks a rule is
// INVALID_ARGUMENT and changes nothing. Results share no memory with a table.

#ifndef STOWTABLE_OPS_H_
#define STOWTABLE_OPS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/store.h"
#include "stowtable/types.h"

namespace stowtable::ops {

inline constexpr int64_t kMaxBuckets = int64_t{1} << 30;
// Of a tensor in a sparse map. Take adds one, and TensorFlow stops at 254.
inline constexpr size_t kMaxSparseRank = 253;
// Of one AddManySparseToTensorsMap.
inline constexpr int64_t kMaxSparseRows = int64_t{1} << 24;

// Row-major. There must be as many elements as the shape says.
struct Tensor {
  Array elements = {};
  Shape shape = {};

  bool operator==(const Tensor&) const = default;
};

// Row i of `keys` goes with row i of `values`.
struct Entries {
  Tensor keys = {};
  Tensor values = {};

  bool operator==(const Entries&) const = default;
};

struct TableAttrs {
  std::string container = {};
  // If empty, the name is node_name under use_node_name_sharing, and otherwise
  // the table is private.
  std::string shared_name = {};
  std::string node_name = {};
  bool use_node_name_sharing = false;
  DType key_dtype = DType::kInt64;
  DType value_dtype = DType::kFloat32;
  Shape value_shape = {};
  // The caller's own, for a new table. Names that start with "tf." are taken.
  std::map<std::string, std::string> attributes = {};
};

struct DenseAttrs {
  // The sentinels: two different keys, which give the table its key shape.
  Tensor empty_key = {};
  Tensor deleted_key = {};
  int64_t initial_num_buckets = 131072;  // a power of two, 4 or more
  float max_load_factor = 0.8F;
};

// Each op looks the name up afresh, so a handle outlives resets and restarts,
// and {container, name} is a handle to any table, however it was made.
struct Handle {
  std::string container = {};
  std::string name = {};
  // Stands in for the name. The table goes with the last copy.
  std::optional<AnyTable> private_table = {};
  // Applies only to a table that these ops did not create.
  std::optional<DenseAttrs> dense = {};
};

// These create the table, synced, or attach to one with the same dtypes,
// shapes, kind and sentinels. A table made by other means passes for any kind.
absl::StatusOr<Handle> MutableHashTable(const Store& store,
                                        const TableAttrs& attrs);
absl::StatusOr<Handle> MutableHashTableOfTensors(const Store& store,
                                                 const TableAttrs& attrs);
absl::StatusOr<Handle> MutableDenseHashTable(const Store& store,
                                             const TableAttrs& attrs,
                                             const DenseAttrs& dense);

// These give NOT_FOUND if the handle's name is not in use. `keys` has the shape
// B + K and values B + V, for any batch shape B and the table's key and value
// shapes K and V. A dense table refuses its sentinels as keys.

// `default_value` has the shape V or B + V.
absl::StatusOr<Tensor> LookupTableFind(const Store& store, const Handle& table,
                                       const Tensor& keys,
                                       const Tensor& default_value);
absl::Status LookupTableInsert(const Store& store, const Handle& table,
                               const Tensor& keys, const Tensor& values);
absl::Status LookupTableRemove(const Store& store, const Handle& table,
                               const Tensor& keys);
absl::StatusOr<int64_t> LookupTableSize(const Store& store,
                                        const Handle& table);
// The entries in key order, as [n] + K and [n] + V, for dense tables too. A
// dtype that is given must be the table's.
absl::StatusOr<Entries> LookupTableExport(
    const Store& store, const Handle& table,
    std::optional<DType> key_dtype = {}, std::optional<DType> value_dtype = {});
// For a dense table: ToBuckets of its entries, which TensorFlow can import.
absl::StatusOr<Entries> LookupTableExportBuckets(const Store& store,
                                                 const Handle& table);
// Replaces the content, synced. A dense table takes what either export gives,
// and reads it as FromBuckets does.
absl::Status LookupTableImport(const Store& store, const Handle& table,
                               const Tensor& keys, const Tensor& values);

// Drops the tables and sparse maps of each container in turn, synced. An empty
// list means "localhost". Private tables stay.
absl::Status ResetContainers(const Store& store,
                             const std::vector<std::string>& containers);

// The two arrays of TensorFlow's dense table, [buckets, k] and [buckets, d],
// with each key where it looks for it. `entries` is [n] + K and [n] + V, with
// distinct keys and no sentinel.
absl::StatusOr<Entries> ToBuckets(const Entries& entries,
                                  const DenseAttrs& dense);
// The entries in such arrays, which may have any number of rows in any order:
// keys [n] + K and values [n, d]. Of two rows with one key, the one that
// TensorFlow would find is kept.
absl::StatusOr<Entries> FromBuckets(const Entries& buckets,
                                    const DenseAttrs& dense);

struct SparseTensor {
  Tensor indices = {};  // int64 [n, r]
  Tensor values = {};   // [n]
  Tensor shape = {};    // int64 [r]

  bool operator==(const SparseTensor&) const = default;
};

struct MapAttrs {
  std::string container = {};
  // If empty, the Add ops use node_name, and Take finds nothing.
  std::string shared_name = {};
  std::string node_name = {};
};

// These create the map if need be, and are synced whatever the Durability. A
// handle survives restarts, and its map never issues it again.
absl::StatusOr<int64_t> AddSparseToTensorsMap(const Store& store,
                                              const MapAttrs& map,
                                              const SparseTensor& sparse);
// One handle for each row of dimension 0, empty rows included. The indices must
// ascend.
absl::StatusOr<std::vector<int64_t>> AddManySparseToTensorsMap(
    const Store& store, const MapAttrs& map, const SparseTensor& sparse);
// Removes the tensors and stacks them. `handles` is int64 [N], N > 0. An
// unknown or repeated handle, another dtype, or mixed ranks are
// INVALID_ARGUMENT.
absl::StatusOr<SparseTensor> TakeManySparseFromTensorsMap(const Store& store,
                                                          const MapAttrs& map,
                                                          const Tensor& handles,
                                                          DType dtype);

}  // namespace stowtable::ops

#endif  // STOWTABLE_OPS_H_
