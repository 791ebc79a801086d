#ifndef STOWTABLE_STORE_CONTEXT_H_
#define STOWTABLE_STORE_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "base/fork.h"
#include "base/worker.h"
#include "storage/database.h"
#include "store/backlog.h"
#include "store/cache.h"

namespace stowtable::internal {

// What all the parts of one open store share. Thread-safe.
struct Context {
  explicit Context(uint64_t journal_bound) : backlog(journal_bound) {}

  // Why the store cannot be used, if it cannot.
  absl::Status Usable() const {
    if (process.forked()) return process.Check();
    return closing ? absl::FailedPreconditionError("the store is closed")
                   : absl::OkStatus();
  }
  absl::Status OutsideUpdate() const {
    if (updating != this) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the function given to Update must write through its Transaction");
  }
  absl::Status Writable() const {
    absl::Status status = Usable();
    // Not after a fork, as the locks in there may be held for ever.
    if (status.ok()) status = database->Writable();
    if (status.ok()) status = OutsideUpdate();
    return status;
  }
  int64_t NowMicros() const { return absl::ToUnixMicros(clock()); }

  // The store whose writer mutex this thread holds while it runs a user's
  // function. Writing from there would wait for itself.
  static inline thread_local const Context* updating = nullptr;

  const ProcessMark process;
  std::shared_ptr<Database> database;
  Durability durability = Durability::kPowerLoss;
  std::function<absl::Time()> clock;
  CacheBudget budget;
  Backlog backlog;
  std::atomic<bool> closing = false;
  std::atomic<uint64_t> changed_bytes = 0;
  // Here so that writers can wake them. Background gives them their jobs.
  Worker folder;
  Worker cacher;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_STORE_CONTEXT_H_
