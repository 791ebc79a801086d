// Which tables of a snapshot a restore takes, and making a new store of them.

#ifndef STOWTABLE_RECOVERY_RESTORE_H_
#define STOWTABLE_RECOVERY_RESTORE_H_

#include <string>
#include <vector>

#include "view/view_state.h"

namespace stowtable::internal {

// `present` names the tables of the store that is restored into.
absl::StatusOr<TableSources> TablesToRestore(
    const View& view, const RestoreOptions& options,
    const std::vector<TableName>& present);

// As Store::RestoreNew.
absl::Status RestoreNew(const View& view, const std::string& path,
                        const RestoreOptions& options);

}  // namespace stowtable::internal

#endif  // STOWTABLE_RECOVERY_RESTORE_H_
