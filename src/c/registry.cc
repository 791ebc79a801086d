#include "c/registry.h"

#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "schema/definition.h"

namespace stowtable::bindings {

// One lease's on_event.
class Listener {
 public:
  explicit Listener(std::function<void(const Event&)> on_event)
      : on_event_(std::move(on_event)) {}

  void Tell(const Event& event) {
    const std::lock_guard lock(mutex_);
    if (on_event_ && !stopped_) on_event_(event);
  }
  void Stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }

 private:
  const std::function<void(const Event&)> on_event_;
  // Recursive, since the function may release its own lease.
  std::recursive_mutex mutex_;
  bool stopped_ = false;
};

struct Registry {
  struct Entry {
    // Unset while the store opens or closes. It is listed meanwhile, so that
    // others wait rather than find its directory locked.
    std::optional<Store> store;
    StoreOptions options;
    ino_t inode = 0;
    // One for each lease.
    std::vector<std::shared_ptr<Listener>> listeners;
  };

  // Never held during a call of a store's, which may wait for a listener.
  std::mutex mutex;
  // Notified when a store has finished opening or closing.
  std::condition_variable settled;
  std::map<std::string, Entry> stores;
  Observer observer;
  // An ancestor had a store open when it forked.
  bool lost_threads = false;
  std::atomic<int> callbacks = 0;
};

namespace {

// Never destroyed, since leases may outlive static objects. A child of fork()
// starts a new one: its parent's stores are useless, and the mutex may be held.
Registry*& CurrentRegistry() {
  static Registry* registry = [] {
    pthread_atfork(nullptr, nullptr, [] {
      const Registry* parent = std::exchange(CurrentRegistry(), new Registry);
      CurrentRegistry()->lost_threads =
          parent->lost_threads || !parent->stores.empty();
    });
    return new Registry;
  }();
  return registry;
}

// Closing a store waits for the thread of its events, so such a thread must
// never wait for a store to close.
thread_local bool telling_listeners = false;

void TellListeners(Registry& registry, const std::string& path,
                   const Event& event) {
  std::unique_lock lock(registry.mutex);
  const auto entry = registry.stores.find(path);
  if (entry == registry.stores.end()) return;
  const Observer observer = registry.observer;
  const auto listeners = entry->second.listeners;
  lock.unlock();

  telling_listeners = true;
  const absl::Cleanup told = [] { telling_listeners = false; };
  if (observer) observer(path, event);
  for (const auto& listener : listeners) listener->Tell(event);
}

void Unlist(Registry& registry, const std::string& path) {
  const std::lock_guard lock(registry.mutex);
  registry.stores.erase(path);
  registry.settled.notify_all();
}

void CloseEveryStore(int exit_status, void* /*unused*/) {
  Registry& registry = *CurrentRegistry();
  const bool stuck = registry.callbacks > 0 || telling_listeners;
  std::unique_lock lock(registry.mutex);
  // A thread that is closing a store may be waiting for the callback too.
  registry.settled.wait(lock, [&] {
    return stuck || std::ranges::all_of(registry.stores, [](const auto& item) {
             return item.second.store.has_value();
           });
  });
  std::vector<Store> stores;
  for (const auto& [path, entry] : registry.stores) {
    if (entry.store) stores.push_back(*entry.store);
  }
  lock.unlock();
  for (const Store& store : stores) {
    (stuck ? store.Sync() : store.Close()).IgnoreError();
  }
  // RocksDB's statics must not go while a database is open, and in a child its
  // timer would wait for ever for the parent's thread.
  if (stuck || registry.lost_threads) {
    std::fflush(nullptr);
    std::_Exit(exit_status);
  }
}

absl::StatusOr<std::string> CanonicalPath(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty()) return Invalid("the path is empty");
  std::error_code error;
  fs::path canonical = fs::absolute(path, error);
  if (!error) canonical = fs::weakly_canonical(canonical, error);
  if (error) return ErrnoError(error.value(), "resolve", path);
  // A directory that is not there yet keeps its trailing slash.
  if (!canonical.has_filename()) canonical = canonical.parent_path();
  return canonical.string();
}

