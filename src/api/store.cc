// Store's calls, but for Apply and Update in commit.cc and Load in loader.cc.

#include "stowtable/store.h"

#include <utility>

#include "api/live_handle.h"
#include "engine/table_edits.h"
#include "recovery/recover.h"
#include "recovery/restore.h"
#include "storage/fold.h"

namespace stowtable {
namespace {

using internal::Engine;
using internal::OpenTablePtr;

// Null if somebody else creates it first.
StatusOr<OpenTablePtr> CreateEmptyTable(Engine& engine,
                                        const TableOptions& options) {
  RETURN_IF_ERROR(engine.gate().Writable());
  Meter unwatched;
  ASSIGN_OR_RETURN(
      const StoredTable built,
      BuildTable(engine.database(), options, *NoRows(), {}, unwatched));
  // First, since nothing may fail once the table is there.
  const TableName key = internal::TableSet::KeyOf(built);
  const auto switched =
      engine.tables().Switch({.put = {built}, .must_be_new = true});
  if (absl::IsAlreadyExists(switched.status())) return nullptr;
  RETURN_IF_ERROR(switched.status());
  return engine.tables().Find(key);
}

OpenTablePtr FindNamed(Engine& engine, const TableName& name) {
  OpenTablePtr table = engine.tables().Find(Canonical(name));
  return table == nullptr || table->is_private() ? nullptr : table;
}

}  // namespace

StatusOr<Store> Store::Open(const std::string& path,
                            const StoreOptions& options) {
  return CatchAsStatus([&]() -> StatusOr<Store> {
    ASSIGN_OR_RETURN(auto engine, Engine::Open(path, options));
    return Store(std::move(engine));
  });
}

StatusOr<RecoveryReport> Store::Recover(const std::string& path,
                                        const RecoverOptions& options) {
  return CatchAsStatus([&] { return internal::Recover(path, options); });
}

Status Store::RestoreNew(const std::string& snapshot, const std::string& path,
                         const RestoreOptions& options) {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const View view, View::Open(snapshot));
    return internal::RestoreNew(view, path, options);
  });
}

Status Store::Close() const { return engine_->Close(); }

Status Store::Sync() const {
  RETURN_IF_ERROR(engine_->gate().Usable());
  return engine_->database().Sync();
}

StatusOr<AnyTable> Store::OpenTable(const TableOptions& options) const {
  return CatchAsStatus([&]() -> StatusOr<AnyTable> {
    ASSIGN_OR_RETURN(const TableOptions wanted, CheckDefinition(options));
    // Again whenever another thread creates or drops the table in between.
    while (true) {
      RETURN_IF_ERROR(engine_->gate().Usable());
      OpenTablePtr table = FindNamed(*engine_, wanted.name());
      if (table != nullptr && options.mode == OpenMode::kMustBeNew)
        return TableExists(wanted.name());
      if (table == nullptr && options.mode == OpenMode::kMustExist)
        return NoSuchTable(wanted.name());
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
      if (handle.ok())
        RETURN_IF_ERROR(CheckSameTable(handle->options(), wanted));
      return handle;
    }
  });
}

StatusOr<AnyTable> Store::GetTable(const TableName& name) const {
  return CatchAsStatus([&]() -> StatusOr<AnyTable> {
    RETURN_IF_ERROR(engine_->gate().Usable());
    if (name.shared_name.empty()) return Invalid("a table needs a shared_name");
    OpenTablePtr table = FindNamed(*engine_, name);
    if (table == nullptr) return NoSuchTable(name);
    return internal::LiveHandle::Make(engine_, std::move(table));
  });
}

StatusOr<std::vector<TableInfo>> Store::ListTables() const {
  return CatchAsStatus([&]() -> StatusOr<std::vector<TableInfo>> {
    RETURN_IF_ERROR(engine_->gate().Usable());
    std::vector<TableInfo> list;
    ASSIGN_OR_RETURN(const auto versions, engine_->tables().Versions());
    list.reserve(versions.size());
    for (const auto& version : versions)
      list.push_back(InfoOf(version.stored->options, version.state));
    return list;
  });
}

