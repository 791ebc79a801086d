// Finding chains among the files of a folder, which others may be adding to,
// copying into or trimming all the while. All of these are thread-safe.

#ifndef STOWTABLE_SNAPSHOT_FOLDER_H_
#define STOWTABLE_SNAPSHOT_FOLDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "snapshot/chain.h"

namespace stowtable::snapshot {

// The chain that ends in the file at `path`. A parent is the file with the
// recorded name, or failing that any other in the folder with the right id.
// NOT_FOUND if it is missing, and DATA_LOSS if another snapshot has its name.
absl::StatusOr<Chain> OpenChain(const std::string& path);

// The newest chain that is complete. Failing that, the newest file's error.
absl::StatusOr<Chain> OpenNewest(const std::string& folder);

// The newest complete chain, if that is newer than `current`, with which it
// shares the files they have in common.
absl::StatusOr<std::optional<Chain>> OpenNewer(const std::string& folder,
                                               const Chain& current);

// The newest chain that passes Verify, or NOT_FOUND. Adds to `skipped` one
// message for each file passed over. With `holding`, only chains
// that have such a table count.
absl::StatusOr<Chain> OpenNewestVerified(const std::string& folder,
                                         const Progress& progress,
                                         std::vector<std::string>& skipped,
                                         const TableName* holding = nullptr);

// The highest Header::order of any file, complete or not.
absl::StatusOr<std::optional<int64_t>> HighestOrder(const std::string& folder);

}  // namespace stowtable::snapshot

#endif  // STOWTABLE_SNAPSHOT_FOLDER_H_
