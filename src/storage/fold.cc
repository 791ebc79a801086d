#include "storage/fold.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "storage/changes.h"
#include "storage/ingestion.h"
#include "storage/journal.h"
#include "storage/keys.h"
#include "storage/seal.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

// A writer holds its file's index and filter in memory until the file ends.
constexpr size_t kLoadedFileBytes = size_t{128} << 20;
constexpr size_t kRowOverheadBytes = 32;

// About what the layers' rows take in a table file.
uint64_t FileBytesOf(const JournalLayers& layers) {
  uint64_t bytes = 0;
  for (const JournalLayerPtr& layer : layers) {
    const SortedRows& rows = layer->rows;
    bytes += (rows.bytes() / (rows.rows_added() + 1) + 1) * rows.size();
  }
  return bytes;
}

}  // namespace

Status Fold(const StoredTable& table, const TableState& state) {
  Database& database = table.family->database();
  ASSIGN_OR_RETURN(const Seal old, ReadSeal(table, {}));
  if (old.state.position.number >= state.position.number) {
    // An earlier try failed after it had ingested the rows.
    return TrimJournal(*table.family, state.position.number);
  }
  RETURN_IF_ERROR(CheckRoomForMoreFiles(*table.family));
  // Also if it fails, which may be for want of memory.
  const absl::Cleanup forget = [&] {
    ForgetLayers(table, state.position.number);
  };
  ASSIGN_OR_RETURN(const JournalLayers layers,
                   ReadLayers(table, {}, old.state.position, state.position));
  RETURN_IF_ERROR(database.CheckRoom(FileBytesOf(layers), "for a fold"));
  ASSIGN_OR_RETURN(Database::OpenGuard open, database.KeepOpen());
  Ingestion files(std::move(open), *table.family);
  Seal seal{state, {}};
  ASSIGN_OR_RETURN(seal.change_lists,
                   WriteChangeLists(old, layers, state, table.layout, files));
  RETURN_IF_ERROR(files.Put(kSealKey, EncodeSeal(seal)));
  // One file across both would overlap the journal that lies between them.
  RETURN_IF_ERROR(files.Cut());
  Meter unwatched;
  RETURN_IF_ERROR(ForEachBatch(
      *ChangesIn(layers, table.layout), unwatched,
      [&](const Batch& rows) { return files.Add(rows, table.layout); }));
  RETURN_IF_ERROR(files.Cut());
  // Ingestion is durable at once. Were the WAL not, a power cut could leave
  // this table's half of a commit and take the other's.
  RETURN_IF_ERROR(database.Sync());
  ReachSpot(Spot::kFoldWillIngest);
  RETURN_IF_ERROR(files.Ingest());
  return TrimJournal(*table.family, state.position.number);
}

StatusOr<StoredTable> BuildTable(Database& database,
                                 const TableOptions& options, BatchSource& rows,
                                 TableState state, Meter& meter) {
  ASSIGN_OR_RETURN(std::shared_ptr<Family> family, database.NewFamily());
  state.position = {.generation = family->generation()};
  state.rows = 0;
  const Layout layout = LayoutOf(options);
  ASSIGN_OR_RETURN(Database::OpenGuard open, database.KeepOpen());
  Ingestion files(std::move(open), *family);
  size_t file_bytes = 0;
  RETURN_IF_ERROR(ForEachBatch(rows, meter, [&](const Batch& batch) {
    if (state.rows == 0) {
      RETURN_IF_ERROR(files.Put(kSealKey, EncodeSeal({})));
      RETURN_IF_ERROR(files.Cut());
    }
    if (file_bytes >= kLoadedFileBytes) {
      // One by one, as ingesting reads them back and cannot be interrupted.
      RETURN_IF_ERROR(files.Ingest());
      // Lets a Close that is waiting for us go on.
      RETURN_IF_ERROR(database.KeepOpen().status());
      file_bytes = 0;
    }
    state.rows += std::ssize(batch);
    file_bytes += batch.bytes() + batch.size() * kRowOverheadBytes;
    return files.Add(batch, layout);
  }));
  if (state.rows > 0) RETURN_IF_ERROR(files.Ingest());
  CheckInterrupt();
  return StoredTable{options, layout, state, family};
}

StatusOr<StoredTable> CopyTable(Database& database, const TableSource& source,
                                Meter& meter) {
  ASSIGN_OR_RETURN(const BatchSourcePtr rows, source.Scan());
  return BuildTable(database, source.options(), *rows, source.state(), meter);
}

}  // namespace stowtable
