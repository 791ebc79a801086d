// Table names: showing them, and helping with mistyped ones.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stowtable/store.h"

namespace stowtable::cli {

// With the default spelled out.
std::string ContainerOf(const TableName& name);
// users, or users (container ranking).
std::string NameText(const TableName& name);

// Whether `typed` may be a slip for `name`: a few edits away, or part of it.
bool IsNear(std::string_view typed, std::string_view name);

// The one of `tables` with this name. NOT_FOUND lists near names. `path` is
// where the tables are, for that message.
absl::StatusOr<TableInfo> PickTable(const std::vector<TableInfo>& tables,
                                    const TableName& name,
                                    const std::string& path);

// GetTable, with the error of PickTable.
absl::StatusOr<AnyTable> GetTable(const View& view, const TableName& name,
                                  const std::string& path);
absl::StatusOr<AnyTable> GetTable(const Store& store, const TableName& name,
                                  const std::string& path);

}  // namespace stowtable::cli
