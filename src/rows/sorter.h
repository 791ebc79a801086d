#ifndef STOWTABLE_ROWS_SORTER_H_
#define STOWTABLE_ROWS_SORTER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "rows/sorted_rows.h"
#include "rows/source.h"

namespace stowtable {

// Sorts any number of upserts by key in bounded memory, by merging sorted runs
// from a scratch file. Rows with equal keys stay in the order given. One thread
// at a time.
class Sorter {
 public:
  // Shown the rows in memory, sorted, before they spill and each time that they
  // have grown eightfold. Its error fails the Add.
  using Inspector = std::function<absl::Status(const SortedRows&)>;

  Sorter(const Layout& layout, size_t memory_bytes, std::string scratch_folder,
         Inspector inspect = nullptr);

  absl::Status Add(const Row& row);
  // Call once. The result may outlive the sorter.
  absl::StatusOr<RowSourcePtr> Finish();
  // Whether the rows outgrew the memory.
  bool spilled() const { return file_ != nullptr; }

 private:
  struct Run {
    uint64_t begin;
    uint64_t end;
    int merges;  // how often its rows have been merged
  };

  absl::Status HoldPending();
  RowSourcePtr TakeHeld();
  absl::Status WriteRun(RowSource& rows, int merges);
  std::vector<RowSourcePtr> TakeRuns(size_t count);

  const Layout layout_;
  const size_t memory_bytes_;
  const std::string scratch_folder_;
  const Inspector inspect_;
  size_t inspect_at_bytes_ = 0;
  BatchBuffer pending_;
  std::shared_ptr<SortedRows> held_;
  std::shared_ptr<File> file_;
  uint64_t file_bytes_ = 0;
  std::vector<Run> runs_;
};

}  // namespace stowtable

#endif  // STOWTABLE_ROWS_SORTER_H_
