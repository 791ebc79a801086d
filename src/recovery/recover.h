// Making a damaged store whole, from what is left of it and from its snapshots.

#pragma once

#include <string>

#include "base/status.h"
#include "stowtable/recover.h"

namespace stowtable::internal {

// As Store::Recover.
StatusOr<RecoveryReport> Recover(const std::string& path,
                                 const RecoverOptions& options);

}  // namespace stowtable::internal
