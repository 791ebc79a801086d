// TensorFlow's op names. A tensor travels as (dtype, shape, elements).

#include "stowtable/ops.h"

#include "python/calls.h"
#include "python/parts.h"

namespace stowtable::python {
namespace {

using OpStore = const Held<Store>&;
using OpHandle = const Held<ops::Handle>&;

ops::Tensor TensorOf(nb::handle tensor) {
  return {Array(Input(tensor[2], DTypeOf(tensor[0]))), ShapeOf(tensor[1])};
}

ops::Entries EntriesOf(nb::handle pair) {
  return {TensorOf(pair[0]), TensorOf(pair[1])};
}

ops::SparseTensor SparseOf(nb::handle parts) {
  return {TensorOf(parts[0]), TensorOf(parts[1]), TensorOf(parts[2])};
}

ops::DenseAttrs DenseOf(nb::handle fields) {
  return {TensorOf(fields["empty_key"]), TensorOf(fields["deleted_key"]),
          IntOf(fields["initial_num_buckets"]),
          static_cast<float>(FloatOf(fields["max_load_factor"]))};
}

ops::MapAttrs MapOf(nb::handle fields) {
  return {TextOf(fields["container"]), TextOf(fields["shared_name"]),
          TextOf(fields["node_name"])};
}

ops::TableAttrs AttrsOf(nb::handle fields) {
  const ops::MapAttrs names = MapOf(fields);
  return {.container = names.container,
          .shared_name = names.shared_name,
          .node_name = names.node_name,
          .use_node_name_sharing = BoolOf(fields["use_node_name_sharing"]),
          .key_dtype = DTypeOf(fields["key_dtype"]),
          .value_dtype = DTypeOf(fields["value_dtype"]),
          .value_shape = ShapeOf(fields["value_shape"]),
          .attributes = AttributesOf(fields["attributes"])};
}

nb::object FromTensor(const ops::Tensor& tensor) {
  return nb::make_tuple(ToPython(tensor.elements.dtype()),
                        ToPython(tensor.shape),
                        ToPython(tensor.elements, true));
}

nb::object FromEntries(const ops::Entries& entries) {
  return nb::make_tuple(FromTensor(entries.keys), FromTensor(entries.values));
}

template <auto kOp>
nb::object MakeTable(OpStore store, nb::handle attrs) {
  return Hold(store.Run(kOp, AttrsOf(attrs)), store.lease());
}

template <auto kOp>
void WriteEntries(OpStore store, OpHandle table, nb::handle keys,
                  nb::handle values) {
  store.Run(kOp, table.get(), TensorOf(keys), TensorOf(values));
}

template <auto kOp>
nb::object Rearrange(nb::handle pair, nb::handle fields) {
  const ops::Entries entries = EntriesOf(pair);
  const ops::DenseAttrs dense = DenseOf(fields);
  return FromEntries(Read([&] { return kOp(entries, dense); }));
}

void BindTableOps(nb::module_& module) {
  nb::class_<Held<ops::Handle>>(module, "Handle")
      .def("names", [](OpHandle self) {
        return nb::make_tuple(ToPython(self.get().container),
                              ToPython(self.get().name));
      });
  module.def("handle", [](nb::handle container, nb::handle name) {
    return Hold(ops::Handle{TextOf(container), TextOf(name)}, nullptr);
  });
  module.def("mutable_hash_table", MakeTable<ops::MutableHashTable>);
  module.def("mutable_hash_table_of_tensors",
             MakeTable<ops::MutableHashTableOfTensors>);
  module.def("mutable_dense_hash_table",
             [](OpStore store, nb::handle attrs, nb::handle dense) {
               return Hold(store.Run(ops::MutableDenseHashTable, AttrsOf(attrs),
                                     DenseOf(dense)),
                           store.lease());
             });
  module.def("lookup_table_find", [](OpStore store, OpHandle table,
                                     nb::handle keys, nb::handle defaults) {
    return FromTensor(store.Run(ops::LookupTableFind, table.get(),
                                TensorOf(keys), TensorOf(defaults)));
  });
  module.def("lookup_table_insert", WriteEntries<ops::LookupTableInsert>);
  module.def("lookup_table_import", WriteEntries<ops::LookupTableImport>);
  module.def("lookup_table_remove",
             [](OpStore store, OpHandle table, nb::handle keys) {
               store.Run(ops::LookupTableRemove, table.get(), TensorOf(keys));
             });
  module.def("lookup_table_size", [](OpStore store, OpHandle table) {
    return store.Run(ops::LookupTableSize, table.get());
  });
  module.def("lookup_table_export",
             [](OpStore store, OpHandle table, nb::handle dtypes) {
               return FromEntries(store.Run(ops::LookupTableExport, table.get(),
                                            OptionalOf(dtypes[0], DTypeOf),
                                            OptionalOf(dtypes[1], DTypeOf)));
             });
  module.def("lookup_table_export_buckets", [](OpStore store, OpHandle table) {
    return FromEntries(store.Run(ops::LookupTableExportBuckets, table.get()));
  });
  module.def("reset_containers", [](OpStore store, nb::handle containers) {
    store.Run(ops::ResetContainers, VectorOf(containers, TextOf));
  });
  module.def("to_buckets", Rearrange<ops::ToBuckets>);
  module.def("from_buckets", Rearrange<ops::FromBuckets>);
}

}  // namespace

void BindOps(nb::module_& module) {
  BindTableOps(module);
  module.def("add_sparse", [](OpStore store, nb::handle map,
                              nb::handle sparse) {
    return store.Run(ops::AddSparseToTensorsMap, MapOf(map), SparseOf(sparse));
  });
  module.def("add_many_sparse",
             [](OpStore store, nb::handle map, nb::handle sparse) {
               return ToPython(store.Run(ops::AddManySparseToTensorsMap,
                                         MapOf(map), SparseOf(sparse)));
             });
  module.def("take_many_sparse", [](OpStore store, nb::handle map,
                                    nb::handle handles, nb::handle dtype) {
    const ops::SparseTensor sparse =
        store.Run(ops::TakeManySparseFromTensorsMap, MapOf(map),
                  TensorOf(handles), DTypeOf(dtype));
    return nb::make_tuple(FromTensor(sparse.indices), FromTensor(sparse.values),
                          FromTensor(sparse.shape));
  });
}

}  // namespace stowtable::python
