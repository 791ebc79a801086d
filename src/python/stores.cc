// Stores, loaders, views and shards.

#include <atomic>

#include "python/calls.h"
#include "python/parts.h"
#include "stowtable/shard.h"

namespace stowtable::python {
namespace {

using PyStore = Held<Store>;
using PyView = Held<View>;

// The background threads read the time, and must never wait for the GIL.
struct ManualClock {
  std::shared_ptr<std::atomic<int64_t>> micros =
      std::make_shared<std::atomic<int64_t>>();
};

nb::object OpenStore(nb::handle path, nb::handle fields) {
  const nb::object snapshots = fields["snapshots"];
  StoreOptions options = {
      .mode = EnumOf<OpenMode>(fields["mode"]),
      .durability = EnumOf<Durability>(fields["durability"]),
      .memory_budget = static_cast<uint64_t>(IntOf(fields["memory_budget"])),
      .max_journal_bytes =
          static_cast<uint64_t>(IntOf(fields["max_journal_bytes"])),
      .snapshots = {.interval = DurationOf(snapshots["interval"]),
                    .changed_bytes = static_cast<uint64_t>(
                        IntOf(snapshots["changed_bytes"])),
                    .folder = TextOf(snapshots["folder"]),
                    .deltas_per_chain =
                        nb::cast<int>(snapshots["deltas_per_chain"]),
                    .chains_kept = nb::cast<int>(snapshots["chains_kept"])},
      .feed_interval = DurationOf(fields["feed_interval"]),
      .feed_folder = TextOf(fields["feed_folder"]),
      .feed_tables = VectorOf(fields["feed_tables"], NameOf)};
  if (const nb::object clock = fields["clock"]; !clock.is_none()) {
    options.clock = [micros = nb::cast<ManualClock&>(clock).micros] {
      return absl::FromUnixMicros(*micros);
    };
  }
  const std::string directory = TextOf(path);
  const SharedLease lease =
      Run([&] { return bindings::Lease::Take(directory, options); });
  return Hold(lease->store(), lease);
}

nb::object StoreOpenTable(const PyStore& self, nb::handle fields,
                          nb::handle mode, bool is_private) {
  TableOptions options = TableOptionsOf(fields);
  options.mode = EnumOf<OpenMode>(mode);
  options.is_private = is_private;
  const auto open = [&](const Store& store) {
    return store.OpenTable(options);
  };
  return Hold(self.Run(open), self.lease());
}

// These three serve both stores and views.
template <typename T>
nb::object GetTableOf(const Held<T>& self, nb::handle table) {
  const TableName name = NameOf(table);
  return Hold(self.Run([&](const T& tables) { return tables.GetTable(name); }),
              self.lease());
}

template <typename T>
nb::object WriteSnapshotOf(const Held<T>& self, nb::handle path,
                           nb::handle fields) {
  const SnapshotOptions options = {.tables = VectorOf(fields["tables"], NameOf),
                                   .base = TextOf(fields["base"]),
                                   .label = TextOf(fields["label"]),
                                   .progress = ProgressOf(fields["progress"])};
  return ToPython(self.Run(&T::WriteSnapshot, TextOf(path), options));
}

template <typename T>
nb::object WriteBackupOf(const Held<T>& self, nb::handle folder,
                         nb::handle fields) {
  const BackupOptions options = {
      .chains_kept = nb::cast<int>(fields["chains_kept"]),
      .deltas_per_chain = nb::cast<int>(fields["deltas_per_chain"]),
      .tables = VectorOf(fields["tables"], NameOf),
      .label = TextOf(fields["label"]),
      .progress = ProgressOf(fields["progress"])};
  return ToPython(self.Run(&T::WriteBackup, TextOf(folder), options));
}

template <auto kMove>
void StoreMoveTable(const PyStore& self, nb::handle from, nb::handle to,
                    nb::handle fields) {
  const MoveOptions options = {.replace = BoolOf(fields["replace"]),
                               .progress = ProgressOf(fields["progress"])};
  self.Run(kMove, NameOf(from), NameOf(to), options);
}

void StoreAlterTable(const PyStore& self, nb::handle name, nb::handle fields) {
  TableChanges changes = {.time_to_live =
                              OptionalOf(fields["time_to_live"], DurationOf)};
  for (const auto [key, value] : nb::cast<nb::dict>(fields["attributes"])) {
    changes.attributes[TextOf(key)] = OptionalOf(value, TextOf);
  }
  self.Run(&Store::AlterTable, NameOf(name), changes,
           ProgressOf(fields["progress"]));
}

void StoreCompact(const PyStore& self, nb::handle fields) {
  const nb::object function = fields["progress"];
  // Without a Progress, signal handlers remain free to write to the store.
  self.Run(&Store::Compact,
           function.is_none() ? Progress() : ProgressOf(function));
}

RestoreOptions RestoreOptionsOf(nb::handle fields) {
  return {.tables = VectorOf(fields["tables"], NameOf),
          .progress = ProgressOf(fields["progress"])};
}

void RestoreNewStore(nb::handle snapshot, nb::handle path, nb::handle fields) {
  const std::string from = TextOf(snapshot);
  const std::string to = TextOf(path);
  const RestoreOptions options = RestoreOptionsOf(fields);
  Run([&] { return Store::RestoreNew(from, to, options); });
}

nb::object RecoverStore(nb::handle path, nb::handle fields) {
  const std::string directory = TextOf(path);
  const RecoverOptions options = {
      .dry_run = BoolOf(fields["dry_run"]),
      .snapshot_folder = TextOf(fields["snapshot_folder"]),
      .snapshot_only = BoolOf(fields["snapshot_only"]),
      .progress = ProgressOf(fields["progress"])};
  return ToPython(Run([&] { return Store::Recover(directory, options); }));
}

// The caller keeps the progress function alive.
nb::object StoreLoad(const PyStore& self, nb::handle table, nb::handle fields) {
  const LoadOptions options = {
      .mode = EnumOf<LoadMode>(fields["mode"]),
      .on_duplicate = EnumOf<OnDuplicate>(fields["on_duplicate"]),
      .place_name = TextOf(fields["place_name"]),
      .dry_run = BoolOf(fields["dry_run"]),
      .progress = ProgressOf(fields["progress"])};
  return Hold(self.Run(&Store::Load, TableOptionsOf(table), options),
              self.lease());
}

void BindLoader(nb::module_& module) {
  using PyLoader = Held<Loader>;
  nb::class_<PyLoader>(module, "Loader")
      .def("add",
           [](PyLoader& self, nb::handle table, nb::handle keys,
              nb::handle values, nb::handle places) {
             const Rows rows(TableOptionsOf(table), keys, values);
             const Buffer numbers(places, false);
             Run([&] {
               return self.Locked([&](Loader& loader) {
                 return loader.Add(rows.keys, rows.values,
                                   numbers.as<const int64_t>());
               });
             });
           })
      .def("finish",
           [](PyLoader& self) {
             return Run([&] {
               return self.Locked(
                   [](Loader& loader) { return loader.Finish(); });
             });
           })
      .def("abandon", [](PyLoader& self) {
        RefuseInCallback();
        WithoutGil([&] { self.Reset(); });
      });
}

nb::object DiffViews(const PyView& left, const PyView& right,
                     nb::handle fields) {
  const DiffOptions options = {
      .tolerance = FloatOf(fields["tolerance"]),
      .max_keys = static_cast<size_t>(IntOf(fields["max_keys"])),
      .progress = ProgressOf(fields["progress"])};
  return ToPython(left.Run(&Diff, right.get(), options));
}

View ViewOf(nb::handle view) { return nb::cast<const PyView&>(view).get(); }

nb::object ReshardViews(nb::handle views, int32_t count, nb::handle folder,
                        nb::handle fields) {
  const std::vector<View> shards = VectorOf(views, ViewOf);
  const std::string path = TextOf(folder);
  const ReshardOptions options = {.tables = VectorOf(fields["tables"], NameOf),
                                  .progress = ProgressOf(fields["progress"])};
  return ToPython(Run([&] { return Reshard(shards, count, path, options); }));
}

void ShardOfKeys(nb::handle keys, nb::handle dtype, size_t key_size,
                 int32_t count, nb::handle shards) {
  const Input input(keys, DTypeOf(dtype));
  const Buffer out(shards, true);
  Read([&] { return ShardOf(input, key_size, count, out.as<int32_t>()); });
}

// Methods that cannot fail still take locks, and so go through Run.
template <auto kMethod>
nb::object ViewReport(const PyView& self) {
  return ToPython(self.Run([](const View& view) {
    return absl::StatusOr<decltype((view.*kMethod)())>((view.*kMethod)());
  }));
}

void BindView(nb::module_& module) {
  nb::class_<PyView>(module, "View")
      .def("refresh",
           [](const PyView& self) { return self.Run(&View::Refresh); })
      .def("list_tables", ViewReport<&View::ListTables>)
      .def("snapshots", ViewReport<&View::Snapshots>)
      .def("age", ViewReport<&View::Age>)
      .def("get_table", GetTableOf<View>)
      .def("write_backup", WriteBackupOf<View>)
      .def("write_snapshot", WriteSnapshotOf<View>)
      .def("verify", [](const PyView& self, nb::handle fields) {
        self.Run(&View::Verify, ProgressOf(fields["progress"]));
      });
  module.def("open_view", [](nb::handle path) {
    const std::string source = TextOf(path);
    return Hold(Run([&] { return bindings::OpenView(source); }), nullptr);
  });
  module.def("follow", [](nb::handle path) {
    const std::string source = TextOf(path);
    return Hold(Run([&] { return View::Follow(source); }), nullptr);
  });
  module.def("diff", DiffViews);
  module.def("reshard", ReshardViews);
  module.def("shard_of", ShardOfKeys);
}

}  // namespace

void BindStores(nb::module_& module) {
  BindLoader(module);
  BindView(module);
  nb::class_<ManualClock>(module, "Clock")
      .def(nb::init<>())
      .def("micros",
           [](const ManualClock& self) { return self.micros->load(); })
      .def("advance",
           [](ManualClock& self, int64_t micros) { *self.micros += micros; });

  nb::class_<PyStore>(module, "Store")
      .def("path",
           [](const PyStore& self) { return ToPython(self.lease()->path()); })
      .def("closed",
           [](const PyStore& self) { return self.lease()->released(); })
      .def("close",
           [](const PyStore& self) {
             Run([&] { return self.lease()->Release(); });
           })
      .def("sync", [](const PyStore& self) { self.Run(&Store::Sync); })
      .def("compact", StoreCompact)
      .def("open_table", StoreOpenTable)
      .def("get_table", GetTableOf<Store>)
      .def("list_tables",
           [](const PyStore& self) {
             return ToPython(self.Run(&Store::ListTables));
           })
      .def("drop_table",
           [](const PyStore& self, nb::handle name) {
             self.Run(&Store::DropTable, NameOf(name));
           })
      .def("rename_table", StoreMoveTable<&Store::RenameTable>)
      .def("copy_table", StoreMoveTable<&Store::CopyTable>)
      .def("alter_table", StoreAlterTable)
      .def("reset_container",
           [](const PyStore& self, nb::handle name) {
             self.Run(&Store::ResetContainer, TextOf(name));
           })
      .def("load", StoreLoad)
      .def("view",
           [](const PyStore& self) {
             return Hold(self.Run(&Store::GetView), self.lease());
           })
      .def("write_snapshot", WriteSnapshotOf<Store>)
      .def("write_backup", WriteBackupOf<Store>)
      .def("restore",
           [](const PyStore& self, nb::handle path, nb::handle fields) {
             self.Run(&Store::Restore, TextOf(path), RestoreOptionsOf(fields));
           })
      .def(
          "stats",
          [](const PyStore& self) { return ToPython(self.Run(&Store::Stats)); })
      .def("prometheus_text", [](const PyStore& self) {
        return ToPython(ToPrometheusText(self.Run(&Store::Stats)));
      });
  module.def("open_store", OpenStore);
  module.def("restore_new", RestoreNewStore);
  module.def("recover", RecoverStore);
}

}  // namespace stowtable::python
