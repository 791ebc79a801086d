// The option handles of c.h.

#include "c/handles.h"

// A function with C linkage is the same function in any namespace.
namespace stowtable::bindings {
namespace {

OpenMode OpenModeOf(int mode) {
  return EnumOf(mode, OpenMode::kMustBeNew, "open mode");
}

Shape ShapeOf(const int64_t* shape, size_t rank) {
  if (rank > kMaxRank) {
    throw Misuse(
        fmt::format("rank {} is past the limit of {}", rank, kMaxRank));
  }
  return rank == 0 ? Shape() : Shape(&Need(shape), shape + rank);
}

}  // namespace

extern "C" {

stowtable_error* stowtable_options_new(stowtable_options** options) {
  return New(options);
}

void stowtable_options_free(stowtable_options* options) { delete options; }

void stowtable_options_set_mode(stowtable_options* options, int mode) {
  Edit(options, [&](StoreOptions& store) { store.mode = OpenModeOf(mode); });
}

void stowtable_options_set_durability(stowtable_options* options,
                                      int durability) {
  Edit(options, [&](StoreOptions& store) {
    store.durability =
        EnumOf(durability, Durability::kProcessCrash, "durability");
  });
}

void stowtable_options_set_memory_budget(stowtable_options* options,
                                         uint64_t bytes) {
  Edit(options, [&](StoreOptions& store) { store.memory_budget = bytes; });
}

void stowtable_options_set_max_journal_bytes(stowtable_options* options,
                                             uint64_t bytes) {
  Edit(options, [&](StoreOptions& store) { store.max_journal_bytes = bytes; });
}

void stowtable_options_set_snapshot_thresholds(stowtable_options* options,
                                               double interval_seconds,
                                               uint64_t changed_bytes) {
  Edit(options, [&](StoreOptions& store) {
    store.snapshots.interval = DurationOf(interval_seconds);
    store.snapshots.changed_bytes = changed_bytes;
  });
}

void stowtable_options_set_snapshot_folder(stowtable_options* options,
                                           const char* folder) {
  Edit(options,
       [&](StoreOptions& store) { store.snapshots.folder = Path(folder); });
}

void stowtable_options_set_snapshot_chains(stowtable_options* options,
                                           int deltas_per_chain,
                                           int chains_kept) {
  Edit(options, [&](StoreOptions& store) {
    store.snapshots.deltas_per_chain = deltas_per_chain;
    store.snapshots.chains_kept = chains_kept;
  });
}

stowtable_error* stowtable_table_options_new(
    stowtable_table_options** options) {
  return New(options);
}

void stowtable_table_options_free(stowtable_table_options* options) {
  delete options;
}

void stowtable_table_options_set_name(stowtable_table_options* options,
                                      stowtable_string container,
                                      stowtable_string shared_name) {
  Edit(options, [&](TableOptions& table) {
    table.container = Bytes(container);
    table.shared_name = Bytes(shared_name);
  });
}

void stowtable_table_options_set_key(stowtable_table_options* options,
                                     int dtype, const int64_t* shape,
                                     size_t rank) {
  Edit(options, [&](TableOptions& table) {
    table.key_dtype = DTypeOf(dtype);
    table.key_shape = ShapeOf(shape, rank);
  });
}

void stowtable_table_options_set_value(stowtable_table_options* options,
                                       int dtype, const int64_t* shape,
                                       size_t rank) {
  Edit(options, [&](TableOptions& table) {
    table.value_dtype = DTypeOf(dtype);
    table.value_shape = ShapeOf(shape, rank);
  });
}

void stowtable_table_options_set_mode(stowtable_table_options* options,
                                      int mode) {
  Edit(options, [&](TableOptions& table) { table.mode = OpenModeOf(mode); });
}

void stowtable_table_options_set_initial_num_buckets(
    stowtable_table_options* options, int64_t buckets) {
  Edit(options,
       [&](TableOptions& table) { table.initial_num_buckets = buckets; });
}

void stowtable_table_options_set_max_load_factor(
    stowtable_table_options* options, float factor) {
  Edit(options, [&](TableOptions& table) { table.max_load_factor = factor; });
}

void stowtable_table_options_set_time_to_live(stowtable_table_options* options,
                                              double seconds) {
  Edit(options,
       [&](TableOptions& table) { table.time_to_live = DurationOf(seconds); });
}

void stowtable_table_options_set_attribute(stowtable_table_options* options,
                                           stowtable_string name,
                                           stowtable_string value) {
  Edit(options, [&](TableOptions& table) {
    table.attributes[std::string(Bytes(name))] = Bytes(value);
  });
}

void stowtable_table_options_set_private(stowtable_table_options* options,
                                         int is_private) {
  Edit(options,
       [&](TableOptions& table) { table.is_private = is_private != 0; });
}

stowtable_error* stowtable_snapshot_options_new(
    stowtable_snapshot_options** options) {
  return New(options);
}

void stowtable_snapshot_options_free(stowtable_snapshot_options* options) {
  delete options;
}

void stowtable_snapshot_options_add_table(stowtable_snapshot_options* options,
                                          stowtable_string container,
                                          stowtable_string shared_name) {
  Edit(options, [&](SnapshotOptions& snapshot) {
    snapshot.tables.push_back(NameOf(container, shared_name));
  });
}

void stowtable_snapshot_options_set_base(stowtable_snapshot_options* options,
                                         const char* path) {
  Edit(options, [&](SnapshotOptions& snapshot) { snapshot.base = Path(path); });
}

void stowtable_snapshot_options_set_label(stowtable_snapshot_options* options,
                                          stowtable_string label) {
  Edit(options,
       [&](SnapshotOptions& snapshot) { snapshot.label = Bytes(label); });
}

}  // extern "C"
}  // namespace stowtable::bindings
