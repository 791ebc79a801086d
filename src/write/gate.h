// Whether an open store may be used or written to just now. Thread-safe.

#pragma once

#include <atomic>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/fork.h"
#include "base/status.h"
#include "storage/rocks/database.h"
#include "stowtable/types.h"

namespace stowtable::internal {

class Gate {
 public:
  explicit Gate(const Database& database) : database_(database) {}

  // False if it had been shut already.
  bool Shut() { return !shut_.exchange(true); }
  bool is_shut() const { return shut_; }

  // Fails in a child of fork(), where any lock may be held for ever.
  Status InOwnProcess() const { return process_.Check(); }
  Status Usable() const {
    RETURN_IF_ERROR(InOwnProcess());
    return shut_ ? absl::FailedPreconditionError("the store is closed")
                 : OkStatus();
  }
  Status OutsideCallback() const {
    if (calling_back_ != this) return OkStatus();
    return absl::FailedPreconditionError(
        "a Progress callback or the function given to Update cannot write to "
        "the store or close it; Update writes through its Transaction");
  }
  Status Writable() const {
    RETURN_IF_ERROR(Usable());
    RETURN_IF_ERROR(database_.Writable());
    return OutsideCallback();
  }

  // Runs a user's function while this thread may hold what a write or Close
  // would wait for, so that these fail instead.
  template <typename Function>
  auto CallBack(const Function& function) const {
    const absl::Cleanup restore = [outer = std::exchange(calling_back_, this)] {
      calling_back_ = outer;
    };
    return function();
  }
  Progress Guarded(Progress progress) const {
    if (!progress) return {};
    return [this, progress = std::move(progress)](int64_t done, int64_t total) {
      return CallBack([&] { return progress(done, total); });
    };
  }

 private:
  static inline thread_local const Gate* calling_back_ = nullptr;

  const Database& database_;
  const ProcessMark process_;
  std::atomic<bool> shut_ = false;
};

}  // namespace stowtable::internal
