// The three kinds of table are one kind here. What sets them apart, the op that
// made a table and its sentinels, is kept in its attributes.

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "ops/buckets.h"
#include "ops/tensor.h"
#include "stowtable/ops.h"

namespace stowtable::ops {
namespace {

constexpr char kKindAttribute[] = "tf.kind";
constexpr char kEmptyKeyAttribute[] = "tf.empty_key";
constexpr char kDeletedKeyAttribute[] = "tf.deleted_key";
constexpr char kDenseKind[] = "MutableDenseHashTable";

std::string_view AttributeOf(const TableOptions& table, const char* name) {
  const auto found = table.attributes.find(name);
  if (found == table.attributes.end()) return {};
  return found->second;
}

absl::StatusOr<Handle> OpenKind(const Store& store, const char* kind,
                                const TableAttrs& attrs,
                                const DenseAttrs* dense) {
  Handle handle{.container = attrs.container};
  ASSIGN_OR_RETURN(handle.name,
                   ResourceName(attrs.container, attrs.shared_name,
                                attrs.node_name, attrs.use_node_name_sharing));
  TableOptions wanted{.container = attrs.container,
                      .shared_name = handle.name,
                      .key_dtype = attrs.key_dtype,
                      .value_dtype = attrs.value_dtype,
                      .value_shape = attrs.value_shape,
                      .attributes = attrs.attributes,
                      .is_private = handle.name.empty()};
  for (const auto& [name, value] : attrs.attributes) {
    if (name.starts_with("tf.")) {
      return Invalid("the attribute name {} is taken", Quoted(name));
    }
  }
  wanted.attributes[kKindAttribute] = kind;
  if (dense != nullptr) {
    RETURN_IF_ERROR(CheckDenseAttrs(*dense, attrs.key_dtype));
    wanted.key_shape = dense->empty_key.shape;
    wanted.initial_num_buckets = dense->initial_num_buckets;
    wanted.max_load_factor = dense->max_load_factor;
    AppendBytes(dense->empty_key.elements,
                wanted.attributes[kEmptyKeyAttribute]);
    AppendBytes(dense->deleted_key.elements,
                wanted.attributes[kDeletedKeyAttribute]);
    handle.dense = *dense;
  }
  ASSIGN_OR_RETURN(AnyTable table, store.OpenTable(wanted));

  const std::string_view made_by = AttributeOf(table.options(), kKindAttribute);
  if (!made_by.empty() && made_by != kind) {
    return Invalid("table {} was made by {}, not {}", Quoted(handle.name),
                   Quoted(made_by), Quoted(kind));
  }
  for (const char* name : {kEmptyKeyAttribute, kDeletedKeyAttribute}) {
    if (!made_by.empty() &&
        AttributeOf(table.options(), name) != AttributeOf(wanted, name)) {
      return Invalid("table {} exists with another {}", Quoted(handle.name),
                     name);
    }
  }
  if (wanted.is_private) handle.private_table = std::move(table);
  return handle;
}

absl::StatusOr<Tensor> StoredSentinel(const TableOptions& table,
                                      const char* name) {
  Tensor key{Array(table.key_dtype), table.key_shape};
  std::string_view bytes = AttributeOf(table, name);
  if (ConsumeBytes(bytes, Product(key.shape).value_or(0), key.elements) &&
      bytes.empty()) {
    return key;
  }
  return DataLoss("the attribute {} of table {} is malformed", name,
                  Quoted(table.shared_name));
}

// The table that a handle leads to now.
struct Target {
  AnyTable table;
  std::optional<DenseAttrs> dense = {};

