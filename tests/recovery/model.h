// What a store should hold, as plain maps, and the way between them and tables.

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stowtable/store.h"

namespace stowtable::test {

// Keys lie below this, so that writes collide and Find can ask for them all.
inline constexpr int64_t kKeySpace = 64;
inline constexpr absl::Duration kTimeToLive = absl::Hours(1);

// One number stands for each key and value, whatever the table's type.
using Rows = std::map<int64_t, int64_t>;
using Tables = std::map<std::string, Rows>;

struct Model {
  Tables tables = {};
  int64_t next_id = 0;      // of the table "ids"
  int64_t alterations = 0;  // of the table "words"

  bool operator==(const Model&) const = default;
};

// The name decides the type:
//   weights  int64 to 64 int64s, so that large batches go to blob files
//   words    string to string
//   ids      string to int64
//   recent   int64 to int64, with kTimeToLive
//   others   int64 to int64
TableOptions OptionsOf(const std::string& table);
Array KeysOf(const std::string& table, const Rows& rows);
// Adding two numeric values gives the value of the sum.
Array ValuesOf(const std::string& table, const Rows& rows);

// The nth change to "words", from 1. Its attribute counts them. They turn its
// expiry on, change that, and turn it off, and no row lives to expire.
TableChanges Alteration(int64_t nth);

// These read by Export, Size and Find. INTERNAL if the three disagree or a
// value is not one that ValuesOf makes.
absl::StatusOr<Rows> ReadRows(const AnyTable& table);
absl::StatusOr<Tables> ReadTables(const Store& store);
absl::Status CheckFinds(const AnyTable& table, const Rows& rows);
// Verifies the view as well.
absl::StatusOr<Tables> ReadTables(const absl::StatusOr<View>& view);
absl::StatusOr<Model> ReadModel(const Store& store);

// INTERNAL, with the differences, unless `found` is one of `allowed`.
absl::Status CheckAmong(const Model& found, std::span<const Model> allowed);
absl::Status CheckSame(const absl::StatusOr<Tables>& found,
                       const Tables& expected);

}  // namespace stowtable::test
