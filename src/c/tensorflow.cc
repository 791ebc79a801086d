// What TensorFlow's op needs beyond plain tables: ops.h's rules and shard.h.

#include "c/handles.h"
#include "schema/definition.h"
#include "stowtable/ops.h"
#include "stowtable/shard.h"

// NOLINTNEXTLINE(readability-identifier-naming): c.h chose the name.
struct stowtable_rows {
  stowtable::ops::Entries value;
  std::vector<stowtable_string> key_strings = {};
  std::vector<stowtable_string> value_strings = {};
};

namespace stowtable::bindings {
namespace {

ops::DenseAttrs DenseOf(const TableOptions& table,
                        stowtable_elements sentinels) {
  const Input input(sentinels);
  const Elements both = input;
  const size_t half = both.size() / 2;
  return {{Array(both.Slice(0, half)), table.key_shape},
          {Array(both.Slice(half, both.size() - half)), table.key_shape}};
}

absl::StatusOr<ops::Handle> OpenAsOp(const Store& store,
                                     const TableOptions& table,
                                     stowtable_elements sentinels) {
  if (table.shared_name.empty()) return Invalid("the table's name is empty");
  const ops::TableAttrs attrs{.container = table.container,
                              .shared_name = table.shared_name,
                              .key_dtype = table.key_dtype,
                              .value_dtype = table.value_dtype,
                              .value_shape = table.value_shape,
                              .attributes = table.attributes};
  if (sentinels.size > 0) {
    ops::DenseAttrs dense = DenseOf(table, sentinels);
    dense.initial_num_buckets = table.initial_num_buckets;
    dense.max_load_factor = table.max_load_factor;
    return ops::MutableDenseHashTable(store, attrs, dense);
  }
  if (!table.key_shape.empty()) {
    return Invalid("only a dense table has keys that are not scalars");
  }
  if (table.value_shape.empty()) return ops::MutableHashTable(store, attrs);
  return ops::MutableHashTableOfTensors(store, attrs);
}

// A remainder leaves the shape at odds with the elements, which ops refuses.
ops::Tensor BucketMatrix(stowtable_elements elements, size_t rows,
                         const Shape& item) {
  return {
      Array(Input(elements)),
      {static_cast<int64_t>(rows), static_cast<int64_t>(ElementCount(item))}};
}

}  // namespace

extern "C" {

stowtable_error* stowtable_tensorflow_open_table(
    const stowtable_store* store, const stowtable_table_options* options,
    stowtable_elements sentinels, stowtable_table** table) {
  return Give(table, [&]() -> absl::StatusOr<AnyTable> {
    const TableOptions& wanted = ValueOf(&Need(options));
    RETURN_IF_ERROR(OpenAsOp(StoreOf(store), wanted, sentinels).status());
    return StoreOf(store).GetTable({wanted.container, wanted.shared_name});
  });
}

stowtable_error* stowtable_tensorflow_export_buckets(
    const stowtable_store* store, const stowtable_table* table,
    stowtable_elements sentinels, stowtable_rows** buckets) {
  return Give(buckets, [&] {
    const AnyTable& source = Need(table).value;
    return ops::LookupTableExportBuckets(
        StoreOf(store), {.private_table = source,
                         .dense = DenseOf(source.options(), sentinels)});
  });
}

stowtable_error* stowtable_tensorflow_read_buckets(const stowtable_table* table,
                                                   stowtable_elements sentinels,
                                                   stowtable_elements keys,
                                                   stowtable_elements values,
                                                   stowtable_rows** rows) {
  return Give(rows, [&] {
    const TableOptions& options = Need(table).value.options();
    const size_t count = keys.size / ElementCount(options.key_shape);
    return ops::FromBuckets({BucketMatrix(keys, count, options.key_shape),
                             BucketMatrix(values, count, options.value_shape)},
                            DenseOf(options, sentinels));
  });
}

stowtable_error* stowtable_rows_get(stowtable_rows* rows,
                                    stowtable_elements* keys,
                                    stowtable_elements* values) {
  return Guard([&] {
    Need(rows);
    Need(keys) = Expose(rows->value.keys.elements, rows->key_strings);
    Need(values) = Expose(rows->value.values.elements, rows->value_strings);
    return absl::OkStatus();
  });
}

void stowtable_rows_free(stowtable_rows* rows) { delete rows; }

stowtable_error* stowtable_shard_of(stowtable_elements keys, size_t key_size,
                                    int32_t shard_count, int32_t* shards) {
  return Guard([&] {
    const size_t count = key_size == 0 ? 0 : keys.size / key_size;
    if (count > 0) Need(shards);
    return ShardOf(Input(keys), key_size, shard_count, {shards, count});
  });
}

}  // extern "C"
}  // namespace stowtable::bindings
