#include "api/live_handle.h"

#include <utility>

namespace stowtable::internal {

absl::StatusOr<AnyTable> LiveHandle::Make(std::shared_ptr<Engine> engine,
                                          OpenTablePtr table) {
  ASSIGN_OR_RETURN(const auto version, table->cached.Current());
  if (table->warmer.Want()) engine->WakeCacher();
  // In a child, even a private table's destructor must not take locks.
  return Access::Make<AnyTable>(OwnedByThisProcess(new LiveHandle(
      std::move(engine), std::move(table), version.stored->options)));
}

absl::StatusOr<const LiveHandle*> LiveHandle::Of(const AnyTable& table) {
  const auto* live = dynamic_cast<const LiveHandle*>(&Access::HandleOf(table));
  if (live == nullptr) {
    return Error(Code::kFailedPrecondition,
                 "{} belongs to a view, which is read-only",
                 Describe(table.options().name()));
  }
  RETURN_IF_ERROR(live->engine_->gate().InOwnProcess());
  return live;
}

// A private table has only one of these, since nobody can open it again.
LiveHandle::~LiveHandle() {
  if (table_->is_private())
    engine_->tables().End(*table_, absl::Status(Code::kNotFound, ""));
}

absl::StatusOr<CachedTable::Version> LiveHandle::Current() const {
  RETURN_IF_ERROR(engine_->gate().InOwnProcess());
  return table_->cached.Current();
}

absl::StatusOr<TableSourcePtr> LiveHandle::Source() const {
  RETURN_IF_ERROR(engine_->gate().InOwnProcess());
  return table_->cached.Source();
}

absl::Status LiveHandle::Find(const Column& keys,
                              const Answers& answers) const {
  RETURN_IF_ERROR(engine_->gate().InOwnProcess());
  return table_->cached.Find(keys, answers, CachedTable::Asker::kReader);
}

absl::StatusOr<int64_t> LiveHandle::Size() const {
  ASSIGN_OR_RETURN(const auto version, Current());
  return version.state.rows;
}

absl::StatusOr<TableInfo> LiveHandle::Info() const {
  ASSIGN_OR_RETURN(const auto version, Current());
  return InfoOf(version.stored->options, version.state);
}

absl::StatusOr<TableStats> LiveHandle::Stats() const {
  RETURN_IF_ERROR(engine_->gate().InOwnProcess());
  return engine_->Stats(*table_);
}

absl::Status LiveHandle::WaitUntilWarm(absl::Duration timeout) const {
  RETURN_IF_ERROR(engine_->gate().InOwnProcess());
  return table_->warmer.Wait(timeout);
}

}  // namespace stowtable::internal
