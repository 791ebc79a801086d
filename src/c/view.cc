// The snapshots, backups and views of c.h.

#include "c/callbacks.h"
#include "c/fields.h"
#include "c/handles.h"

namespace stowtable::bindings {
namespace {

RestoreOptions RestoreOptionsOf(const stowtable_snapshot_options* options) {
  const SnapshotSettings& given = ValueOf(options);
  return {.tables = given.tables, .progress = given.progress};
}

BackupOptions BackupOptionsOf(const stowtable_snapshot_options* options) {
  const SnapshotSettings& given = ValueOf(options);
  if (!given.base.empty()) throw Misuse("a backup chooses its own base");
  return {.chains_kept = given.chains_kept,
          .deltas_per_chain = given.deltas_per_chain,
          .tables = given.tables,
          .label = given.label,
          .progress = given.progress};
}

// Describes the file that `write` makes, unless `info` is NULL.
template <typename Write>
stowtable_error* GiveInfo(stowtable_report** info, const Write& write) {
  if (info == nullptr) return Guard([&] { return write().status(); });
  return Give(info, [&] { return ReportOf(write()); });
}

}  // namespace

extern "C" {

stowtable_error* stowtable_store_write_snapshot(
    const stowtable_store* store, const char* path,
    const stowtable_snapshot_options* options) {
  return Guard([&] {
    return StoreOf(store).WriteSnapshot(Path(path), ValueOf(options)).status();
  });
}

stowtable_error* stowtable_store_write_backup(
    const stowtable_store* store, const char* folder,
    const stowtable_snapshot_options* options, stowtable_report** info) {
  return GiveInfo(info, [&] {
    return StoreOf(store).WriteBackup(Path(folder), BackupOptionsOf(options));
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

stowtable_error* stowtable_view_follow(const char* path,
                                       stowtable_view** view) {
  return Give(view, [&] { return View::Follow(Path(path)); });
}

stowtable_error* stowtable_view_age(const stowtable_view* view,
                                    double* seconds) {
  return Guard([&] {
    Need(seconds) = absl::ToDoubleSeconds(Need(view).value.Age());
    return absl::OkStatus();
  });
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

stowtable_error* stowtable_view_write_backup(
    const stowtable_view* view, const char* folder,
    const stowtable_snapshot_options* options, stowtable_report** info) {
  return GiveInfo(info, [&] {
    return Need(view).value.WriteBackup(Path(folder), BackupOptionsOf(options));
  });
}

stowtable_error* stowtable_view_verify(const stowtable_view* view) {
  return stowtable_view_verify_with_progress(view, nullptr, nullptr);
}

stowtable_error* stowtable_view_verify_with_progress(
    const stowtable_view* view, stowtable_progress progress, void* context) {
  return Guard(
      [&] { return Need(view).value.Verify(ProgressOf(progress, context)); });
}

void stowtable_view_free(stowtable_view* view) { delete view; }

}  // extern "C"
}  // namespace stowtable::bindings
