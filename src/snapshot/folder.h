// Finding chains among the files of a folder, which others may be adding to,
// copying into or trimming all the while. All of these are thread-safe.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/fork.h"
#include "base/status.h"
#include "snapshot/chain.h"

namespace stowtable::snapshot {

// The chain that ends in the file at `path`. A parent is the file with the
// recorded name, or failing that any other in the folder with the right id.
// NOT_FOUND if it is missing, and DATA_LOSS if another snapshot has its name.
StatusOr<Chain> OpenChain(const std::string& path);

// The newest chain that is complete. Failing that, the newest file's error.
StatusOr<Chain> OpenNewest(const std::string& folder);

// The newest complete chain, if that is newer than `current`, with which it
// shares the files they have in common. It is also the same instant in fewer
// files, once a feed has merged those of `current`.
StatusOr<std::optional<Chain>> OpenNewer(const std::string& folder,
                                         const Chain& current);

// Goes through the chains that pass Verify, newest first, until `take` returns
// false. Those that are not `wanted` are passed over unread. Adds to `skipped`
// one message for each file that is at fault.
using ChainFilter = absl::FunctionRef<StatusOr<bool>(const Chain&)>;
Status ForEachVerified(const std::string& folder, const Progress& progress,
                       std::vector<std::string>& skipped, ChainFilter wanted,
                       absl::FunctionRef<bool(Chain)> take);

// The first of those, or NOT_FOUND.
StatusOr<Chain> OpenNewestVerified(
    const std::string& folder, const Progress& progress,
    std::vector<std::string>& skipped,
    ChainFilter wanted = [](const Chain&) { return true; });

// What the older files of its folder show that a chain has left out.
struct Omissions {
  // Held by the newest snapshot of the whole store or by a later one, and not
  // by the chain. If the chain does not say whether it is whole, these may have
  // been dropped instead.
  std::set<TableName> tables;
  // The path of that snapshot, if there is one.
  std::string newest_whole;
};
StatusOr<Omissions> OmissionsOf(const Chain& chain);

// Keeps other feeds and backups out of a folder; readers never ask. UNAVAILABLE
// if one is there. Null on a network file system that has no such locks.
StatusOr<std::unique_ptr<DirectoryLock>> LockFolder(const std::string& folder);

// The highest Header::order of any file, complete or not.
StatusOr<std::optional<int64_t>> HighestOrder(const std::string& folder);

}  // namespace stowtable::snapshot
