#include "storage/folded_rows.h"

#include <utility>

#include "storage/keys.h"

namespace stowtable {

Status FoldedRows::Load(const TableState& initial) {
  ASSIGN_OR_RETURN(Seal seal, ReadSeal(home_, initial));
  const MutexLock lock(mutex_);
  std::swap(seal_, seal);
  return OkStatus();
}

Seal FoldedRows::seal() const {
  const MutexLock lock(mutex_);
  return seal_;
}

RunsPtr FoldedRows::runs() const {
  const MutexLock lock(mutex_);
  return seal_.runs;
}

Status FoldedRows::Change(Ingestion& files,
                          absl::FunctionRef<void(Seal&)> edit) {
  Seal next;  // ends up as the old one, whose segments go after the locks
  const MutexLock sealing(home_->database().sealing_mutex());
  next = seal();
  edit(next);
  RETURN_IF_ERROR(files.Put(kSealKey, EncodeSeal(next)));
  RETURN_IF_ERROR(files.Ingest());
  const MutexLock lock(mutex_);
  std::swap(seal_, next);
  return OkStatus();
}

}  // namespace stowtable
