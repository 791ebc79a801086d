// The one write path. A write to one table is a commit of one table.

#ifndef STOWTABLE_WRITE_COMMITTER_H_
#define STOWTABLE_WRITE_COMMITTER_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "write/draft.h"
#include "write/gate.h"

namespace stowtable::internal {

// Waits for room in the journal for `rows` rows of `bytes` in all, and for
// expiry to keep up in the tables that may grow. Call it before committing and
// holding no lock, so that one who waits holds nobody up.
absl::Status Admit(Context& context, std::span<CachedTable* const> growing,
                   size_t bytes, size_t rows, const WriteOptions& options);

// With the writer mutexes of `tables` held, lets `edit` fill a draft of each;
// then writes them to RocksDB as one, and applies them as one. `tables` are
// distinct and in order of address.
using Drafts = std::span<Draft* const>;
absl::Status CommitTables(Context& context,
                          std::span<CachedTable* const> tables,
                          absl::FunctionRef<absl::Status(Drafts)> edit);
// The same for a caller that has taken the mutexes.
absl::Status CommitLocked(Context& context,
                          std::span<CachedTable* const> tables,
                          absl::FunctionRef<absl::Status(Drafts)> edit);

inline absl::Status CommitTable(Context& context, CachedTable& table,
                                absl::FunctionRef<absl::Status(Draft&)> edit) {
  CachedTable* const only = &table;
  return CommitTables(context, {&only, 1},
                      [&edit](Drafts drafts) { return edit(*drafts[0]); });
}

}  // namespace stowtable::internal

#endif  // STOWTABLE_WRITE_COMMITTER_H_
