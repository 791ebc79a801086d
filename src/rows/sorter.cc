#include "rows/sorter.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "rows/spill.h"

namespace stowtable {

// A merge holds one batch of each run, so this bounds its memory.
constexpr size_t kRunsPerMerge = 128;

Sorter::Sorter(Options options)
    : options_(std::move(options)),
      pending_(options_.layout),
      held_(std::make_shared<Held>(Held{SortedRows(options_.layout)})) {}

Status Sorter::Add(const Row& row) {
  pending_.Add(row);
  if (!pending_.full() && pending_.bytes() < options_.memory_bytes)
    return OkStatus();
  CheckInterrupt();
  HoldPending();
  const size_t bytes = held_->rows.bytes();
  if (bytes < options_.memory_bytes) {
    if (options_.on_repeat && bytes >= sort_at_bytes_) {
      held_->rows.Sort(options_.keep, options_.on_repeat);
      sort_at_bytes_ = 8 * bytes;
    }
    return OkStatus();
  }
  RETURN_IF_ERROR(Spill(TakeHeld(), 0));
  while (runs_.size() >= kRunsPerMerge &&
         runs_[runs_.size() - kRunsPerMerge].merges == runs_.back().merges) {
    const int merges = runs_.back().merges + 1;
    RETURN_IF_ERROR(Spill(MergeLastRuns(kRunsPerMerge), merges));
  }
  return OkStatus();
}

BatchSourcePtr Sorter::Finish() {
  HoldPending();
  runs_.push_back({TakeHeld(), 0});
  return MergeLastRuns(runs_.size());
}

// A copy, since that takes no more memory than its rows need.
void Sorter::HoldPending() {
  held_->rows.Add(held_->memory.emplace_back(pending_).batch());
  pending_.Clear();
}

BatchSourcePtr Sorter::TakeHeld() {
  held_->rows.Sort(options_.keep, options_.on_repeat);
  const auto held = std::exchange(
      held_, std::make_shared<Held>(Held{SortedRows(options_.layout)}));
  return SortedRows::Read({held, &held->rows});
}

Status Sorter::Spill(BatchSourcePtr rows, int merges) {
  if (file_ == nullptr) {
    ASSIGN_OR_RETURN(File file, File::Scratch(options_.scratch_folder));
    file_ = std::make_shared<File>(std::move(file));
  }
  SpilledRows run(file_, options_.layout);
  Meter unwatched;
  RETURN_IF_ERROR(ForEachBatch(*rows, unwatched, [&run](const Batch& batch) {
    for (size_t i = 0; i < batch.size(); ++i)
      RETURN_IF_ERROR(run.Add(batch[i]));
    return OkStatus();
  }));
  RETURN_IF_ERROR(run.Flush());
  runs_.push_back({run.Read(), merges});
  return OkStatus();
}

BatchSourcePtr Sorter::MergeLastRuns(size_t count) {
  std::vector<BatchSourcePtr> layers;
  for (; count > 0; --count, runs_.pop_back())
    layers.push_back(std::move(runs_.back().rows));
  // The merge keeps the row of the first layer that has a key.
  if (options_.keep == Keep::kFirst) std::ranges::reverse(layers);
  return MergeLayers(options_.layout, std::move(layers), options_.on_repeat);
}

}  // namespace stowtable
