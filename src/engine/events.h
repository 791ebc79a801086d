// Takes events to the user's callback, on a thread of its own. So whoever has
// one to tell may hold any lock but a leaf, and never waits. Thread-safe.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "base/threads/mutex.h"
#include "stowtable/options.h"

namespace stowtable::internal {

class Events {
 public:
  // `clock` must outlive this.
  explicit Events(const std::function<absl::Time()>& clock);
  ~Events() { Stop(); }

  // Without a callback it does nothing. False if no thread can be made.
  bool Start(std::function<void(const Event&)> callback);
  // Waits until all events have been told, unless the callback itself calls.
  void Stop();

  // Calls `make` only if somebody listens. These never fail, as most follow a
  // change that has been made.
  void Note(absl::FunctionRef<Event()> make) noexcept;
  void NoteSnapshot(const SnapshotInfo& info, absl::Duration took) noexcept;
  // `job` is what failed, such as "a fold".
  void NoteError(const char* job, const Status& error,
                 const TableName* table = nullptr) noexcept;

 private:
  // The thread shares it, since a callback may destroy the store.
  struct Queue;

  const std::function<absl::Time()>& clock_;
  const std::shared_ptr<Queue> queue_;
};

// Such as "12.3ms", for a message.
std::string Rounded(absl::Duration duration);

}  // namespace stowtable::internal
