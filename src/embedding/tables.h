// src/embedding trains embeddings, through the public API alone.
//
// Invariants:
// 1. A lookup writes nothing: a key's first row is made by its first step.
// 2. A step reads and writes its rows, their state and its count within one
//    Commit::Update, and no number that it writes is a NaN or an infinity.
// 3. State counts only while its row exists.
//
// This file has what embeddings and optimizers share in opening their tables.

#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/status.h"
#include "stowtable/store.h"

namespace stowtable::embedding {

// Both of an optimizer's tables have its name in this attribute.
inline constexpr char kOptimizerAttribute[] = "embedding.optimizer";

inline TableName StateName(const TableOptions& rows) {
  return {rows.container, rows.shared_name + ".optimizer"};
}
inline TableName StepsName(const TableOptions& rows) {
  return {rows.container, rows.shared_name + ".steps"};
}

// Opening takes several calls on a store, and two must not interleave.
std::unique_lock<std::mutex> LockOpening();

// The table's definition, if there is such a table.
StatusOr<std::optional<TableOptions>> DefinitionOf(const Store& store,
                                                   const TableName& name);

// Drops a table that an optimizer has made. A user's own of that name stays.
Status DropLeftover(const Store& store, const TableName& name);

// INVALID_ARGUMENT unless both are the same shard of the same number.
Status CheckSameShard(const TableOptions& stored, const TableOptions& wanted);

}  // namespace stowtable::embedding
