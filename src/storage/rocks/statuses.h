// Between RocksDB's statuses and ours.

#pragma once

#include <rocksdb/status.h>

#include "absl/status/status.h"

namespace stowtable {

absl::Status FromRocks(const rocksdb::Status& status);
rocksdb::Status ToRocks(const absl::Status& status);

}  // namespace stowtable
