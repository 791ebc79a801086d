// The stores, commits, loaders, snapshots and views of c.h.

#include "c/handles.h"

namespace stowtable::bindings {
namespace {

using Listing = absl::StatusOr<std::vector<TableInfo>>;

// The C interface has no way to name a sparse map, so it lists none.
Listing WithoutSparseMaps(Listing tables) {
  if (tables.ok()) {
    std::erase_if(*tables, [](const TableInfo& table) {
      return table.options.space != Namespace::kTables;
    });
  }
  return tables;
}

RestoreOptions RestoreOptionsOf(const stowtable_snapshot_options* options) {
  return {.tables = ValueOf(options).tables};
}

}  // namespace

extern "C" {

stowtable_error* stowtable_store_open(const char* path,
                                      const stowtable_options* options,
                                      stowtable_store** store) {
  return Give(store, [&] { return Lease::Take(Path(path), ValueOf(options)); });
}

stowtable_error* stowtable_store_close(stowtable_store* store) {
  if (store == nullptr) return nullptr;
  const std::unique_ptr<stowtable_store> owner(store);
  return Guard([&] { return store->lease->Release(); });
}

const char* stowtable_store_path(const stowtable_store* store) {
  return store->lease->path().c_str();
}

stowtable_error* stowtable_store_sync(const stowtable_store* store) {
  return Guard([&] { return StoreOf(store).Sync(); });
}

stowtable_error* stowtable_store_compact(const stowtable_store* store) {
  return Guard([&] { return StoreOf(store).Compact(); });
}

stowtable_error* stowtable_store_open_table(
    const stowtable_store* store, const stowtable_table_options* options,
    stowtable_table** table) {
  return Give(
      table, [&] { return StoreOf(store).OpenTable(ValueOf(&Need(options))); });
}

stowtable_error* stowtable_store_get_table(const stowtable_store* store,
                                           stowtable_string container,
                                           stowtable_string shared_name,
                                           stowtable_table** table) {
  return Give(table, [&] {
    return StoreOf(store).GetTable(NameOf(container, shared_name));
  });
}

stowtable_error* stowtable_store_drop_table(const stowtable_store* store,
                                            stowtable_string container,
                                            stowtable_string shared_name) {
  return Guard(
      [&] { return StoreOf(store).DropTable(NameOf(container, shared_name)); });
}

stowtable_error* stowtable_store_reset_container(const stowtable_store* store,
                                                 stowtable_string container) {
  return Guard([&] {
    return StoreOf(store).ResetContainer(std::string(Bytes(container)));
  });
}

stowtable_error* stowtable_store_list_tables(const stowtable_store* store,
                                             stowtable_listing** listing) {
  return Give(listing,
              [&] { return WithoutSparseMaps(StoreOf(store).ListTables()); });
}

size_t stowtable_listing_size(const stowtable_listing* listing) {
  return listing->value.size();
}

stowtable_string stowtable_listing_container(const stowtable_listing* listing,
                                             size_t index) {
  if (index >= listing->value.size()) return {};
  return ToC(listing->value[index].options.container);
}

stowtable_string stowtable_listing_name(const stowtable_listing* listing,
                                        size_t index) {
  if (index >= listing->value.size()) return {};
  return ToC(listing->value[index].options.shared_name);
}

void stowtable_listing_free(stowtable_listing* listing) { delete listing; }

stowtable_error* stowtable_commit_new(stowtable_commit** commit) {
  return New(commit);
}

void stowtable_commit_insert(stowtable_commit* commit,
                             const stowtable_table* table,
                             stowtable_elements keys,
                             stowtable_elements values) {
  Edit(commit, [&](Commit& steps) {
    steps.Insert(Need(table).value, Input(keys), Input(values));
  });
}

void stowtable_commit_accumulate(stowtable_commit* commit,
                                 const stowtable_table* table,
                                 stowtable_elements keys,
                                 stowtable_elements deltas) {
  Edit(commit, [&](Commit& steps) {
    steps.Accumulate(Need(table).value, Input(keys), Input(deltas));
  });
}

void stowtable_commit_remove(stowtable_commit* commit,
                             const stowtable_table* table,
                             stowtable_elements keys) {
  Edit(commit,
       [&](Commit& steps) { steps.Remove(Need(table).value, Input(keys)); });
}

stowtable_error* stowtable_store_apply(const stowtable_store* store,
                                       const stowtable_commit* commit) {
  return Guard([&] { return StoreOf(store).Apply(ValueOf(&Need(commit))); });
}

void stowtable_commit_free(stowtable_commit* commit) { delete commit; }

stowtable_error* stowtable_store_load(const stowtable_store* store,
                                      const stowtable_table_options* table,
                                      int load_mode, int on_duplicate,
                                      stowtable_loader** loader) {
  return Give(loader, [&] {
    return StoreOf(store).Load(
        ValueOf(&Need(table)),
        {.mode = EnumOf(load_mode, LoadMode::kMerge, "load mode"),
         .on_duplicate =
             EnumOf(on_duplicate, OnDuplicate::kLast, "rule for duplicates")});
  });
}

stowtable_error* stowtable_loader_add(stowtable_loader* loader,
                                      stowtable_elements keys,
                                      stowtable_elements values) {
  return Guard(
      [&] { return Need(loader).value.Add(Input(keys), Input(values)); });
}

stowtable_error* stowtable_loader_finish(stowtable_loader* loader,
                                         int64_t* rows) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t distinct, Need(loader).value.Finish());
    if (rows != nullptr) *rows = distinct;
    return absl::OkStatus();
  });
}

