#ifndef STOWTABLE_STORE_EXPIRY_H_
#define STOWTABLE_STORE_EXPIRY_H_

#include "absl/status/status.h"
#include "store/context.h"
#include "store/live_table.h"

namespace stowtable::internal {

// Removes the table's expired rows, if it has expiry, and notes in its chores
// when to look again. These are ordinary removals, so sizes, views and deltas
// stay exact.
absl::Status SweepExpired(Context& context, LiveTable& table);

}  // namespace stowtable::internal

#endif  // STOWTABLE_STORE_EXPIRY_H_
