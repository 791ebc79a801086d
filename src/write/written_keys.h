#ifndef STOWTABLE_WRITE_WRITTEN_KEYS_H_
#define STOWTABLE_WRITE_WRITTEN_KEYS_H_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/hash.h"

namespace stowtable::internal {

// Which keys of a table may have been written since some moment: a bit for each
// hash. Guarded by the table's writer mutex.
class WrittenKeys {
 public:
  // If a third of `rows` are written, about one key in twelve is a false alarm.
  explicit WrittenKeys(int64_t rows)
      : bits_(4 * std::max<int64_t>(rows, 4096)) {}

  void Add(std::string_view key) { bits_[Hash(key) % bits_.size()] = true; }
  bool MayHold(std::string_view key) const {
    return bits_[Hash(key) % bits_.size()];
  }

 private:
  std::vector<bool> bits_;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_WRITE_WRITTEN_KEYS_H_