Status Store::DropTable(const TableName& name) const {
  if (name.shared_name.empty()) return Invalid("a table needs a shared_name");
  return CatchAsStatus([&] {
    const auto is_it = [wanted = Canonical(name)](const TableName& key) {
      return key == wanted;
    };
    ASSIGN_OR_RETURN(const size_t dropped, engine_->tables().Drop(is_it));
    return dropped > 0 ? OkStatus() : NoSuchTable(name);
  });
}

Status Store::ResetContainer(const std::string& container) const {
  return CatchAsStatus([&] {
    const std::string wanted = Canonical({container}).container;
    return engine_->tables()
        .Drop([&](const TableName& key) { return key.container == wanted; })
        .status();
  });
}

Status Store::RenameTable(const TableName& from, const TableName& to,
                          const MoveOptions& options) const {
  return CatchAsStatus([&] {
    return internal::RenameTable(*engine_, Canonical(from), Canonical(to),
                                 options);
  });
}

Status Store::CopyTable(const TableName& from, const TableName& to,
                        const MoveOptions& options) const {
  return CatchAsStatus([&] {
    return internal::DuplicateTable(*engine_, Canonical(from), Canonical(to),
                                    options);
  });
}

Status Store::AlterTable(const TableName& name, const TableChanges& changes,
                         const Progress& progress) const {
  return CatchAsStatus([&] {
    return internal::AlterTable(*engine_, Canonical(name), changes, progress);
  });
}

// Nothing shows until all the tables have been read, checked and written.
Status Store::Restore(const std::string& snapshot,
                      const RestoreOptions& options) const {
  return CatchAsStatus([&] {
    RETURN_IF_ERROR(engine_->gate().Writable());
    std::vector<TableName> present;
    for (const auto& table : engine_->tables().Named())
      present.push_back(table->key);
    ASSIGN_OR_RETURN(const View view, View::Open(snapshot));
    ASSIGN_OR_RETURN(const TableSources sources,
                     internal::TablesToRestore(view, options, present));
    Meter meter(engine_->gate().Guarded(options.progress), TotalRows(sources));
    internal::TableSet::Change change{
        .drops = [&](const TableName&) { return options.tables.empty(); }};
    RETURN_IF_ERROR(engine_->tables().AllowPages());
    for (const auto& source : sources) {
      ASSIGN_OR_RETURN(
          change.put.emplace_back(),
          stowtable::CopyTable(engine_->database(), *source, meter));
    }
    const auto switched = engine_->tables().Switch(change);
    engine_->WakeCacher();
    return switched.status();
  });
}

StatusOr<View> Store::GetView() const {
  return CatchAsStatus([this]() -> StatusOr<View> {
    RETURN_IF_ERROR(engine_->gate().Usable());
    ASSIGN_OR_RETURN(auto content, engine_->ViewTables());
    // As long as the view or any table of it lives, so does the store.
    for (auto& source : content.tables) {
      source = {
          std::make_shared<std::pair<Store, TableSourcePtr>>(*this, source),
          source.get()};
    }
    return internal::MakeView(std::move(content));
  });
}

StatusOr<SnapshotInfo> Store::WriteSnapshot(
    const std::string& path, const SnapshotOptions& options) const {
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const View view, GetView());
  ASSIGN_OR_RETURN(SnapshotInfo info, view.WriteSnapshot(path, options));
  engine_->NoteSnapshot(info, !options.tables.empty(), absl::Now() - start);
  return info;
}

StatusOr<SnapshotInfo> Store::WriteBackup(const std::string& folder,
                                          const BackupOptions& options) const {
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const View view, GetView());
  ASSIGN_OR_RETURN(SnapshotInfo info, view.WriteBackup(folder, options));
  engine_->NoteSnapshot(info, !options.tables.empty(), absl::Now() - start);
  return info;
}

Status Store::Compact(const Progress& progress) const {
  RETURN_IF_ERROR(engine_->gate().Writable());
  Status status = CatchAsStatus([&] { return engine_->Compact(progress); });
  // Close cancels compactions too.
  if (absl::IsCancelled(status)) RETURN_IF_ERROR(engine_->gate().Usable());
  return status;
}

StatusOr<StoreStats> Store::Stats() const {
  return CatchAsStatus([this] { return engine_->Stats(); });
}

}  // namespace stowtable
