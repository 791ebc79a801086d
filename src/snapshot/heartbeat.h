// A feed's HEARTBEAT file, by which a writer with nothing to publish tells its
// followers that they are not behind. It is one line: the id of a snapshot, and
// a time at which the store still had those rows, in microseconds since 1970.

#pragma once

#include <string>

#include "absl/time/time.h"
#include "base/status.h"

namespace stowtable::snapshot {

// It is not synced. Losing it only makes followers seem older.
Status WriteHeartbeat(const std::string& folder, const std::string& id,
                      absl::Time time);

// InfinitePast unless the folder has a heartbeat for that snapshot.
absl::Time ReadHeartbeat(const std::string& folder, const std::string& id);

}  // namespace stowtable::snapshot
