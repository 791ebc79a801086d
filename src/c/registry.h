// The stores that this process has open through a binding. A directory can be
// opened only once, yet a Python program and the TensorFlow ops within it each
// ask for it by path, so they share one Store through leases.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "stowtable/store.h"

namespace stowtable::bindings {

class Listener;
struct Registry;

// One user's share of an open store. Thread-safe.
class Lease {
 public:
  // Opens the store, or joins those who have. Joining is FAILED_PRECONDITION if
  // `options` asks for something that the open store does not give. Stores that
  // are still leased at exit are closed then.
  //
  // Each lease has its own on_event, which is called from now until Release
  // returns, and never after. It may take and release leases, its own too, but
  // a store that is opening or closing just then is UNAVAILABLE to it.
  static absl::StatusOr<std::unique_ptr<Lease>> Take(
      const std::string& path, const StoreOptions& options);

  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { Release().IgnoreError(); }

  const Store& store() const { return store_; }
  const std::string& path() const { return path_; }
  bool released() const { return registry_ == nullptr; }

  // Closes the store if this is its last lease, and otherwise syncs it. Waits
  // for a call of its on_event on another thread. Does nothing a second time,
  // or in a child of fork().
  absl::Status Release();

 private:
  Lease(std::string path, Store store, std::shared_ptr<Listener> listener)
      : path_(std::move(path)),
        store_(std::move(store)),
        listener_(std::move(listener)) {}

  const std::string path_;
  const Store store_;
  const std::shared_ptr<Listener> listener_;
  // Null unless the lease is counted there.
  std::atomic<Registry*> registry_ = nullptr;
};

// Hears each event of every leased store once, however many leases it has, on
// that store's thread. It must not block. A child of fork() starts without one.
using Observer = std::function<void(const std::string& path, const Event&)>;
void SetObserver(Observer observer);

// How many threads are in their user's code with a store's lock held. They may
// never return, so while there is one, exit syncs stores and leaves them open.
std::atomic<int>& CallbacksRunning();

// View::Open, whatever the working directory is later. A view of a leased store
// is like any other: it holds no lease, and outlasts the store's closing.
absl::StatusOr<View> OpenView(const std::string& path);

}  // namespace stowtable::bindings