void stowtable_loader_free(stowtable_loader* loader) { delete loader; }

stowtable_error* stowtable_store_write_snapshot(
    const stowtable_store* store, const char* path,
    const stowtable_snapshot_options* options) {
  return Guard([&] {
    return StoreOf(store).WriteSnapshot(Path(path), ValueOf(options)).status();
  });
}

stowtable_error* stowtable_store_restore(
    const stowtable_store* store, const char* snapshot,
    const stowtable_snapshot_options* options) {
  return Guard([&] {
    return StoreOf(store).Restore(Path(snapshot), RestoreOptionsOf(options));
  });
}

stowtable_error* stowtable_restore_new(
    const char* snapshot, const char* path,
    const stowtable_snapshot_options* options) {
  return Guard([&] {
    return Store::RestoreNew(Path(snapshot), Path(path),
                             RestoreOptionsOf(options));
  });
}

stowtable_error* stowtable_store_view(const stowtable_store* store,
                                      stowtable_view** view) {
  return Give(view, [&] { return StoreOf(store).GetView(); });
}

stowtable_error* stowtable_view_open(const char* path, stowtable_view** view) {
  return Give(view, [&] { return OpenView(Path(path)); });
}

stowtable_error* stowtable_view_refresh(const stowtable_view* view,
                                        int* moved) {
  return Guard([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const bool is_new, Need(view).value.Refresh());
    if (moved != nullptr) *moved = is_new ? 1 : 0;
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_view_list_tables(const stowtable_view* view,
                                            stowtable_listing** listing) {
  return Give(listing,
              [&] { return WithoutSparseMaps(Need(view).value.ListTables()); });
}

stowtable_error* stowtable_view_get_table(const stowtable_view* view,
                                          stowtable_string container,
                                          stowtable_string shared_name,
                                          stowtable_table** table) {
  return Give(table, [&] {
    return Need(view).value.GetTable(NameOf(container, shared_name));
  });
}

stowtable_error* stowtable_view_write_snapshot(
    const stowtable_view* view, const char* path,
    const stowtable_snapshot_options* options) {
  return Guard([&] {
    return Need(view)
        .value.WriteSnapshot(Path(path), ValueOf(options))
        .status();
  });
}

stowtable_error* stowtable_view_verify(const stowtable_view* view) {
  return Guard([&] { return Need(view).value.Verify(); });
}

void stowtable_view_free(stowtable_view* view) { delete view; }

}  // extern "C"
}  // namespace stowtable::bindings
