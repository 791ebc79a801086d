// The stores, commits and loaders of c.h.

#include "c/callbacks.h"
#include "c/fields.h"
#include "c/handles.h"

namespace stowtable::bindings {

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
  return stowtable_store_compact_with_progress(store, nullptr, nullptr);
}

stowtable_error* stowtable_store_compact_with_progress(
    const stowtable_store* store, stowtable_progress progress, void* context) {
  return Guard(
      [&] { return StoreOf(store).Compact(ProgressOf(progress, context)); });
}

stowtable_error* stowtable_store_stats(const stowtable_store* store,
                                       stowtable_report** stats) {
  return Give(stats, [&] { return ReportOf(StoreOf(store).Stats()); });
}

stowtable_error* stowtable_store_prometheus_text(const stowtable_store* store,
                                                 stowtable_buffer* buffer,
                                                 stowtable_string* text) {
  return Guard([&]() -> absl::Status {
    Need(text) = {};
    ASSIGN_OR_RETURN(const StoreStats stats, StoreOf(store).Stats());
    Need(buffer).strings = {ToPrometheusText(stats)};
    *text = ToC(buffer->strings.front());
    return absl::OkStatus();
  });
}

stowtable_error* stowtable_recover(const char* path,
                                   const stowtable_recover_options* options,
                                   stowtable_report** report) {
  return Give(report, [&] {
    return ReportOf(Store::Recover(Path(path), ValueOf(options)));
  });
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

stowtable_error* stowtable_store_rename_table(
    const stowtable_store* store, stowtable_string from_container,
    stowtable_string from_name, stowtable_string to_container,
    stowtable_string to_name, const stowtable_move_options* options) {
  return Guard([&] {
    return StoreOf(store).RenameTable(NameOf(from_container, from_name),
                                      NameOf(to_container, to_name),
                                      ValueOf(options));
  });
}

stowtable_error* stowtable_store_copy_table(
    const stowtable_store* store, stowtable_string from_container,
    stowtable_string from_name, stowtable_string to_container,
    stowtable_string to_name, const stowtable_move_options* options) {
  return Guard([&] {
    return StoreOf(store).CopyTable(NameOf(from_container, from_name),
                                    NameOf(to_container, to_name),
                                    ValueOf(options));
  });
}

stowtable_error* stowtable_store_alter_table(
    const stowtable_store* store, stowtable_string container,
    stowtable_string shared_name, const stowtable_table_changes* changes,
    stowtable_progress progress, void* context) {
  return Guard([&] {
    return StoreOf(store).AlterTable(NameOf(container, shared_name),
                                     ValueOf(&Need(changes)),
                                     ProgressOf(progress, context));
  });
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

void stowtable_commit_set_options(stowtable_commit* commit,
                                  const stowtable_write_options* options) {
  Edit(commit, [&](CommitSettings& steps) { steps.write = ValueOf(options); });
}

stowtable_error* stowtable_store_apply(const stowtable_store* store,
                                       const stowtable_commit* commit) {
  return Guard([&] {
    const CommitSettings& steps = ValueOf(&Need(commit));
    return StoreOf(store).Apply(steps, steps.write.StartingNow());
  });
}

void stowtable_commit_free(stowtable_commit* commit) { delete commit; }

stowtable_error* stowtable_store_load(const stowtable_store* store,
                                      const stowtable_table_options* table,
                                      int load_mode, int on_duplicate,
                                      stowtable_loader** loader) {
  return Give(loader, [&]() -> absl::StatusOr<stowtable_loader> {
    const auto progress = std::make_shared<Progress>();
    const LoadOptions options = {
        .mode = EnumOf(load_mode, LoadMode::kMerge, "load mode"),
        .on_duplicate =
            EnumOf(on_duplicate, OnDuplicate::kLast, "rule for duplicates"),
        .progress = [progress](int64_t done, int64_t total) {
          return !*progress || (*progress)(done, total);
        }};
    ASSIGN_OR_RETURN(Loader made,
                     StoreOf(store).Load(ValueOf(&Need(table)), options));
    return stowtable_loader{std::move(made), progress};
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
  return stowtable_loader_finish_with_progress(loader, nullptr, nullptr, rows);
}

stowtable_error* stowtable_loader_finish_with_progress(
    stowtable_loader* loader, stowtable_progress progress, void* context,
    int64_t* rows) {
  return Guard([&]() -> absl::Status {
    *Need(loader).progress = ProgressOf(progress, context);
    ASSIGN_OR_RETURN(const int64_t distinct, loader->value.Finish());
    if (rows != nullptr) *rows = distinct;
    return absl::OkStatus();
  });
}

void stowtable_loader_free(stowtable_loader* loader) { delete loader; }

}  // extern "C"
}  // namespace stowtable::bindings
