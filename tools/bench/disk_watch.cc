#include "bench/disk_watch.h"

#include <algorithm>

#include "absl/time/time.h"
#include "bench/probes.h"

namespace stowtable::bench {

DiskWatch::DiskWatch(const std::string& folder)
    : written_before_(BytesWrittenToDisk()),
      peak_(std::async(std::launch::async, [this, folder] {
        // In this time the files grow by a few hundredths of the standard table
        // at most, and looking takes little of a core.
        const absl::Duration pause = absl::Milliseconds(20);
        int64_t peak = DiskBytes(folder);
        for (bool last = false; !last;) {
          last = stop_.WaitForNotificationWithTimeout(pause);
          peak = std::max(peak, DiskBytes(folder));
        }
        return peak;
      })) {}

DiskWatch::~DiskWatch() {
  if (!stop_.HasBeenNotified()) stop_.Notify();
}

DiskUse DiskWatch::Finish() {
  stop_.Notify();
  return {peak_.get(), BytesWrittenToDisk() - written_before_};
}

}  // namespace stowtable::bench
