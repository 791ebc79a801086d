#include "engine/table_set.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/hash.h"
#include "schema/key_dtype.h"
#include "storage/table_view.h"
#include "storage/upkeep.h"

namespace stowtable::internal {

TableSet::TableSet(const Gate& gate, Database& database, CacheBudget& budget,
                   BackPressure& back_pressure, Events& events, Catalog catalog,
                   std::string store_file_path, StoreFile store_file)
    : gate_(gate),
      database_(database),
      budget_(budget),
      back_pressure_(back_pressure),
      events_(events),
      allows_pages_(store_file.version == kStoreFormatVersion),
      store_file_path_(std::move(store_file_path)),
      store_file_(std::move(store_file)),
      catalog_(std::move(catalog)) {}

Status TableSet::Replay(const std::vector<StoredTablePtr>& tables) {
  for (const StoredTablePtr& stored : tables) {
    const OpenTablePtr table = NewTable(KeyOf(*stored), stored);
    RETURN_IF_ERROR(At(*stored, table->cached.Replay()));
    table->replayed = table->cached.Current()->state.position;
    back_pressure_.Add(table->cached.Current()->journal_cost);
    const MutexLock lock(tables_mutex_);
    tables_[table->key] = table;
  }
  return OkStatus();
}

OpenTablePtr TableSet::NewTable(const TableName& key,
                                const StoredTablePtr& stored) {
  return std::make_shared<OpenTable>(key, stored, budget_, finds_, events_);
}

void TableSet::Forget(OpenTable& table) {
  if (tables_.erase(table.key) > 0)
    past_single_hits_ += table.cached.cache().single_hits();
}

LatencyHistogram TableSet::FindLatency() const {
  LatencyHistogram histogram = finds_.Read();
  const MutexLock lock(tables_mutex_);
  histogram.counts[0] += past_single_hits_;
  for (const auto& [key, table] : tables_)
    histogram.counts[0] += table->cached.cache().single_hits();
  return histogram;
}

OpenTablePtr TableSet::Find(const TableName& key) const {
  const MutexLock lock(tables_mutex_);
  const auto entry = tables_.find(key);
  return entry == tables_.end() ? nullptr : entry->second;
}

std::vector<OpenTablePtr> TableSet::All() const {
  const MutexLock lock(tables_mutex_);
  std::vector<OpenTablePtr> all;
  all.reserve(tables_.size());
  for (const auto& [key, table] : tables_) all.push_back(table);
  return all;
}

std::vector<OpenTablePtr> TableSet::Named() const {
  std::vector<OpenTablePtr> named = All();
  std::erase_if(named, std::mem_fn(&OpenTable::is_private));
  return named;
}

StatusOr<std::vector<CachedTable::Version>> TableSet::Versions() const {
  while (true) {
    const std::vector<OpenTablePtr> tables = Named();
    std::vector<CachedTable::Version> versions;
    for (const OpenTablePtr& table : tables) {
      const auto version = table->cached.Current();
      RETURN_IF_ERROR(UnlessDropped(version.status()));
      if (version.ok()) versions.push_back(*version);
    }
    if (versions.size() == tables.size()) return versions;
  }
}

TableName TableSet::KeyOf(const StoredTable& table) {
  if (!table.options.is_private) return table.options.name();
  return {table.options.container, std::to_string(table.family->generation()),
          OpenTable::kPrivateSpace};
}

// In order of address.
std::vector<OpenTablePtr> TableSet::TablesTouchedBy(
    const Change& change) const {
  std::set<OpenTablePtr> touched;
  for (const StoredTable& table : change.put)
    touched.insert(Find(KeyOf(table)));
  touched.erase(nullptr);
  for (const OpenTablePtr& table :
       change.drops ? Named() : std::vector<OpenTablePtr>()) {
    if (change.drops(table->key)) touched.insert(table);
  }
  return {touched.begin(), touched.end()};
}

StatusOr<size_t> TableSet::Switch(const Change& change) {
  RETURN_IF_ERROR(gate_.Writable());
  std::map<TableName, StoredTable> put;
  for (const StoredTable& table : change.put) {
    if (IsNewKeyDType(table.options.key_dtype)) RETURN_IF_ERROR(AllowPages());
    put.emplace(KeyOf(table), table);
  }
  std::vector<OpenTablePtr> old;
  Contents contents;
  for (bool done = false; !done;) {
    // Writer mutexes come first in the lock order, so guess which are needed.
    old = TablesTouchedBy(change);
    if (old.empty() && put.empty()) return 0;
    if (!old.empty() && change.must_be_new) return TableExists(old[0]->key);
    std::vector<std::unique_lock<Mutex>> writers;
    writers.reserve(old.size());
    for (const OpenTablePtr& table : old)
      writers.push_back(LockInterruptibly(table->writer.mutex));
    const MutexLock lock(catalog_mutex_);
    done = TablesTouchedBy(change) == old;
    if (done) RETURN_IF_ERROR(Publish(old, put, contents));
  }
  Finish(contents);
  return old.size();
}

StatusOr<size_t> TableSet::Drop(std::function<bool(const TableName&)> drops) {
  RETURN_IF_ERROR(gate_.Writable());
  size_t dropped = 0;
  RETURN_IF_ERROR(database_.WithReserve([&] {
    ASSIGN_OR_RETURN(dropped, Switch({.drops = std::move(drops)}));
    return OkStatus();
  }));
  // On a full disk the next write needs the space, which the background may be
  // about to let go of. The tables are gone, so nothing here may fail the call.
  CatchAsStatus([&] {
    const absl::Time limit = absl::Now() + absl::Seconds(1);
    while (dropped > 0 && IsDiskFull(database_.CheckRoom(0, "to write")) &&
           absl::Now() < limit) {
      absl::SleepFor(absl::Milliseconds(5));
      database_.DropUnused().IgnoreError();
    }
    return OkStatus();
  }).IgnoreError();
  return dropped;
}

Status TableSet::Replace(const OpenTablePtr& table, StoredTable next) {
  table->writer.mutex.AssertHeld();
  Contents contents;
  {
    const MutexLock lock(catalog_mutex_);
    RETURN_IF_ERROR(
        Publish({table}, {{table->key, std::move(next)}}, contents));
  }
  Finish(contents);
  return OkStatus();
}

// Everything is allocated before the catalog is written, so that nothing after
// that can fail. `contents` gets what the `old` tables held.
Status TableSet::Publish(const std::vector<OpenTablePtr>& old,
                         std::map<TableName, StoredTable> put,
                         Contents& contents) {
  RETURN_IF_ERROR(gate_.Writable());
  std::vector<StoredTablePtr> added;
  std::vector<StoredTablePtr> removed;
  std::vector<Cache*> caches;
  for (const OpenTablePtr& table : old) {
    ASSIGN_OR_RETURN(const auto version, table->cached.Current());
    removed.push_back(version.stored);
    caches.push_back(&table->cached.cache());
    const auto next = put.find(table->key);
    if (next != put.end()) {
      uint64_t& counter = next->second.initial.counter;
      counter = std::max(counter, version.state.counter);
    }
    if (next != put.end() &&
        SameType(next->second.options, version.stored->options)) {
      // The table's handles go on with the new rows.
      added.push_back(
          std::make_shared<StoredTable>(put.extract(next).mapped()));
      contents.push_back(table->cached.NewContent(added.back()));
    } else {
      contents.push_back({Error(
          Code::kNotFound, "{} was {}",
          Describe(version.stored->options.name()),
          next != put.end() ? "replaced by one of another type" : "dropped")});
    }
  }
  std::map<TableName, OpenTablePtr> created;
  for (const auto& [key, table] : put) {
    added.push_back(std::make_shared<StoredTable>(table));
    created[key] = NewTable(key, added.back());
  }
  uint64_t changed_bytes = old.size() + created.size();
  for (const StoredTablePtr& table : added)
    changed_bytes += DiskBytes(*table->family);

  RETURN_IF_ERROR(catalog_.Change(added, removed));
  const MutexLock lock(tables_mutex_);
  for (size_t i = 0; i < old.size(); ++i) {
    if (!contents[i].ended.ok()) Forget(*old[i]);
  }
  Cache::ChangeTogether(caches, [&] {
    for (size_t i = 0; i < old.size(); ++i) Swap(*old[i], contents[i]);
  });
  tables_.merge(created);
  changed_bytes_ += changed_bytes;
  return OkStatus();
}

StatusOr<bool> TableSet::Redefine(const OpenTablePtr& table,
                                  const OpenTablePtr& target,
                                  const TableOptions& options) {
  // Release 1 would take a revision for damage.
  RETURN_IF_ERROR(AllowPages());
  Contents contents;
  {
    const MutexLock lock(catalog_mutex_);
    RETURN_IF_ERROR(gate_.Writable());
    if (Find(options.name()) != target) return false;
    RETURN_IF_ERROR(PublishMove(table, target, options, contents));
  }
  Finish(contents);
  return true;
}

// The content leaves `table`, cache and all, for the OpenTable that is to have
// the name. As in Publish, everything is allocated first.
Status TableSet::PublishMove(const OpenTablePtr& table,
                             const OpenTablePtr& target,
                             const TableOptions& options, Contents& contents) {
  ASSIGN_OR_RETURN(const auto version, table->cached.Current());
  const auto next = std::make_shared<StoredTable>(*version.stored);
  next->options = options;
  next->revision = RandomId();
  std::vector<StoredTablePtr> removed = {version.stored};
  contents.push_back({Error(Code::kNotFound, "{} was renamed to {}",
                            Describe(table->key), Describe(options.name()))});
  OpenTablePtr home = target;
  if (target != nullptr && target != table) {
    ASSIGN_OR_RETURN(const auto replaced, target->cached.Current());
    removed.push_back(replaced.stored);
    if (!SameType(replaced.stored->options, options)) home = nullptr;
    contents.push_back(
        {Error(Code::kNotFound, "{} was replaced by one of another type",
               Describe(target->key))});
  }
  std::map<TableName, OpenTablePtr> created;
  if (home == nullptr)
    home = created[options.name()] = NewTable(options.name(), next);
  std::set<Cache*> touched = {&table->cached.cache(), &home->cached.cache()};
  if (target != nullptr) touched.insert(&target->cached.cache());
  const std::vector<Cache*> caches(touched.begin(), touched.end());

  RETURN_IF_ERROR(catalog_.Change({next}, removed));
  const MutexLock lock(tables_mutex_);
  const bool ends_target = target != nullptr && target != home;
  if (home != table) Forget(*table);
  if (ends_target) Forget(*target);
  Cache::ChangeTogether(caches, [&] {
    if (ends_target) Swap(*target, contents[1]);
    table->cached.Swap(contents[0]);
    contents[0].version.stored = next;
    // New attributes are no reason to start the sweep again.
    if (home == table &&
        options.time_to_live == version.stored->options.time_to_live)
      return table->cached.Swap(contents[0]);
    Swap(*home, contents[0]);
  });
  home->trims += table->trims.exchange(0);
  home->trimmed_bytes += table->trimmed_bytes.exchange(0);
  tables_.merge(created);
  ++changed_bytes_;
  return OkStatus();
}

// Within Cache::Change.
void TableSet::Swap(OpenTable& table, CachedTable::Content& content) {
  table.writer.pace.Reset(content.ended.ok() &&
                          HasExpiry(content.version.stored->options));
  table.cached.Swap(content);
  back_pressure_.Remove(content.version.journal_cost);
}

// The change is made, so nothing here may fail it. The background tries again.
void TableSet::Finish(Contents& old) {
  CatchAsStatus([this] { return RaiseFloor(); }).IgnoreError();
  old.clear();
  CatchAsStatus([this] { return database_.DropUnused(); }).IgnoreError();
}

void TableSet::End(OpenTable& table, const Status& reason) {
  CachedTable::Content content{reason};  // freed after the locks
  const MutexLock writer(table.writer.mutex);
  const MutexLock lock(tables_mutex_);
  if (table.is_private()) Forget(table);
  table.cached.cache().Change([&] { Swap(table, content); });
}

StatusOr<TableSources> TableSet::View(const std::set<TableName>& only) {
  std::vector<StoredTablePtr> stored;
  TableSources sources;
  {
    const MutexLock lock(catalog_mutex_);
    for (const OpenTablePtr& table : Named()) {
      if (!only.empty() && !only.contains(table->key)) continue;
      ASSIGN_OR_RETURN(const auto version, table->cached.Current());
      stored.push_back(version.stored);
    }
    ASSIGN_OR_RETURN(sources, ViewTables(stored));
  }
  // A snapshot must not hold writes that a power cut could still take from the
  // store. But if the disk has failed, saving the data matters more.
  database_.Sync().IgnoreError();
  return sources;
}

Status TableSet::RaiseFloor() {
  const MutexLock floor_lock(floor_mutex_);
  // Keeps the directory ours until the file is written.
  ASSIGN_OR_RETURN(const auto open, database_.KeepOpen());
  StoreFile raised = store_file_;
  raised.floors.clear();
  {
    const MutexLock lock(catalog_mutex_);
    raised.catalog_version = catalog_.version();
    for (const OpenTablePtr& table : Named()) {
      ASSIGN_OR_RETURN(const auto version, table->cached.Current());
      raised.floors[table->key] = Floor::Of(version.state);
    }
  }
  if (raised == store_file_) return OkStatus();
  RETURN_IF_ERROR(database_.Sync());
  // Again, as a sync can be slow, and the path must not lead to another store.
  RETURN_IF_ERROR(database_.CheckInPlace());
  RETURN_IF_ERROR(WriteStoreFile(store_file_path_, raised));
  store_file_ = std::move(raised);
  return OkStatus();
}

Status TableSet::AllowPages() {
  if (allows_pages_) return OkStatus();
  const MutexLock floor_lock(floor_mutex_);
  if (allows_pages_) return OkStatus();
  ASSIGN_OR_RETURN(const auto open, database_.KeepOpen());
  RETURN_IF_ERROR(database_.CheckInPlace());
  RETURN_IF_ERROR(database_.Writable());
  StoreFile upgraded = store_file_;
  upgraded.version = kStoreFormatVersion;
  RETURN_IF_ERROR(WriteStoreFile(store_file_path_, upgraded));
  store_file_ = std::move(upgraded);
  allows_pages_ = true;
  events_.Note([] {
    return Event{.kind = Event::Kind::kMigration,
                 .message = fmt::format("the store now has format {}, which "
                                        "release 1 cannot open",
                                        kStoreFormatVersion)};
  });
  return OkStatus();
}

void TableSet::WaitForWriters() {
  { const MutexLock lock(catalog_mutex_); }
  for (const OpenTablePtr& table : All()) {
    const MutexLock writer(table->writer.mutex);
  }
}

}  // namespace stowtable::internal
