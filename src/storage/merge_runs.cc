#include "storage/merge_runs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/checks.h"
#include "base/hash.h"
#include "rows/merge.h"
#include "storage/runs/segment_writer.h"
#include "storage/upkeep.h"

namespace stowtable {
namespace {

uint64_t TotalBytes(std::span<const Run> runs) {
  uint64_t bytes = 0;
  for (const Run& run : runs) bytes += run.bytes();
  return bytes;
}

// Whether the entry that holds about byte `offset` of all the runs is a row of
// the table: no newer run has its key, and it is no removal.
StatusOr<bool> IsLiveAt(const SegmentHome& home, std::span<const Run> runs,
                        uint64_t offset) {
  for (size_t newer = 0; newer < runs.size(); ++newer) {
    for (const SegmentPtr& segment : runs[newer].segments) {
      if (offset >= segment->info().bytes) {
        offset -= segment->info().bytes;
        continue;
      }
      if (segment->is_format1()) return true;
      ASSIGN_OR_RETURN(const std::string key, segment->KeyAt(offset));
      ASSIGN_OR_RETURN(const auto holder, NewestRunWith(home, runs, key));
      return holder == newer;
    }
  }
  return true;
}

// The share of the runs' bytes that a merge of them all would keep. Counting
// tells that only if rows are of one width. Otherwise a few wide rows may have
// died among many narrow ones, and it takes samples.
StatusOr<double> LiveShare(const StoredTable& table, const Seal& seal) {
  const Runs& runs = *seal.runs;
  uint64_t entries = 0;
  for (const Run& run : runs) entries += run.entries();
  const auto rows = static_cast<uint64_t>(seal.state.rows);
  if (entries <= rows) return 1;
  if (table.layout.key_width != kVariableWidth &&
      table.layout.value_width != kVariableWidth) {
    return static_cast<double>(rows) / static_cast<double>(entries);
  }
  constexpr uint64_t kSamples = 256;
  const uint64_t stride = TotalBytes(runs) / kSamples + 1;
  double live = 0;
  for (uint64_t i = 0; i < kSamples; ++i) {
    // Unevenly, so that no pattern in the keys can hide from them.
    const uint64_t offset = i * stride + Hash(BytesOf(i)) % stride;
    ASSIGN_OR_RETURN(const bool is_live, IsLiveAt(*table.folded->home(), runs,
                                                  offset % TotalBytes(runs)));
    live += is_live ? 1 : 0;
  }
  return live / kSamples;
}

// The runs after a step that wrote `segment`, if any, and stopped before the
// key `next`, or at the end.
Runs AfterStep(Runs runs, const MergePlan& plan, const SegmentPtr& segment,
               std::optional<std::string_view> next) {
  const auto inputs = static_cast<ptrdiff_t>(plan.inputs);
  auto output = runs.end() - static_cast<ptrdiff_t>(plan.older) - inputs;
  output = plan.is_begun ? output - 1 : runs.insert(output, Run());
  if (segment != nullptr) output->segments.push_back(segment);
  const auto end = output + 1 + inputs;
  auto kept = output + 1;
  if (next) {
    for (Run& input : std::span(kept, end)) input.DropBefore(*next);
    kept = std::remove_if(kept, end,
                          [](const Run& run) { return run.segments.empty(); });
  }
  output->inputs = static_cast<uint32_t>(kept - output - 1);
  runs.erase(!next && output->segments.empty() ? output : kept, end);
  return runs;
}

}  // namespace

StatusOr<std::optional<MergePlan>> PlanMerge(const StoredTable& table,
                                             const MergePolicy& policy,
                                             bool ends_format1) {
  ASSIGN_OR_RETURN(const Seal seal, SealOf(table));
  const Runs& runs = *seal.runs;
  // Newer runs are merged among themselves first, so that they do not pile up
  // while a long merge goes on beneath them.
  std::vector<uint64_t> newer;
  while (newer.size() < runs.size() && runs[newer.size()].inputs == 0)
    newer.push_back(runs[newer.size()].bytes());
  const size_t by_size = LayersToMerge(newer, policy.ratio);
  if (newer.size() < runs.size() && by_size == 0) {
    const size_t inputs = runs[newer.size()].inputs;
    return MergePlan{runs.size() - newer.size() - 1 - inputs, inputs, true};
  }
  if (newer.size() == runs.size() && !runs.empty()) {
    const MergePlan all{.inputs = runs.size()};
    if (ends_format1 && runs.back().is_format1()) return all;
    ASSIGN_OR_RETURN(const double live,
                     runs.size() > 1 ? LiveShare(table, seal) : 1);
    if (1 - live > policy.dead_per_live * live) return all;
  }
  if (by_size == 0) return std::nullopt;
  return MergePlan{runs.size() - by_size, by_size};
}

Status MergeStep(const StoredTable& table, const MergePlan& plan,
                 absl::FunctionRef<Status()> poll) {
  Database& database = table.family->database();
  const RunsPtr runs = table.folded->runs();
  const auto inputs =
      std::span(*runs).last(plan.older + plan.inputs).first(plan.inputs);
  RETURN_IF_ERROR(CheckRoomForMoreFiles(*table.family));
  RETURN_IF_ERROR(database.CheckRoom(
      std::min<uint64_t>(TotalBytes(inputs), run_sizes.segment),
      "for a merge"));

  BatchSourcePtr rows = SourceOf(
      [poll, merged = MergeLayers(table.layout,
                                  ScanEach(inputs))]() -> StatusOr<Batch> {
        RETURN_IF_ERROR(poll());
        return merged->Next();
      });
  // With nothing beneath them, removals have nothing left to hide.
  if (plan.older == 0) rows = WithoutRemovals(std::move(rows));
  ASSIGN_OR_RETURN(Database::OpenGuard open, database.KeepOpen());
  Ingestion files(std::move(open), *table.family);
  BatchReader reader;
  ASSIGN_OR_RETURN(const SegmentPtr segment,
                   WriteSegment(table.folded->home(), reader, *rows, files));
  std::optional<std::string_view> next;
  if (!reader.done()) next = reader.row().key;
  ReachSpot(Spot::kMergeWillIngest);
  return table.folded->Change(files, [&](Seal& seal) {
    seal.runs =
        std::make_shared<Runs>(AfterStep(*seal.runs, plan, segment, next));
  });
}

}  // namespace stowtable
