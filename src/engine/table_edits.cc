#include "engine/table_edits.h"

#include <set>
#include <utility>
#include <vector>

#include "storage/fold.h"

namespace stowtable::internal {
namespace {

StatusOr<OpenTablePtr> FindToEdit(Engine& engine, const TableName& name) {
  RETURN_IF_ERROR(engine.gate().Writable());
  if (name.shared_name.empty()) return Invalid("a table needs a shared_name");
  OpenTablePtr table = engine.tables().Find(name);
  if (table == nullptr || table->is_private()) return NoSuchTable(name);
  return table;
}

StatusOr<TableOptions> Renamed(TableOptions options, const TableName& to) {
  if (to.space != options.space)
    return Invalid("a table cannot become a sparse map, nor the other way");
  if (to == options.name())
    return Invalid("{} has that name already", Describe(to));
  options.container = to.container;
  options.shared_name = to.shared_name;
  return CheckDefinition(std::move(options));
}

// So that the table issues no id that the one it replaces has. If the rename
// then fails, it only passes over some.
Status CatchUpOnIds(Engine& engine, OpenTable& table, const OpenTable& target) {
  ASSIGN_OR_RETURN(const auto ours, table.cached.Current());
  ASSIGN_OR_RETURN(const auto theirs, target.cached.Current());
  if (ours.state.counter >= theirs.state.counter) return OkStatus();
  return engine.committer().CommitLocked(
      std::array{&table.writer}, [&](std::span<Draft* const> drafts) {
        drafts[0]->SkipIdsBelow(theirs.state.counter);
        return OkStatus();
      });
}

// False if another thread has made, dropped or renamed either table meanwhile.
StatusOr<bool> TryToRename(Engine& engine, const TableName& from,
                           const TableName& to, bool replaces) {
  ASSIGN_OR_RETURN(const OpenTablePtr table, FindToEdit(engine, from));
  const OpenTablePtr target = engine.tables().Find(to);
  std::vector<std::unique_lock<Mutex>> writers;
  writers.reserve(2);
  for (const OpenTablePtr& each : std::set{table, target}) {
    if (each != nullptr)
      writers.push_back(LockInterruptibly(each->writer.mutex));
  }
  if (engine.tables().Find(from) != table || engine.tables().Find(to) != target)
    return false;
  ASSIGN_OR_RETURN(const auto version, table->cached.Current());
  ASSIGN_OR_RETURN(const TableOptions options,
                   Renamed(version.stored->options, to));
  if (target != nullptr) {
    if (!replaces) return TableExists(to);
    RETURN_IF_ERROR(CatchUpOnIds(engine, *table, *target));
  }
  return engine.tables().Redefine(table, target, options);
}

StatusOr<TableOptions> Altered(TableOptions options,
                               const TableChanges& changes) {
  options.time_to_live = changes.time_to_live.value_or(options.time_to_live);
  for (const auto& [name, value] : changes.attributes) {
    options.attributes.erase(name);
    if (value) options.attributes[name] = *value;
  }
  return CheckDefinition(std::move(options));
}

}  // namespace

Status RenameTable(Engine& engine, const TableName& from, const TableName& to,
                   const MoveOptions& options) {
  for (bool done = false; !done;) {
    ASSIGN_OR_RETURN(done, TryToRename(engine, from, to, options.replace));
  }
  return OkStatus();
}

Status DuplicateTable(Engine& engine, const TableName& from,
                      const TableName& to, const MoveOptions& options) {
  ASSIGN_OR_RETURN(const OpenTablePtr table, FindToEdit(engine, from));
  ASSIGN_OR_RETURN(const TableSourcePtr source, table->cached.Source());
  ASSIGN_OR_RETURN(const TableOptions definition,
                   Renamed(source->options(), to));
  // Switch asks again, but only after all the work.
  if (!options.replace && engine.tables().Find(to) != nullptr)
    return TableExists(to);
  Meter meter(engine.gate().Guarded(options.progress), source->state().rows);
  RETURN_IF_ERROR(meter.Advance(0));
  RETURN_IF_ERROR(engine.tables().AllowPages());
  ASSIGN_OR_RETURN(StoredTable built,
                   CopyTable(engine.database(), *source, meter));
  built.options = definition;
  return engine.tables()
      .Switch({.put = {built}, .must_be_new = !options.replace})
      .status();
}

Status AlterTable(Engine& engine, const TableName& name,
                  const TableChanges& changes, const Progress& progress) {
  ASSIGN_OR_RETURN(const OpenTablePtr table, FindToEdit(engine, name));
  const auto writer = LockInterruptibly(table->writer.mutex);
  ASSIGN_OR_RETURN(const auto version, table->cached.Current());
  const TableOptions& old = version.stored->options;
  ASSIGN_OR_RETURN(const TableOptions options, Altered(old, changes));
  if (EncodeDefinition(options) == EncodeDefinition(old)) return OkStatus();
  if (HasExpiry(options) == HasExpiry(old))
    return engine.tables().Redefine(table, table, options).status();

  ASSIGN_OR_RETURN(const TableSourcePtr source, table->cached.Source());
  Meter meter(engine.gate().Guarded(progress), source->state().rows);
  RETURN_IF_ERROR(meter.Advance(0));
  ASSIGN_OR_RETURN(StoredTable built, Restamp(engine, *source, options, meter));
  return engine.tables().Replace(table, std::move(built));
}

StatusOr<StoredTable> Restamp(Engine& engine, const TableSource& source,
                              const TableOptions& options, Meter& meter) {
  RETURN_IF_ERROR(engine.tables().AllowPages());
  ASSIGN_OR_RETURN(const BatchSourcePtr old, source.Scan());
  const int64_t now = absl::ToUnixMicros(engine.Now());
  std::vector<int64_t> stamps;
  const BatchSourcePtr rows = SourceOf([&]() -> StatusOr<Batch> {
    ASSIGN_OR_RETURN(Batch batch, old->Next());
    stamps.resize(HasExpiry(options) ? batch.size() : 0, now);
    batch.stamps = stamps;
    return batch;
  });
  return BuildTable(engine.database(), options, *rows, source.state(), meter);
}

}  // namespace stowtable::internal
