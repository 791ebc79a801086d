// The examples stop at the first error. A service would handle it instead.

#ifndef STOWTABLE_EXAMPLES_CHECK_H_
#define STOWTABLE_EXAMPLES_CHECK_H_

#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/status/statusor.h"

inline void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cout << std::flush;
  std::cerr << status << "\n";
  std::_Exit(1);
}

template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

#endif  // STOWTABLE_EXAMPLES_CHECK_H_
