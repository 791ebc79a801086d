// The option handles of c.h.

#include "c/callbacks.h"
#include "c/handles.h"

// A function with C linkage is the same function in any namespace.
namespace stowtable::bindings {
namespace {

OpenMode OpenModeOf(int mode) {
  return EnumOf(mode, OpenMode::kMustBeNew, "open mode");
}

Durability DurabilityOf(int durability) {
  return EnumOf(durability, Durability::kProcessCrash, "durability");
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
    store.durability = DurabilityOf(durability);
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

void stowtable_options_set_feed_interval(stowtable_options* options,
                                         double seconds) {
  Edit(options,
       [&](StoreOptions& store) { store.feed_interval = DurationOf(seconds); });
}

void stowtable_options_set_feed_folder(stowtable_options* options,
                                       const char* folder) {
  Edit(options, [&](StoreOptions& store) { store.feed_folder = Path(folder); });
}

void stowtable_options_add_feed_table(stowtable_options* options,
                                      stowtable_string container,
                                      stowtable_string shared_name) {
  Edit(options, [&](StoreOptions& store) {
    store.feed_tables.push_back(NameOf(container, shared_name));
  });
}

void stowtable_options_set_on_event(stowtable_options* options,
                                    stowtable_on_event on_event,
                                    void* context) {
  Edit(options, [&](StoreOptions& store) {
    store.on_event = OnEventOf(on_event, context);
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

void stowtable_snapshot_options_set_chains(stowtable_snapshot_options* options,
                                           int deltas_per_chain,
                                           int chains_kept) {
  Edit(options, [&](SnapshotSettings& snapshot) {
    snapshot.deltas_per_chain = deltas_per_chain;
    snapshot.chains_kept = chains_kept;
  });
}

void stowtable_snapshot_options_set_progress(
    stowtable_snapshot_options* options, stowtable_progress progress,
    void* context) {
  Edit(options, [&](SnapshotOptions& snapshot) {
    snapshot.progress = ProgressOf(progress, context);
  });
}

stowtable_error* stowtable_write_options_new(
    stowtable_write_options** options) {
  return New(options);
}

void stowtable_write_options_free(stowtable_write_options* options) {
  delete options;
}

void stowtable_write_options_set_timeout(stowtable_write_options* options,
                                         double seconds) {
  Edit(options,
       [&](WriteSettings& write) { write.timeout = DurationOf(seconds); });
}

void stowtable_write_options_set_durability(stowtable_write_options* options,
                                            int durability) {
  Edit(options, [&](WriteSettings& write) {
    write.durability = DurabilityOf(durability);
  });
}

stowtable_error* stowtable_cursor_options_new(
    stowtable_cursor_options** options) {
  return New(options);
}

void stowtable_cursor_options_free(stowtable_cursor_options* options) {
  delete options;
}

void stowtable_cursor_options_set_from(stowtable_cursor_options* options,
                                       stowtable_elements key) {
  Edit(options, [&](CursorSettings& cursor) {
    cursor.first_key = Array(Input(key));
    cursor.from = cursor.first_key;
  });
}

void stowtable_cursor_options_set_keys_only(stowtable_cursor_options* options,
                                            int keys_only) {
  Edit(options,
       [&](CursorOptions& cursor) { cursor.keys_only = keys_only != 0; });
}

void stowtable_cursor_options_set_part(stowtable_cursor_options* options,
                                       int64_t part, int64_t parts) {
  Edit(options, [&](CursorOptions& cursor) {
    cursor.part = part;
    cursor.parts = parts;
  });
}

stowtable_error* stowtable_move_options_new(stowtable_move_options** options) {
  return New(options);
}

void stowtable_move_options_free(stowtable_move_options* options) {
  delete options;
}

void stowtable_move_options_set_replace(stowtable_move_options* options,
                                        int replace) {
  Edit(options, [&](MoveOptions& move) { move.replace = replace != 0; });
}

void stowtable_move_options_set_progress(stowtable_move_options* options,
                                         stowtable_progress progress,
                                         void* context) {
  Edit(options, [&](MoveOptions& move) {
    move.progress = ProgressOf(progress, context);
  });
}

stowtable_error* stowtable_table_changes_new(
    stowtable_table_changes** changes) {
  return New(changes);
}

void stowtable_table_changes_free(stowtable_table_changes* changes) {
  delete changes;
}

void stowtable_table_changes_set_time_to_live(stowtable_table_changes* changes,
                                              double seconds) {
  Edit(changes,
       [&](TableChanges& table) { table.time_to_live = DurationOf(seconds); });
}

void stowtable_table_changes_set_attribute(stowtable_table_changes* changes,
                                           stowtable_string name,
                                           stowtable_string value) {
  Edit(changes, [&](TableChanges& table) {
    table.attributes[std::string(Bytes(name))] = std::string(Bytes(value));
  });
}

void stowtable_table_changes_remove_attribute(stowtable_table_changes* changes,
                                              stowtable_string name) {
  Edit(changes, [&](TableChanges& table) {
    table.attributes[std::string(Bytes(name))] = std::nullopt;
  });
}

stowtable_error* stowtable_recover_options_new(
    stowtable_recover_options** options) {
  return New(options);
}

void stowtable_recover_options_free(stowtable_recover_options* options) {
  delete options;
}

void stowtable_recover_options_set_dry_run(stowtable_recover_options* options,
                                           int dry_run) {
  Edit(options,
       [&](RecoverOptions& recover) { recover.dry_run = dry_run != 0; });
}

void stowtable_recover_options_set_snapshot_folder(
    stowtable_recover_options* options, const char* folder) {
  Edit(options, [&](RecoverOptions& recover) {
    recover.snapshot_folder = Path(folder);
  });
}

void stowtable_recover_options_set_snapshot_only(
    stowtable_recover_options* options, int snapshot_only) {
  Edit(options, [&](RecoverOptions& recover) {
    recover.snapshot_only = snapshot_only != 0;
  });
}

void stowtable_recover_options_set_progress(stowtable_recover_options* options,
                                            stowtable_progress progress,
                                            void* context) {
  Edit(options, [&](RecoverOptions& recover) {
    recover.progress = ProgressOf(progress, context);
  });
}

}  // extern "C"
}  // namespace stowtable::bindings
