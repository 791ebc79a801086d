// Any failure ends a group of measures, so the benchmark throws.

#pragma once

#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"

namespace stowtable::bench {

// For abseil's statuses and RocksDB's.
template <typename Status>
void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline void Require(bool condition, const char* complaint) {
  if (!condition) throw std::runtime_error(complaint);
}

}  // namespace stowtable::bench
