// Reading a store that nobody has open for writing.

#ifndef STOWTABLE_RECOVERY_READ_STORE_H_
#define STOWTABLE_RECOVERY_READ_STORE_H_

#include <string>

#include "absl/status/statusor.h"
#include "rows/source.h"

namespace stowtable::internal {

// Whether `path` is the directory of a store, sound or not.
bool IsStore(const std::string& path);

// Makes the checks of Store::Open and modifies no data. Writers are kept out
// until the last of the tables is gone.
absl::StatusOr<TableSources> ReadStore(const std::string& path);

}  // namespace stowtable::internal

#endif  // STOWTABLE_RECOVERY_READ_STORE_H_
