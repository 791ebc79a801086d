// A table's current seal, in memory. Whoever holds its runs can read the folded
// rows as they were, for as long as it likes. Thread-safe.

#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "base/threads/mutex.h"
#include "storage/rocks/ingestion.h"
#include "storage/seal.h"

namespace stowtable {

class FoldedRows {
 public:
  // For a new family, which has none.
  FoldedRows(std::shared_ptr<Family> family, const Layout& layout)
      : home_(std::make_shared<SegmentHome>(std::move(family), layout)) {}
  // For any other, before other calls.
  Status Load(const TableState& initial);

  const SegmentHomePtr& home() const { return home_; }
  Seal seal() const;
  RunsPtr runs() const;

  // Ingests `files` together with the seal that `edit` makes of the current
  // one. Keys that they hold must be below the seal's, or in files already cut.
  Status Change(Ingestion& files, absl::FunctionRef<void(Seal&)> edit);

 private:
  const SegmentHomePtr home_;
  mutable Mutex mutex_;
  Seal seal_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace stowtable