  const TableOptions& options() const { return table.options(); }
};

absl::StatusOr<Target> Resolve(const Store& store, const Handle& handle) {
  ASSIGN_OR_RETURN(AnyTable table,
                   handle.private_table
                       ? *handle.private_table
                       : store.GetTable({handle.container, handle.name}));
  Target target{std::move(table)};
  const TableOptions& options = target.options();
  const std::string_view kind = AttributeOf(options, kKindAttribute);
  if (kind == kDenseKind) {
    DenseAttrs& dense = target.dense.emplace();
    ASSIGN_OR_RETURN(dense.empty_key,
                     StoredSentinel(options, kEmptyKeyAttribute));
    ASSIGN_OR_RETURN(dense.deleted_key,
                     StoredSentinel(options, kDeletedKeyAttribute));
    dense.initial_num_buckets = options.initial_num_buckets;
    dense.max_load_factor = options.max_load_factor;
  } else if (kind.empty() && handle.dense) {
    RETURN_IF_ERROR(CheckTensor("the handle's empty_key",
                                handle.dense->empty_key, options.key_dtype,
                                options.key_shape));
    RETURN_IF_ERROR(CheckSentinels(*handle.dense, options.key_dtype));
    target.dense = handle.dense;
  }
  return target;
}

// The frame of every op on a handle.
template <typename Op>
auto WithTarget(const Store& store, const Handle& handle, const Op& op) {
  using Result = std::invoke_result_t<Op, const Target&>;
  return CatchAsStatus([&]() -> Result {
    ASSIGN_OR_RETURN(const Target target, Resolve(store, handle));
    return op(target);
  });
}

// Checks keys of the shape B + K, and returns B + V.
absl::StatusOr<Shape> CheckKeys(const Target& target, const Tensor& keys) {
  const Shape& key_shape = target.options().key_shape;
  RETURN_IF_ERROR(CheckTensor("keys", keys, target.options().key_dtype));
  if (keys.shape.size() < key_shape.size() ||
      !std::equal(key_shape.rbegin(), key_shape.rend(), keys.shape.rbegin())) {
    return Invalid("keys of shape {} do not end in the table's key shape {}",
                   DescribeShape(keys.shape), DescribeShape(key_shape));
  }
  if (target.dense) {
    RETURN_IF_ERROR(RefuseSentinels(keys.elements, *target.dense));
  }
  Shape batch = keys.shape;
  batch.resize(batch.size() - key_shape.size());
  return Concat(std::move(batch), target.options().value_shape);
}

absl::Status CheckRows(const Target& target, const Tensor& keys,
                       const Tensor& values) {
  ASSIGN_OR_RETURN(const Shape shape, CheckKeys(target, keys));
  return CheckTensor("values", values, target.options().value_dtype, shape);
}

// That the tensor is [rows] + `item`, or the same with each item flattened.
absl::Status CheckBucketArray(std::string_view what, const Tensor& tensor,
                              DType dtype, int64_t rows, const Shape& item) {
  const Shape plain = Concat({rows}, item);
  const Shape flat = {rows, Product(item).value_or(0)};
  return CheckTensor(what, tensor, dtype, tensor.shape == plain ? plain : flat);
}

absl::Status ImportBuckets(const AnyTable& table, const DenseAttrs& dense,
                           const Tensor& keys, const Tensor& values) {
  const TableOptions& options = table.options();
  const int64_t rows = keys.shape.empty() ? 1 : keys.shape[0];
  RETURN_IF_ERROR(CheckBucketArray("keys", keys, options.key_dtype, rows,
                                   options.key_shape));
  RETURN_IF_ERROR(CheckBucketArray("values", values, options.value_dtype, rows,
                                   options.value_shape));
  ASSIGN_OR_RETURN(
      const Entries live,
      LiveBuckets(keys.elements, values.elements,
                  Product(options.value_shape).value_or(0), dense));
  return table.Replace(live.keys.elements, live.values.elements);
}

absl::StatusOr<Entries> ReadEntries(const AnyTable& table) {
  const TableOptions& options = table.options();
  ASSIGN_OR_RETURN(Cursor cursor, table.Export());
  Entries all{
      {Array(options.key_dtype), Concat({cursor.rows()}, options.key_shape)},
      {Array(options.value_dtype),
       Concat({cursor.rows()}, options.value_shape)}};
  Array keys;
  Array values;
  while (true) {
    ASSIGN_OR_RETURN(const size_t rows, cursor.Next(keys, values));
    if (rows == 0) return all;
    all.keys.elements.Append(keys);
    all.values.elements.Append(values);
  }
}

absl::Status CheckExportDType(std::string_view what, std::optional<DType> asked,
                              DType stored) {
  if (!asked || *asked == stored) return absl::OkStatus();
  return Invalid("the table's {} are {}, not {}", what, DTypeName(stored),
                 DTypeName(*asked));
}

}  // namespace

absl::StatusOr<Handle> MutableHashTable(const Store& store,
                                        const TableAttrs& attrs) {
  if (!attrs.value_shape.empty()) {
    return Invalid(
        "MutableHashTable holds scalars; for the value_shape {} use "
        "MutableHashTableOfTensors",
        DescribeShape(attrs.value_shape));
  }
  return OpenKind(store, "MutableHashTable", attrs, nullptr);
}

absl::StatusOr<Handle> MutableHashTableOfTensors(const Store& store,
                                                 const TableAttrs& attrs) {
  return OpenKind(store, "MutableHashTableOfTensors", attrs, nullptr);
}

absl::StatusOr<Handle> MutableDenseHashTable(const Store& store,
                                             const TableAttrs& attrs,
                                             const DenseAttrs& dense) {
  return OpenKind(store, kDenseKind, attrs, &dense);
}

absl::StatusOr<Tensor> LookupTableFind(const Store& store, const Handle& table,
                                       const Tensor& keys,
                                       const Tensor& default_value) {
  return WithTarget(
      store, table, [&](const Target& target) -> absl::StatusOr<Tensor> {
        const TableOptions& options = target.options();
        ASSIGN_OR_RETURN(Shape shape, CheckKeys(target, keys));
        RETURN_IF_ERROR(
            CheckTensor("default_value", default_value, options.value_dtype));
        if (default_value.shape != options.value_shape &&
            default_value.shape != shape) {
          return Invalid("default_value must have the shape {} or {}, not {}",
                         DescribeShape(options.value_shape),
                         DescribeShape(shape),
                         DescribeShape(default_value.shape));
        }
        ASSIGN_OR_RETURN(Tensor values,
                         Zeros(options.value_dtype, std::move(shape)));
        RETURN_IF_ERROR(target.table.Find(keys.elements, default_value.elements,
                                          values.elements));
        return values;
      });
}

absl::Status LookupTableInsert(const Store& store, const Handle& table,
                               const Tensor& keys, const Tensor& values) {
  return WithTarget(store, table, [&](const Target& target) {
    RETURN_IF_ERROR(CheckRows(target, keys, values));
    return target.table.Insert(keys.elements, values.elements);
  });
}

absl::Status LookupTableRemove(const Store& store, const Handle& table,
                               const Tensor& keys) {
  return WithTarget(store, table, [&](const Target& target) {
    RETURN_IF_ERROR(CheckKeys(target, keys).status());
    return target.table.Remove(keys.elements);
  });
}

absl::StatusOr<int64_t> LookupTableSize(const Store& store,
                                        const Handle& table) {
  return WithTarget(store, table,
                    [](const Target& target) { return target.table.Size(); });
}

absl::StatusOr<Entries> LookupTableExport(const Store& store,
                                          const Handle& table,
                                          std::optional<DType> key_dtype,
                                          std::optional<DType> value_dtype) {
  return WithTarget(
      store, table, [&](const Target& target) -> absl::StatusOr<Entries> {
        const TableOptions& options = target.options();
        RETURN_IF_ERROR(CheckExportDType("keys", key_dtype, options.key_dtype));
        RETURN_IF_ERROR(
            CheckExportDType("values", value_dtype, options.value_dtype));
        return ReadEntries(target.table);
      });
}

absl::StatusOr<Entries> LookupTableExportBuckets(const Store& store,
                                                 const Handle& table) {
  return WithTarget(
      store, table, [&](const Target& target) -> absl::StatusOr<Entries> {
        if (!target.dense) {
          return Invalid("table {} is not dense, so it has no buckets",
                         Quoted(table.name));
        }
        ASSIGN_OR_RETURN(const Entries entries, ReadEntries(target.table));
        return ToBuckets(entries, *target.dense);
      });
}

absl::Status LookupTableImport(const Store& store, const Handle& table,
                               const Tensor& keys, const Tensor& values) {
  return WithTarget(store, table, [&](const Target& target) {
    if (target.dense) {
      return ImportBuckets(target.table, *target.dense, keys, values);
    }
    RETURN_IF_ERROR(CheckRows(target, keys, values));
    return target.table.Replace(keys.elements, values.elements);
  });
}

absl::Status ResetContainers(const Store& store,
                             const std::vector<std::string>& containers) {
  if (containers.empty()) return store.ResetContainer("");
  for (const std::string& container : containers) {
    RETURN_IF_ERROR(store.ResetContainer(container));
  }
  return absl::OkStatus();
}

}  // namespace stowtable::ops
