// Store's calls, but for those in writes.cc, loader.cc, restore.cc and
// recover.cc.

#include "stowtable/store.h"

#include <utility>

#include "absl/time/clock.h"
#include "api/table_checks.h"
#include "base/status.h"
#include "engine/engine.h"
#include "storage/fold.h"
#include "view/view_state.h"

namespace stowtable {
namespace {

using internal::CachedTablePtr;
using internal::Engine;
using internal::TableSet;

// Null if somebody else creates it first.
absl::StatusOr<CachedTablePtr> CreateEmptyTable(Engine& engine,
                                                const TableOptions& options) {
  RETURN_IF_ERROR(engine.context().Writable());
  Meter meter;
  ASSIGN_OR_RETURN(
      const StoredTable built,
      BuildTable(*engine.context().database, options, *NoRows(), {}, meter));
  bool taken = false;
  RETURN_IF_ERROR(engine.tables().Switch([&](const TableSet::ByKey& tables) {
    TableSet::Change change = TableSet::Put(tables, built);
    taken = change.old != nullptr;
    return taken ? TableSet::Changes() : TableSet::Changes{std::move(change)};
  }));
  return taken ? nullptr : engine.tables().Find(TableSet::KeyOf(built));
}

// A switch that only drops tables, and so may spend the disk's reserve.
absl::Status DropTables(Engine& engine, TableSet::Plan plan) {
  RETURN_IF_ERROR(engine.context().Writable());
  Database& database = *engine.context().database;
  RETURN_IF_ERROR(
      database.WithReserve([&] { return engine.tables().Switch(plan); }));
  // On a full disk the next write needs the space, which the background may be
  // about to let go of. The tables are gone, so nothing here may fail the call.
  CatchAsStatus([&] {
    const absl::Time limit = absl::Now() + absl::Seconds(1);
    while (IsDiskFull(database.CheckRoom(0, "to write")) &&
           absl::Now() < limit) {
      absl::SleepFor(absl::Milliseconds(5));
      RETURN_IF_ERROR(database.DropUnused());
    }
    return absl::OkStatus();
  }).IgnoreError();
  return absl::OkStatus();
}

CachedTablePtr FindNamed(Engine& engine, const TableName& name) {
  CachedTablePtr table = engine.tables().Find(Canonical(name));
  return table == nullptr || TableSet::IsPrivate(*table) ? nullptr : table;
}

}  // namespace

absl::StatusOr<Store> Store::Open(const std::string& path,
                                  const StoreOptions& options) {
  return CatchAsStatus([&]() -> absl::StatusOr<Store> {
    ASSIGN_OR_RETURN(auto engine, Engine::Open(path, options));
    return Store(std::move(engine));
  });
}

absl::Status Store::Close() const { return engine_->Close(); }

absl::Status Store::Sync() const {
  RETURN_IF_ERROR(engine_->context().Usable());
  return engine_->context().database->Sync();
}

absl::StatusOr<AnyTable> Store::OpenTable(const TableOptions& options) const {
  return CatchAsStatus([&]() -> absl::StatusOr<AnyTable> {
    ASSIGN_OR_RETURN(const TableOptions wanted, CheckDefinition(options));
    // Again whenever another thread creates or drops the table in between.
    while (true) {
      RETURN_IF_ERROR(engine_->context().Usable());
      CachedTablePtr table = FindNamed(*engine_, wanted.name());
      if (table != nullptr && options.mode == OpenMode::kMustBeNew) {
        return internal::TableExists(wanted.name());
      }
      if (table == nullptr && options.mode == OpenMode::kMustExist) {
        return internal::NoSuchTable(wanted.name());
      }
      const bool creates = table == nullptr;
      if (creates) {
        ASSIGN_OR_RETURN(table, CreateEmptyTable(*engine_, wanted));
        if (table == nullptr) continue;
      }
      auto handle = CatchAsStatus([&] {
        return internal::LiveHandle::Make(engine_, std::move(table));
      });
      if (absl::IsNotFound(handle.status())) continue;
      // That code would say that nothing has changed.
      if (creates && absl::IsResourceExhausted(handle.status())) {
        return absl::UnknownError("out of memory after creating the table");
      }
      if (handle.ok()) {
        RETURN_IF_ERROR(internal::CheckSameTable(handle->options(), wanted));
      }
      return handle;
    }
  });
}

absl::StatusOr<AnyTable> Store::GetTable(const TableName& name) const {
  return CatchAsStatus([&]() -> absl::StatusOr<AnyTable> {
    RETURN_IF_ERROR(engine_->context().Usable());
    if (name.shared_name.empty()) return Invalid("a table needs a shared_name");
    CachedTablePtr table = FindNamed(*engine_, name);
    if (table == nullptr) return internal::NoSuchTable(name);
    return internal::LiveHandle::Make(engine_, std::move(table));
  });
}

absl::StatusOr<std::vector<TableInfo>> Store::ListTables() const {
  return CatchAsStatus([&]() -> absl::StatusOr<std::vector<TableInfo>> {
    RETURN_IF_ERROR(engine_->context().Usable());
    std::vector<TableInfo> list;
    for (const CachedTablePtr& table : engine_->tables().All()) {
      const auto version = table->Current();
      if (TableSet::IsPrivate(*table) || absl::IsNotFound(version.status())) {
        continue;
      }
      RETURN_IF_ERROR(version.status());
      list.push_back(InfoOf(version->stored->options, version->state));
    }
    return list;
  });
}

absl::Status Store::DropTable(const TableName& name) const {
  if (name.shared_name.empty()) return Invalid("a table needs a shared_name");
  return CatchAsStatus([&] {
    return DropTables(
        *engine_,
        [&](const TableSet::ByKey& tables)
            -> absl::StatusOr<TableSet::Changes> {
          const auto entry = tables.find(Canonical(name));
          if (entry == tables.end() || TableSet::IsPrivate(*entry->second)) {
            return internal::NoSuchTable(name);
          }
          return TableSet::Changes{{entry->first, entry->second, {}}};
        });
  });
}

absl::Status Store::ResetContainer(const std::string& container) const {
  return CatchAsStatus([&] {
    const std::string wanted = Canonical({container}).container;
    return DropTables(*engine_, [&](const TableSet::ByKey& tables) {
      TableSet::Changes drops;
      for (const auto& [key, table] : tables) {
        if (key.container == wanted && !TableSet::IsPrivate(*table)) {
          drops.push_back({key, table, {}});
        }
      }
      return drops;
    });
  });
}

absl::StatusOr<View> Store::GetView() const {
  return CatchAsStatus([this]() -> absl::StatusOr<View> {
    RETURN_IF_ERROR(engine_->context().Usable());
    ASSIGN_OR_RETURN(TableSources sources, engine_->tables().View());
    // As long as the view or any table of it lives, so does the store.
    for (auto& source : sources) {
      const TableSource* const pointer = source.get();
      source = {std::make_shared<std::pair<Store, std::shared_ptr<const void>>>(
                    *this, std::move(source)),
                pointer};
    }
    return internal::MakeView(std::move(sources), engine_->context().clock());
  });
}

absl::StatusOr<SnapshotInfo> Store::WriteSnapshot(
    const std::string& path, const SnapshotOptions& options) const {
  ASSIGN_OR_RETURN(const View view, GetView());
  ASSIGN_OR_RETURN(SnapshotInfo info, view.WriteSnapshot(path, options));
  // One of chosen tables leaves the others as exposed as before.
  if (options.tables.empty()) engine_->background().NoteSnapshot(info.time);
  return info;
}

absl::Status Store::Compact() const {
  RETURN_IF_ERROR(engine_->context().Writable());
  absl::Status status =
      CatchAsStatus([this] { return engine_->background().CompactAll(); });
  // Close cancels compactions too.
  if (absl::IsCancelled(status)) RETURN_IF_ERROR(engine_->context().Usable());
  return status;
}

absl::StatusOr<StoreStats> Store::Stats() const {
  return CatchAsStatus([this]() -> absl::StatusOr<StoreStats> {
    internal::Context& context = engine_->context();
    RETURN_IF_ERROR(context.Usable());
    StoreStats stats{
        .memory_bytes = context.budget.used + context.database->MemoryBytes(),
        .journal_bytes = context.back_pressure.bytes(),
        .syncs = context.database->syncs(),
        .stalls = context.back_pressure.stalls(),
        .stall_time = context.back_pressure.stall_time(),
        .last_snapshot_age =
            context.clock() - engine_->background().last_snapshot_time(),
        .write_error = context.database->Writable(),
        .background_error = engine_->background().error()};
    for (const CachedTablePtr& table : engine_->tables().All()) {
      absl::StatusOr<TableStats> of_table = table->Stats(context.clock());
      if (absl::IsNotFound(of_table.status())) continue;
      RETURN_IF_ERROR(of_table.status());
      stats.disk_bytes += of_table->disk_bytes;
      if (!TableSet::IsPrivate(*table)) {
        stats.tables.push_back(*std::move(of_table));
      }
    }
    return stats;
  });
}

}  // namespace stowtable
