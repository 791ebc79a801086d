// Which tables of a snapshot a restore takes, and making a new store of them.

#pragma once

#include <string>
#include <vector>

#include "view/view_state.h"

namespace stowtable::internal {

// `present` names the tables of the store that is restored into.
StatusOr<TableSources> TablesToRestore(const View& view,
                                       const RestoreOptions& options,
                                       const std::vector<TableName>& present);

// As Store::RestoreNew.
Status RestoreNew(const View& view, const std::string& path,
                  const RestoreOptions& options);

}  // namespace stowtable::internal
