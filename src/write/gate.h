#ifndef STOWTABLE_WRITE_GATE_H_
#define STOWTABLE_WRITE_GATE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/fork.h"
#include "base/worker.h"
#include "storage/rocks/database.h"
#include "table/cache.h"
#include "write/back_pressure.h"

namespace stowtable::internal {

// What all the parts of one open store share. Thread-safe.
struct Context {
  explicit Context(uint64_t journal_bound) : back_pressure(journal_bound) {}

  // Why the store cannot be used, if it cannot.
  absl::Status Usable() const {
    if (process.forked()) return process.Check();
    return closing ? absl::FailedPreconditionError("the store is closed")
                   : absl::OkStatus();
  }
  absl::Status OutsideCallback() const {
    if (calling_back != this) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "a Progress callback or the function given to Update cannot write to "
        "the store or close it; Update writes through its Transaction");
  }
  absl::Status Writable() const {
    absl::Status status = Usable();
    // Not after a fork, as the locks in there may be held for ever.
    if (status.ok()) status = database->Writable();
    if (status.ok()) status = OutsideCallback();
    return status;
  }
  int64_t NowMicros() const { return absl::ToUnixMicros(clock()); }

  // Runs a user's function while this thread may hold what a write or Close
  // would wait for, so that these fail instead.
  template <typename Function>
  auto CallBack(const Function& function) const {
    const absl::Cleanup restore = [outer = std::exchange(calling_back, this)] {
      calling_back = outer;
    };
    return function();
  }
  Progress Guarded(Progress progress) const {
    if (!progress) return {};
    return [this, progress = std::move(progress)](int64_t done, int64_t total) {
      return CallBack([&] { return progress(done, total); });
    };
  }
  static inline thread_local const Context* calling_back = nullptr;

  const ProcessMark process;
  std::shared_ptr<Database> database;
  Durability durability = Durability::kPowerLoss;
  std::function<absl::Time()> clock;
  CacheBudget budget;
  BackPressure back_pressure;
  std::atomic<bool> closing = false;
  std::atomic<uint64_t> changed_bytes = 0;
  // Here so that writers can wake them. Background gives them their jobs.
  Worker folder;
  Worker cacher;
  Worker sweeper;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_WRITE_GATE_H_
