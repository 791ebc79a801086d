#include "view/table_handle.h"

#include "base/status.h"

namespace stowtable::internal {

absl::Status TableHandle::Find(const Column& keys,
                               const Answers& answers) const {
  ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
  return source->Find(keys, answers);
}

absl::StatusOr<int64_t> TableHandle::Size() const {
  ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
  return source->state().rows;
}

absl::StatusOr<TableInfo> TableHandle::Info() const {
  ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
  return InfoOf(source->options(), source->state());
}

absl::StatusOr<TableStats> TableHandle::Stats() const {
  ASSIGN_OR_RETURN(const TableSourcePtr source, Source());
  return TableStats{.name = options().name(),
                    .rows = source->state().rows,
                    .disk_bytes = source->DiskBytes(),
                    .warm = true};
}

}  // namespace stowtable::internal
