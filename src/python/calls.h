// How the module calls the library: without the GIL, with statuses raised as
// exceptions, and with Python code run only on the calling thread.

#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "c/registry.h"
#include "python/convert.h"

namespace stowtable::python {

// Call it once, with the GIL, before anything else here.
void SetUpCalls();

// Runs `body` with the GIL released, except within a Callback. Nothing that can
// block, destructors included, may run otherwise: a callback can hold a table's
// lock while it waits for the GIL.
void WithoutGil(absl::FunctionRef<void()> body);

// WithoutGil for library calls, which a signal then cancels if they are long.
void Interruptibly(absl::FunctionRef<void()> body);

// Destroys `object` without the GIL: now, or within a Callback, once the call
// that runs it has let go of the library's locks.
void Dispose(std::shared_ptr<void> object);

// Throws the package's exception for this status, or the one that a Callback
// has left pending.
void Check(const absl::Status& status);
template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// For lookups, which a callback may make.
template <typename Body>
auto Read(const Body& body) {
  std::optional<decltype(body())> result;
  Interruptibly([&] { result.emplace(body()); });
  return Check(*std::move(result));
}

// For everything else. A callback would wait for the call that is running it,
// so there this is an error.
void RefuseInCallback();
template <typename Body>
auto Run(const Body& body) {
  RefuseInCallback();
  return Read(body);
}

// From within Run, takes the GIL and runs `body`. False if that returns false
// or raises; an exception stays pending on the thread.
bool Callback(absl::FunctionRef<bool()> body);

// Lets signal handlers run, so that Ctrl-C cancels the work, and calls
// `function` unless it is None. The caller keeps `function` alive.
Progress ProgressOf(nb::handle function);

using SharedLease = std::shared_ptr<bindings::Lease>;

// A library object that Python owns, and the lease that keeps its store open.
template <typename T>
class Held {
 public:
  Held(T value, SharedLease lease)
      : value_(std::move(value)), lease_(std::move(lease)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    // The second goes first.
    Dispose(std::make_shared<std::pair<SharedLease, std::optional<T>>>(
        std::move(lease_), std::move(value_)));
  }

  const SharedLease& lease() const { return lease_; }

  // For the types that are thread-safe, and so are never Reset.
  const T& get() const {
    Check(CheckLease());
    return *value_;
  }

  // Calls a method, or a function that takes the object first. The arguments
  // are converted by then, while the GIL is still held.
  template <typename Function, typename... Args>
  auto Read(Function function, const Args&... args) const {
    const T& value = get();
    return python::Read([&] { return std::invoke(function, value, args...); });
  }
  template <typename Function, typename... Args>
  auto Run(Function function, const Args&... args) const {
    RefuseInCallback();
    return Read(function, args...);
  }

  // For the others, without the GIL: calls `body` with the object.
  template <typename Body>
  auto Locked(const Body& body) -> decltype(body(std::declval<T&>())) {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(CheckLease());
    if (!value_) return absl::FailedPreconditionError("used after its end");
    return body(*value_);
  }
  void Reset() {
    const std::lock_guard lock(mutex_);
    value_.reset();
  }

 private:
  // Other leases may be keeping the store open, but not for us.
  absl::Status CheckLease() const {
    if (lease_ == nullptr || !lease_->released()) return absl::OkStatus();
    return absl::FailedPreconditionError("the store is closed");
  }

  std::mutex mutex_;
  std::optional<T> value_;
  SharedLease lease_;
};

template <typename T>
nb::object Hold(T value, SharedLease lease) {
  return nb::cast(new Held<T>(std::move(value), std::move(lease)),
                  nb::rv_policy::take_ownership);
}

}  // namespace stowtable::python
