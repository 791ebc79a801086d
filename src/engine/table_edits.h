// Store's RenameTable, CopyTable and AlterTable. Each ends in one write to the
// catalog, which is what makes it atomic. Names are canonical. Thread-safe.

#pragma once

#include "engine/engine.h"

namespace stowtable::internal {

Status RenameTable(Engine& engine, const TableName& from, const TableName& to,
                   const MoveOptions& options);
Status DuplicateTable(Engine& engine, const TableName& from,
                      const TableName& to, const MoveOptions& options);
Status AlterTable(Engine& engine, const TableName& name,
                  const TableChanges& changes, const Progress& progress);

// The rows of `source` as a new generation, with a definition that differs in
// whether it has expiry. Rows that had no age are written now.
StatusOr<StoredTable> Restamp(Engine& engine, const TableSource& source,
                              const TableOptions& options, Meter& meter);

}  // namespace stowtable::internal
