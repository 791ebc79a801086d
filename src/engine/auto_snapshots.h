#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "base/threads/mutex.h"
#include "engine/events.h"
#include "stowtable/options.h"
#include "stowtable/view.h"

namespace stowtable::internal {

// Decides when a store takes a snapshot, of which kind, and which old ones go.
// The folder is the only record, so a reopened store carries on where it was.
class AutoSnapshots {
 public:
  // `options.folder` is not empty. Looks at the folder, if there is one.
  AutoSnapshots(AutoSnapshotOptions options, std::function<absl::Time()> clock,
                Events* events = nullptr);

  // Called about ten times a second from one thread, and cheap when nothing is
  // due. `changed_bytes` only grows, from 0 at open. Returns the outcome of the
  // latest attempt, so an error repeats until a later attempt succeeds.
  Status Tick(uint64_t changed_bytes,
              absl::FunctionRef<StatusOr<View>()> get_view,
              const Progress& progress);

  // Of the newest snapshot in the folder, also from before this open, or of a
  // newer one that was noted. InfinitePast if there is none. Both are
  // thread-safe.
  absl::Time last_snapshot_time() const;
  void NoteManual(absl::Time time);

 private:
  Status Attempt(uint64_t changed_bytes, bool is_due,
                 absl::FunctionRef<StatusOr<View>()> get_view,
                 const Progress& progress);
  Status WriteIfChanged(const View& view, const Progress& progress);
  void LookAtFolder();

  const AutoSnapshotOptions options_;
  const std::function<absl::Time()> clock_;
  Events* const events_;

  mutable Mutex mutex_;
  absl::Time newest_in_folder_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Time newest_manual_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();

  // When the store last matched a snapshot, or failing that, was opened.
  absl::Time matched_time_;
  uint64_t matched_bytes_ = 0;
  // The folder had no snapshot, and the store has not been looked at yet.
  bool first_look_ = false;
  // The last file that this object wrote or verified, and so may build on.
  std::string trusted_id_;
  bool trim_due_ = true;

  Status outcome_;
  // Counted in ticks, so that no clock can stretch them.
  int backoff_ticks_ = 0;
  int ticks_to_wait_ = 0;
};

}  // namespace stowtable::internal
