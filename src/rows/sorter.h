// Sorts any number of upserts by key in bounded memory.

#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "rows/sorted_rows.h"

namespace stowtable {

// Whenever its memory is full, it writes the rows to a scratch file as a sorted
// run. The runs are merged at the end.
class Sorter {
 public:
  struct Options {
    Layout layout = {};
    size_t memory_bytes = 0;
    std::string scratch_folder = {};
    Keep keep = Keep::kLast;
    // If set, the rows in memory are also sorted each time that they have grown
    // eightfold, so that it hears of a repeat early. It may hear of one twice.
    OnRepeat on_repeat = nullptr;
  };

  explicit Sorter(Options options);

  Status Add(const Row& row);
  // One row for each key. Call it once. The result may outlive the sorter.
  BatchSourcePtr Finish();

  // Whether the rows outgrew the memory.
  bool spilled() const { return file_ != nullptr; }

 private:
  struct Held {
    SortedRows rows;
    std::deque<BatchBuffer> memory = {};
  };
  struct Run {
    BatchSourcePtr rows;
    int merges;  // how often its rows have been merged
  };

  void HoldPending();
  BatchSourcePtr TakeHeld();
  Status Spill(BatchSourcePtr rows, int merges);
  BatchSourcePtr MergeLastRuns(size_t count);

  const Options options_;
  BatchBuffer pending_;
  std::shared_ptr<Held> held_;
  size_t sort_at_bytes_ = 0;
  std::shared_ptr<const File> file_;
  std::vector<Run> runs_;  // oldest first
};

}  // namespace stowtable
