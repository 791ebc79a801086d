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

// This bounds the time of a step whose rows are mostly dead.
constexpr uint64_t kSegmentsReadPerStep = 4;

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

uint64_t ShareOf(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

// Rows of format 1 are freed only by the last step, so all the output must fit.
Status CheckRoomToEndFormat1(const StoredTable& table, const Seal& seal,
                             uint64_t headroom) {
  ASSIGN_OR_RETURN(const double live, LiveShare(table, seal));
  const uint64_t output = ShareOf(TotalBytes(*seal.runs), live);
  return table.family->database().CheckRoom(
      output + std::min(headroom, output),
      "to rewrite a table in store format 2");
}

Status CheckRoomForStep(const StoredTable& table, const Seal& seal,
                        const MergePlan& plan, std::span<const Run> inputs,
                        uint64_t headroom) {
  RETURN_IF_ERROR(CheckRoomForMoreFiles(*table.family));
  const bool takes_all =
      plan.inputs + (plan.is_begun ? 1 : 0) == seal.runs->size();
  ASSIGN_OR_RETURN(const double live, takes_all ? LiveShare(table, seal) : 1);
  const uint64_t output = ShareOf(TotalBytes(inputs), live);
  uint64_t needed = std::min<uint64_t>(
      {output, run_sizes.segment,
       ShareOf(kSegmentsReadPerStep * run_sizes.segment, live)});
  size_t sealed = 0;
  for (const Run& run : *seal.runs) sealed += run.segments.size();
  if (inputs.back().is_format1() ||
      table.folded->home()->IdsInUse().size() > sealed)
    needed += std::min(headroom, output);
  return table.family->database().CheckRoom(needed, "for a merge");
}

// The inputs as one, ending early once enough has been read for a step.
class StepInput final : public BatchSource {
 public:
  StepInput(const Layout& layout, std::span<const Run> inputs,
            absl::FunctionRef<Status()> poll) {
    std::vector<BatchSourcePtr> sources = ScanEach(inputs);
    for (BatchSourcePtr& source : sources) {
      source =
          SourceOf([this, poll, rows = std::move(source)]() -> StatusOr<Batch> {
            RETURN_IF_ERROR(poll());
            ASSIGN_OR_RETURN(const Batch batch, rows->Next());
            read_ += batch.bytes();
            return batch;
          });
    }
    merged_ = MergeLayers(layout, std::move(sources));
  }

  StatusOr<Batch> Next() override {
    if (stopped_at_) return Batch();
    const bool is_enough = read_ >= kSegmentsReadPerStep * run_sizes.segment;
    ASSIGN_OR_RETURN(const Batch batch, merged_->Next());
    if (!is_enough || batch.size() == 0) return batch;
    stopped_at_ = FirstKey(batch);
    return Batch();
  }

  // The first key that it has kept back, if any.
  const std::optional<std::string>& stopped_at() const { return stopped_at_; }

 private:
  BatchSourcePtr merged_;
  uint64_t read_ = 0;
  std::optional<std::string> stopped_at_;
};

}  // namespace

StatusOr<std::optional<MergePlan>> PlanMerge(const StoredTable& table,
                                             const MergeRules& rules) {
  ASSIGN_OR_RETURN(const Seal seal, SealOf(table));
  const Runs& runs = *seal.runs;
  if (runs.empty()) return std::nullopt;
  // Newer runs are merged among themselves first, so that they do not pile up
  // while a long merge goes on beneath them.
  std::vector<uint64_t> newer;
  while (newer.size() < runs.size() && runs[newer.size()].inputs == 0)
    newer.push_back(runs[newer.size()].bytes());
  std::optional<MergePlan> otherwise;
  Status room;
  if (newer.size() < runs.size()) {
    const size_t inputs = runs[newer.size()].inputs;
    otherwise = {runs.size() - newer.size() - 1 - inputs, inputs, true};
  } else {
    const bool has_format1 = runs.back().is_format1();
    ASSIGN_OR_RETURN(const double live,
                     runs.size() > 1 ? LiveShare(table, seal) : 1);
    if ((has_format1 && rules.ends_format1) ||
        1 - live > rules.policy.dead_per_live * live ||
        LayersToMerge(newer, rules.policy.ratio) == runs.size()) {
      if (has_format1)
        room = CheckRoomToEndFormat1(table, seal, rules.headroom);
      if (room.ok()) return MergePlan{.inputs = runs.size()};
      newer.pop_back();
    }
  }
  if (const size_t count = LayersToMerge(newer, rules.policy.ratio); count > 0)
    return MergePlan{runs.size() - count, count};
  RETURN_IF_ERROR(room);
  return otherwise;
}

StatusOr<uint64_t> MergeStep(const StoredTable& table, const MergePlan& plan,
                             const MergeRules& rules,
                             absl::FunctionRef<Status()> poll) {
  ASSIGN_OR_RETURN(const Seal before, SealOf(table));
  const auto inputs =
      std::span(*before.runs).last(plan.older + plan.inputs).first(plan.inputs);
  RETURN_IF_ERROR(
      CheckRoomForStep(table, before, plan, inputs, rules.headroom));

  BatchSourcePtr rows = std::make_unique<StepInput>(table.layout, inputs, poll);
  const auto& input = static_cast<const StepInput&>(*rows);
  // With nothing beneath them, removals have nothing left to hide.
  if (plan.older == 0) rows = WithoutRemovals(std::move(rows));
  ASSIGN_OR_RETURN(Database::OpenGuard open,
                   table.family->database().KeepOpen());
  Ingestion files(std::move(open), *table.family);
  BatchReader reader;
  ASSIGN_OR_RETURN(const SegmentPtr segment,
                   WriteSegment(table.folded->home(), reader, *rows, files));
  std::optional<std::string_view> next = input.stopped_at();
  if (!reader.done()) next = reader.row().key;
  ReachSpot(Spot::kMergeWillIngest);
  RETURN_IF_ERROR(table.folded->Change(files, [&](Seal& seal) {
    seal.runs =
        std::make_shared<Runs>(AfterStep(*seal.runs, plan, segment, next));
  }));
  return segment != nullptr ? segment->info().bytes : 0;
}

}  // namespace stowtable
