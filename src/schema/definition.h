// src/schema says what a table is: its dtypes and shapes, its definition, how
// far it has got, and how its keys and values become bytes (codec.h).
//
// Invariants:
// 1. A definition has passed CheckDefinition before anything else uses it.
// 2. Encoded keys sort as their bytes do, so no later layer knows of dtypes.
//
// Nothing here has shared state, so any thread may call it.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "schema/column.h"
#include "stowtable/options.h"

namespace stowtable {

inline constexpr int64_t kNeverWritten = INT64_MIN;

// A point in a table's history. Restores, copied directories and lost unsynced
// tails all reuse numbers, so only all three together name a content.
struct Position {
  uint64_t generation =
      0;                // random, and new when the table is made or replaced
  uint64_t number = 0;  // of its latest journal record
  uint64_t chain = 0;   // a hash of that record and all before it

  bool operator==(const Position&) const = default;
};

// A table after some write. Laid out as fb::State (schemas/table.fbs).
struct TableState {
  Position position = {};
  int64_t rows = 0;
  uint64_t counter = 0;  // the next id that AssignIds or TakeIds would give
  int64_t written_micros = kNeverWritten;

  bool operator==(const TableState&) const = default;
};
static_assert(sizeof(TableState) == 48);

// With the default container spelled out.
TableName Canonical(TableName name);

// The options as they are stored, or INVALID_ARGUMENT naming the fault.
StatusOr<TableOptions> CheckDefinition(TableOptions options);

// The product of dimensions that are not negative, or SIZE_MAX past that.
size_t ElementCount(const Shape& shape);
size_t AttributeBytes(const TableOptions& options);

// These take definitions that have been checked.
inline bool HasExpiry(const TableOptions& options) {
  return options.time_to_live != absl::InfiniteDuration();
}
Layout LayoutOf(const TableOptions& options);
// Whether the dtypes and shapes of keys and of values are the same.
bool SameType(const TableOptions& a, const TableOptions& b);
TableInfo InfoOf(const TableOptions& options, const TableState& state);

// Text for users, in turn: `table "users" in container "ranking"`, `[2, 3]`,
// `float32[16]` and `int64 -> float32[16]`.
std::string Describe(const TableName& name);
std::string ShapeText(std::span<const int64_t> shape);
std::string DescribeType(DType dtype, const Shape& shape);
std::string DescribeType(const TableOptions& options);
// Such as `1 of 4`, from the attributes of shard.h.
std::string ShardLabel(const TableOptions& table);

// The refusals that opening, loading and dropping a table have in common.
Status TableExists(const TableName& name);
Status NoSuchTable(const TableName& name);
// Whether `wanted` may attach to the table that is `stored`.
Status CheckSameTable(const TableOptions& stored, const TableOptions& wanted);

// A FlatBuffers Definition (schemas/table.fbs). Decoding trusts nothing, takes
// any alignment, and gives DATA_LOSS for what CheckDefinition would refuse.
std::string EncodeDefinition(const TableOptions& options);
StatusOr<TableOptions> DecodeDefinition(std::string_view bytes);

}  // namespace stowtable
