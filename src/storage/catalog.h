// src/storage is the only code that sees RocksDB. The catalog says which tables
// exist, and each has one column family, laid out as keys.h shows.
//
// Invariants:
// 1. A table is its folded rows, with the journal after its seal on top.
// 2. The folded rows are the runs that the seal names. Both come by ingestion,
//    and the seal never first.
// 3. The journal is trimmed only up to the seal, and has no gap after it.
//
// Any thread may read, at the RocksSnapshot that it gives. The caller sees to
// it that a table has one writer, one fold and one merge at a time.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/status.h"
#include "base/threads/mutex.h"
#include "schema/definition.h"
#include "storage/folded_rows.h"
#include "storage/rocks/database.h"

namespace stowtable {

struct JournalLayer;
class JournalSketch;

// The part of a table's journal that has been read and sorted already, kept for
// the next view or fold.
struct KeptLayers {
  Mutex mutex;
  std::vector<std::shared_ptr<const JournalLayer>> layers
      ABSL_GUARDED_BY(mutex);
  // Layers that start before this record number are of no more use.
  uint64_t folded ABSL_GUARDED_BY(mutex) = 0;
  // Only in a database that never changes, and set before it is shared.
  std::shared_ptr<const JournalSketch> sketch;
};

// One generation of a table, and where it lies. Only `*folded` and `*kept`
// ever change. Renaming or altering a table makes a copy that shares them.
struct StoredTable {
  TableOptions options;
  Layout layout;
  // The table as it was made or loaded, before its first journal record.
  TableState initial;
  // Null if damage has taken it.
  std::shared_ptr<Family> family;
  // Null if damage has taken it or its family, which `damage` then describes.
  std::shared_ptr<FoldedRows> folded = {};
  Status damage = {};
  std::shared_ptr<KeptLayers> kept = std::make_shared<KeptLayers>();
  // Tells the definitions of one generation apart. Release 1 knows only 0.
  uint64_t revision = 0;
};
using StoredTablePtr = std::shared_ptr<const StoredTable>;

// The current seal, with its state made whole. DATA_LOSS if there is none.
StatusOr<Seal> SealOf(const StoredTable& table);

// Puts the table's name before an error's message. Without an error it builds
// no text, so it costs a lookup nothing.
inline Status At(const StoredTable& table, const Status& status) {
  return status.ok() ? status : At(Describe(table.options.name()), status);
}

// Which tables exist. Creating or dropping a column family cannot be part of a
// write, so a family counts only while a row here names it. One thread at a
// time.
class Catalog {
 public:
  // For a new database; its first Change stores it.
  Catalog(std::shared_ptr<Database> database, uint64_t store_id)
      : database_(std::move(database)), header_{store_id} {}
  // Reads the catalog, claims the families and reads their seals.
  // DATA_LOSS if rows are missing.
  static StatusOr<Catalog> Read(std::shared_ptr<Database> database,
                                std::vector<StoredTablePtr>& tables);

  uint64_t store_id() const { return header_.store_id; }
  // Goes up with each change, so the STORE file can show that one was lost.
  uint64_t version() const { return header_.version; }

  // Makes the change in one synced write. Private tables are not recorded. One
  // generation may be both removed and added.
  Status Change(const std::vector<StoredTablePtr>& added,
                const std::vector<StoredTablePtr>& removed);

 private:
  struct Header {
    uint64_t store_id = 0;
    uint64_t version = 0;
    // The sum of the hashes of the rows' keys, and of their revisions. It shows
    // a change that the WAL has lost.
    uint64_t digest = 0;
  };

  std::shared_ptr<Database> database_;
  Header header_;
};

}  // namespace stowtable
