// Stores that release 1 wrote, on their way to format 2.

#pragma once

#include <string>

#include "recovery/disk_model.h"

namespace stowtable::test {

// The killed store of tests/compatibility, in "store".
const Image& Format1Image();

// Opens the store in `root` and makes it one of format 2. No row changes.
absl::Status Migrate(const std::string& root);

// The store in `root` has all the rows that it had, and says format 2 if it has
// any page. It can then be migrated to the end, after which nothing is left of
// format 1.
absl::Status CheckMigrating(const std::string& root);

}  // namespace stowtable::test
