#include "storage/fold.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/checks.h"
#include "storage/changes.h"
#include "storage/journal.h"
#include "storage/runs/segment_writer.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

// Ingesting reads files back, which cannot be interrupted, and which views wait
// for if a seal comes with them.
constexpr size_t kSegmentsPerIngestion = 4;

// About what the layers' rows take in a table file.
uint64_t FileBytesOf(const JournalLayers& layers) {
  uint64_t bytes = 0;
  for (const JournalLayerPtr& layer : layers) {
    const SortedRows& rows = layer->rows;
    bytes += (rows.bytes() / (rows.rows_added() + 1) + 1) * rows.size();
  }
  return bytes;
}

// Leaves its last files in `files`, to be ingested with the seal.
StatusOr<Run> WriteRun(const SegmentHomePtr& home, BatchSource& rows,
                       Ingestion& files) {
  Run run;
  BatchReader reader;
  do {
    ASSIGN_OR_RETURN(SegmentPtr segment,
                     WriteSegment(home, reader, rows, files));
    if (segment != nullptr) run.segments.push_back(std::move(segment));
    if (!reader.done() && run.segments.size() % kSegmentsPerIngestion == 0) {
      RETURN_IF_ERROR(files.Ingest());
      // Lets a Close that is waiting for us go on.
      RETURN_IF_ERROR(home->database().KeepOpen().status());
    }
  } while (!reader.done());
  return run;
}

void AddNewest(const Run& run, Seal& seal) {
  if (run.segments.empty()) return;
  auto runs = std::make_shared<Runs>(1, run);
  runs->insert(runs->end(), seal.runs->begin(), seal.runs->end());
  seal.runs = std::move(runs);
}

}  // namespace

Status Fold(const StoredTable& table, const TableState& state) {
  Database& database = table.family->database();
  ASSIGN_OR_RETURN(Seal old, SealOf(table));
  // Let go of, so that a merge can free them meanwhile.
  const bool is_first = std::exchange(old.runs, nullptr)->empty();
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
  BatchSourcePtr rows = ChangesIn(layers, table.layout);
  if (is_first) rows = WithoutRemovals(std::move(rows));
  ASSIGN_OR_RETURN(const Run run, WriteRun(table.folded->home(), *rows, files));
  ASSIGN_OR_RETURN(const auto change_lists,
                   WriteChangeLists(old, layers, state, table.layout, files));
  // Ingestion is durable at once. Were the WAL not, a power cut could leave
  // this table's half of a commit and take the other's.
  RETURN_IF_ERROR(database.Sync());
  ReachSpot(Spot::kFoldWillIngest);
  RETURN_IF_ERROR(table.folded->Change(files, [&](Seal& seal) {
    seal.state = state;
    seal.change_lists = change_lists;
    AddNewest(run, seal);
  }));
  return TrimJournal(*table.family, state.position.number);
}

StatusOr<StoredTable> BuildTable(Database& database,
                                 const TableOptions& options, BatchSource& rows,
                                 TableState state, Meter& meter) {
  ASSIGN_OR_RETURN(std::shared_ptr<Family> family, database.NewFamily());
  state.position = {.generation = family->generation()};
  const Layout layout = LayoutOf(options);
  auto folded = std::make_shared<FoldedRows>(family, layout);
  const BatchSourcePtr metered = SourceOf([&]() -> StatusOr<Batch> {
    ASSIGN_OR_RETURN(const Batch batch, rows.Next());
    if (batch.size() > 0) RETURN_IF_ERROR(meter.Advance(std::ssize(batch)));
    return batch;
  });
  ASSIGN_OR_RETURN(Database::OpenGuard open, database.KeepOpen());
  Ingestion files(std::move(open), *family);
  ASSIGN_OR_RETURN(const Run run, WriteRun(folded->home(), *metered, files));
  state.rows = static_cast<int64_t>(run.entries());
  if (state.rows > 0)
    RETURN_IF_ERROR(
        folded->Change(files, [&](Seal& seal) { AddNewest(run, seal); }));
  CheckInterrupt();
  return StoredTable{options, layout, state, family, folded};
}

StatusOr<StoredTable> CopyTable(Database& database, const TableSource& source,
                                Meter& meter) {
  ASSIGN_OR_RETURN(const BatchSourcePtr rows, source.Scan());
  return BuildTable(database, source.options(), *rows, source.state(), meter);
}

}  // namespace stowtable
