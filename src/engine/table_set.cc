#include "engine/table_set.h"

#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "base/status.h"
#include "storage/table_view.h"
#include "storage/upkeep.h"

namespace stowtable::internal {
namespace {

// No user can name a table in this one.
constexpr auto kPrivateSpace = static_cast<Namespace>(255);

std::vector<CachedTable*> OldTablesByAddress(const TableSet::Changes& changes) {
  std::vector<CachedTable*> tables;
  for (const TableSet::Change& change : changes) {
    if (change.old != nullptr) tables.push_back(change.old.get());
  }
  std::sort(tables.begin(), tables.end());
  return tables;
}

}  // namespace

// One change, with everything allocated that making it needs.
struct TableSet::Switched {
  CachedTablePtr old;
  // If the old table ends: why. Otherwise its handles follow.
  absl::Status ending;
  CachedTable::Content content;
};

TableSet::TableSet(Context& context, Catalog catalog,
                   std::string store_file_path, StoreFile store_file)
    : context_(context),
      catalog_(std::move(catalog)),
      store_file_path_(std::move(store_file_path)),
      store_file_(std::move(store_file)) {}

absl::Status TableSet::Replay(const std::vector<StoredTablePtr>& tables) {
  for (const StoredTablePtr& stored : tables) {
    const TableName name = stored->options.name();
    auto table = std::make_shared<CachedTable>(name, stored, context_.budget);
    RETURN_IF_ERROR(At(Describe(name), table->Replay()));
    context_.back_pressure.Add(table->Current()->journal_cost);
    tables_[name] = std::move(table);
  }
  return absl::OkStatus();
}

CachedTablePtr TableSet::Find(const TableName& key) const {
  const std::lock_guard lock(tables_mutex_);
  const auto entry = tables_.find(key);
  return entry == tables_.end() ? nullptr : entry->second;
}

std::vector<CachedTablePtr> TableSet::All() const {
  const std::lock_guard lock(tables_mutex_);
  std::vector<CachedTablePtr> all;
  all.reserve(tables_.size());
  for (const auto& [key, table] : tables_) all.push_back(table);
  return all;
}

bool TableSet::IsPrivate(const CachedTable& table) {
  return table.key().space == kPrivateSpace;
}

TableName TableSet::KeyOf(const StoredTable& table) {
  if (!table.options.is_private) return table.options.name();
  return {table.options.container, std::to_string(table.family->generation()),
          kPrivateSpace};
}

TableSet::Change TableSet::Put(const ByKey& tables, const StoredTable& table) {
  const auto old = tables.find(KeyOf(table));
  return {KeyOf(table), old == tables.end() ? nullptr : old->second, table};
}

absl::Status TableSet::Switch(Plan plan) {
  const auto plan_now = [&] {
    const std::lock_guard lock(tables_mutex_);
    return plan(tables_);
  };
  RETURN_IF_ERROR(context_.Writable());
  std::vector<Switched> switched;
  for (bool done = false; !done;) {
    // Writer mutexes come first in the lock order, so guess which are needed.
    ASSIGN_OR_RETURN(const Changes guess, plan_now());
    std::vector<std::unique_lock<std::timed_mutex>> writers;
    for (CachedTable* table : OldTablesByAddress(guess)) {
      writers.push_back(LockInterruptibly(table->writer()));
    }
    const std::lock_guard lock(catalog_mutex_);
    ASSIGN_OR_RETURN(Changes changes, plan_now());
    done = OldTablesByAddress(changes) == OldTablesByAddress(guess);
    if (done) RETURN_IF_ERROR(Publish(changes, switched));
  }
  Finish(switched);
  return absl::OkStatus();
}

absl::Status TableSet::Replace(const CachedTablePtr& table, StoredTable next) {
  Changes changes;
  changes.push_back({table->key(), table, std::move(next)});
  std::vector<Switched> switched;
  {
    const std::lock_guard lock(catalog_mutex_);
    RETURN_IF_ERROR(Publish(changes, switched));
  }
  Finish(switched);
  return absl::OkStatus();
}

absl::Status TableSet::Publish(Changes& changes,
                               std::vector<Switched>& switched) {
  RETURN_IF_ERROR(context_.Writable());
  std::vector<StoredTablePtr> added;
  std::vector<StoredTablePtr> removed;
  ByKey created;
  uint64_t changed_bytes = 0;
  for (auto& [key, old, next] : changes) {
    bool follows = false;
    if (old != nullptr) {
      ASSIGN_OR_RETURN(const CachedTable::Version version, old->Current());
      removed.push_back(version.stored);
      follows = next && SameType(next->options, version.stored->options);
      if (next) {
        next->initial.counter =
            std::max(next->initial.counter, version.state.counter);
      }
      switched.push_back({old, {}, {}});
      if (!follows) {
        switched.back().ending =
            Error(Code::kNotFound, "{} was {}",
                  Describe(version.stored->options.name()),
                  next ? "replaced by one of another type" : "dropped");
      }
    }
    ++changed_bytes;
    if (!next) continue;
    changed_bytes += DiskBytes(*next->family);
    added.push_back(std::make_shared<StoredTable>(*std::move(next)));
    if (follows) {
      switched.back().content = old->NewContent(added.back());
    } else {
      created[key] =
          std::make_shared<CachedTable>(key, added.back(), context_.budget);
    }
  }
  std::vector<Cache*> caches;
  for (CachedTable* table : OldTablesByAddress(changes))
    caches.push_back(&table->cache());
  std::vector<Cache::WriteLock> locks(caches.size());

  RETURN_IF_ERROR(catalog_.Change(added, removed));

  const std::lock_guard tables_lock(tables_mutex_);
  Cache::WriteAll(caches, locks);
  for (auto& [old, ending, content] : switched) {
    if (ending.ok()) {
      old->Replace(content);
    } else {
      content = old->End(ending);
      tables_.erase(old->key());
    }
    context_.back_pressure.Remove(content.version.journal_cost);
  }
  locks.clear();
  tables_.merge(created);
  context_.changed_bytes += changed_bytes;
  return absl::OkStatus();
}

// The change is made, so nothing here may fail it.
void TableSet::Finish(std::vector<Switched>& switched) {
  context_.cacher.Wake();
  // The background tries both again.
  CatchAsStatus([this] { return RaiseFloor(); }).IgnoreError();
  switched.clear();
  CatchAsStatus([this] {
    return context_.database->DropUnused();
  }).IgnoreError();
}

void TableSet::DropPrivate(const CachedTablePtr& table) {
  CachedTable::Content ended;
  const std::lock_guard writer(table->writer());
  const std::lock_guard tables_lock(tables_mutex_);
  if (tables_.erase(table->key()) == 0) return;
  const Cache::WriteLock lock = table->cache().Write();
  ended = table->End(absl::Status(Code::kNotFound, ""));
  context_.back_pressure.Remove(ended.version.journal_cost);
}

absl::StatusOr<TableSources> TableSet::View() {
  std::vector<StoredTablePtr> stored;
  RocksSnapshot snapshot;
  {
    const std::lock_guard lock(catalog_mutex_);
    for (const CachedTablePtr& table : All()) {
      if (IsPrivate(*table)) continue;
      ASSIGN_OR_RETURN(const CachedTable::Version version, table->Current());
      stored.push_back(version.stored);
    }
    ASSIGN_OR_RETURN(snapshot, context_.database->TakeSnapshot());
  }
  // A snapshot must not hold writes that a power cut could still take from the
  // store. But if the disk has failed, saving the data matters more.
  context_.database->Sync().IgnoreError();
  TableSources sources;
  for (StoredTablePtr& table : stored) {
    ASSIGN_OR_RETURN(sources.emplace_back(),
                     ViewTable(std::move(table), snapshot));
  }
  return sources;
}

absl::Status TableSet::RaiseFloor() {
  const std::lock_guard floor_lock(floor_mutex_);
  // Keeps the directory ours until the file is written.
  ASSIGN_OR_RETURN(const Database::OpenGuard open,
                   context_.database->KeepOpen());
  StoreFile raised = store_file_;
  raised.floors.clear();
  {
    const std::lock_guard lock(catalog_mutex_);
    raised.catalog_version = catalog_.version();
    for (const CachedTablePtr& table : All()) {
      if (IsPrivate(*table)) continue;
      ASSIGN_OR_RETURN(const CachedTable::Version version, table->Current());
      raised.floors[table->key()] = Floor::Of(version.state);
    }
  }
  if (raised == store_file_) return absl::OkStatus();
  RETURN_IF_ERROR(context_.database->Sync());
  // Again, as a sync can be slow, and the path must not lead to another store.
  RETURN_IF_ERROR(context_.database->CheckInPlace());
  RETURN_IF_ERROR(WriteStoreFile(store_file_path_, raised));
  store_file_ = std::move(raised);
  return absl::OkStatus();
}

void TableSet::WaitForWriters() {
  { const std::lock_guard lock(catalog_mutex_); }
  for (const CachedTablePtr& table : All()) {
    const std::lock_guard writer(table->writer());
  }
}

// The tables stay in the set, so that nobody mistakes a closed store for an
// empty one.
void TableSet::EndAll(const absl::Status& reason) {
  for (const CachedTablePtr& table : All()) {
    CachedTable::Content ended;
    const std::lock_guard writer(table->writer());
    const Cache::WriteLock lock = table->cache().Write();
    ended = table->End(reason);
  }
}

}  // namespace stowtable::internal
