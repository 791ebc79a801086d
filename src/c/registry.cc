#include "c/registry.h"

#include <pthread.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/status.h"

namespace stowtable::bindings {

struct Registry {
  struct Entry {
    Store store;
    StoreOptions options;
    ino_t inode = 0;
    int leases = 0;
  };

  // Held while a store opens or closes, so that nobody finds its directory
  // locked by a store that is not listed.
  std::mutex mutex;
  std::map<std::string, Entry> stores;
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

void CloseEveryStore(int exit_status, void* /*unused*/) {
  Registry& registry = *CurrentRegistry();
  const bool stuck = registry.callbacks > 0;
  std::unique_lock lock(registry.mutex, std::defer_lock);
  if (!stuck) lock.lock();
  // A thread that is closing a store may be waiting for the callback too.
  if (!stuck || lock.try_lock()) {
    for (const auto& [path, entry] : registry.stores) {
      (stuck ? entry.store.Sync() : entry.store.Close()).IgnoreError();
    }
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
  return want.clock ? "clock" : nullptr;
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
  Registry& registry = *CurrentRegistry();
  const std::lock_guard lock(registry.mutex);

  auto entry = registry.stores.find(canonical);
  std::unique_ptr<Lease> lease;
  if (entry != registry.stores.end()) {
    RETURN_IF_ERROR(CheckJoin(canonical, entry->second, options));
    lease.reset(new Lease(canonical, entry->second.store));
  } else {
    ASSIGN_OR_RETURN(const Store store, Store::Open(canonical, options));
    // Registered after RocksDB has made its statics, so run before they go.
    [[maybe_unused]] static const int kOnce = on_exit(CloseEveryStore, nullptr);
    lease.reset(new Lease(canonical, store));
    entry = registry.stores
                .emplace(canonical,
                         Registry::Entry{store, options, InodeOf(canonical)})
                .first;
  }
  ++entry->second.leases;
  lease->registry_ = &registry;
  return lease;
}

absl::Status Lease::Release() {
  Registry* registry = registry_.exchange(nullptr);
  if (registry != CurrentRegistry()) return absl::OkStatus();
  const std::lock_guard lock(registry->mutex);
  const auto entry = registry->stores.find(path_);
  if (--entry->second.leases > 0) return store_.Sync();
  registry->stores.erase(entry);
  return store_.Close();
}

std::atomic<int>& CallbacksRunning() { return CurrentRegistry()->callbacks; }

absl::StatusOr<View> OpenView(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string canonical, CanonicalPath(path));
  Registry& registry = *CurrentRegistry();
  {
    const std::lock_guard lock(registry.mutex);
    const auto entry = registry.stores.find(canonical);
    if (entry != registry.stores.end()) return entry->second.store.GetView();
  }
  // Links stay unresolved, since a delta's parents lie beside the name given.
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return ErrnoError(error.value(), "resolve", path);
  return View::Open(absolute.string());
}

}  // namespace stowtable::bindings