ino_t InodeOf(const std::string& path) {
  struct stat facts = {};
  return stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

auto Members(const AutoSnapshotOptions& options) {
  return std::tie(options.interval, options.changed_bytes, options.folder,
                  options.deltas_per_chain, options.chains_kept);
}

// Spells the feed's folder and tables in one way, so that they can be compared.
absl::StatusOr<StoreOptions> Comparable(const std::string& path,
                                        StoreOptions options) {
  options.on_event = nullptr;
  if (!options.feed_folder.empty()) {
    ASSIGN_OR_RETURN(options.feed_folder, CanonicalPath(options.feed_folder));
    if (options.feed_folder == path + "/feed") options.feed_folder.clear();
  }
  std::set<TableName> tables;
  for (const TableName& name : options.feed_tables) {
    tables.insert(Canonical(name));
  }
  options.feed_tables.assign(tables.begin(), tables.end());
  return options;
}

// The first of the feed's options in which the two differ, if any.
const char* FeedDifference(const StoreOptions& a, const StoreOptions& b) {
  if (a.feed_interval != b.feed_interval) return "feed_interval";
  if (a.feed_folder != b.feed_folder) return "feed_folder";
  return a.feed_tables != b.feed_tables ? "feed_tables" : nullptr;
}

// The option that a store opened with `have` fails to honour, if any.
const char* UnmetOption(const StoreOptions& have, const StoreOptions& want) {
  const auto differs = [](const auto& has, const auto& wants,
                          const auto& unset) {
    return wants != unset && wants != has;
  };
  if (differs(have.durability, want.durability, Durability::kProcessCrash)) {
    return "durability";
  }
  if (differs(have.memory_budget, want.memory_budget, 0U)) {
    return "memory_budget";
  }
  if (differs(have.max_journal_bytes, want.max_journal_bytes, 0U)) {
    return "max_journal_bytes";
  }
  if (differs(Members(have.snapshots), Members(want.snapshots),
              Members(AutoSnapshotOptions()))) {
    return "snapshots";
  }
  if (want.clock) return "clock";
  const bool wants_feed = FeedDifference(want, StoreOptions()) != nullptr;
  return wants_feed ? FeedDifference(have, want) : nullptr;
}

absl::Status CheckJoin(const std::string& path, const Registry::Entry& entry,
                       const StoreOptions& options) {
  if (InodeOf(path) != entry.inode) {
    return Error(Code::kFailedPrecondition,
                 "{} was removed or replaced while open in this process",
                 Quoted(path));
  }
  if (options.mode == OpenMode::kMustBeNew) {
    return Error(Code::kAlreadyExists, "{} is already a store", Quoted(path));
  }
  if (const char* option = UnmetOption(entry.options, options)) {
    return Error(Code::kFailedPrecondition,
                 "{} is open in this process with another setting of {}",
                 Quoted(path), option);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Lease>> Lease::Take(
    const std::string& path, const StoreOptions& options) {
  ASSIGN_OR_RETURN(const std::string canonical, CanonicalPath(path));
  ASSIGN_OR_RETURN(const StoreOptions wanted, Comparable(canonical, options));
  const auto listener = std::make_shared<Listener>(options.on_event);
  Registry& registry = *CurrentRegistry();
  std::unique_lock lock(registry.mutex);

  auto entry = registry.stores.find(canonical);
  while (entry != registry.stores.end() && !entry->second.store) {
    if (telling_listeners) {
      return Error(Code::kUnavailable,
                   "{} is opening or closing, which an event's callback "
                   "cannot wait for",
                   Quoted(canonical));
    }
    registry.settled.wait(lock);
    entry = registry.stores.find(canonical);
  }
  std::unique_ptr<Lease> lease;
  if (entry != registry.stores.end()) {
    RETURN_IF_ERROR(CheckJoin(canonical, entry->second, wanted));
    lease.reset(new Lease(canonical, *entry->second.store, listener));
    entry->second.listeners.push_back(listener);
    lease->registry_ = &registry;
    return lease;
  }

  Registry::Entry& opening =
      registry.stores
          .emplace(canonical, Registry::Entry{{}, wanted, 0, {listener}})
          .first->second;
  lock.unlock();
  absl::Cleanup unlist = [&] { Unlist(registry, canonical); };
  // Whoever joins later may want events, even if this lease does not.
  StoreOptions shared = options;
  shared.on_event = [&registry, canonical](const Event& event) {
    TellListeners(registry, canonical, event);
  };
  ASSIGN_OR_RETURN(const Store store, Store::Open(canonical, shared));
  // Registered after RocksDB has made its statics, so run before they go.
  [[maybe_unused]] static const int kOnce = on_exit(CloseEveryStore, nullptr);
  lease.reset(new Lease(canonical, store, listener));
  std::move(unlist).Cancel();
  lock.lock();
  opening.store = store;
  opening.inode = InodeOf(canonical);
  registry.settled.notify_all();
  lease->registry_ = &registry;
  return lease;
}

absl::Status Lease::Release() {
  Registry* registry = registry_.exchange(nullptr);
  if (registry != CurrentRegistry()) return absl::OkStatus();
  // Last of all, so that the lease hears what closing does.
  const absl::Cleanup stop = [this] { listener_->Stop(); };
  std::unique_lock lock(registry->mutex);
  Registry::Entry& entry = registry->stores.at(path_);
  if (entry.listeners.size() > 1) {
    // This lease still counts, so nobody closes the store meanwhile.
    lock.unlock();
    absl::Status synced = store_.Sync();
    lock.lock();
    if (entry.listeners.size() > 1) {
      std::erase(entry.listeners, listener_);
      lock.unlock();
      return synced;
    }
  }
  entry.store.reset();
  lock.unlock();
  const absl::Cleanup unlist = [&] { Unlist(*registry, path_); };
  return store_.Close();
}

void SetObserver(Observer observer) {
  Registry& registry = *CurrentRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.observer = std::move(observer);
}

std::atomic<int>& CallbacksRunning() { return CurrentRegistry()->callbacks; }

absl::StatusOr<View> OpenView(const std::string& path) {
  if (path.empty()) return Invalid("the path is empty");
  // Links stay unresolved, since a delta's parents lie beside the name given.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return ErrnoError(error.value(), "resolve", path);
  return View::Open(absolute.string());
}

}  // namespace stowtable::bindings
