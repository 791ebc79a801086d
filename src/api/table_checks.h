// The refusals that opening, loading and dropping a table have in common.

#ifndef STOWTABLE_API_TABLE_CHECKS_H_
#define STOWTABLE_API_TABLE_CHECKS_H_

#include "base/status.h"
#include "schema/definition.h"

namespace stowtable::internal {

inline absl::Status TableExists(const TableName& name) {
  return Error(Code::kAlreadyExists, "{} already exists", Describe(name));
}

inline absl::Status NoSuchTable(const TableName& name) {
  return Error(Code::kNotFound, "there is no {}", Describe(name));
}

// Whether `wanted` may attach to the table that is `stored`.
inline absl::Status CheckSameTable(const TableOptions& stored,
                                   const TableOptions& wanted) {
  if (!SameType(stored, wanted)) {
    return Invalid("{} is {}, not {}", Describe(stored.name()),
                   DescribeType(stored), DescribeType(wanted));
  }
  if (wanted.time_to_live != absl::InfiniteDuration() &&
      wanted.time_to_live != stored.time_to_live) {
    return Invalid("{} has a time_to_live of {}, not {}",
                   Describe(stored.name()),
                   absl::FormatDuration(stored.time_to_live),
                   absl::FormatDuration(wanted.time_to_live));
  }
  return absl::OkStatus();
}

}  // namespace stowtable::internal

#endif  // STOWTABLE_API_TABLE_CHECKS_H_
