// src/api defines the classes of include/stowtable. Each call checks and
// encodes its arguments, and then hands them to the folder that does the work.
//
// Invariants:
// 1. No exception leaves: a call that allocates runs within CatchAsStatus.
// 2. In a child of fork(), a call on an open store fails before it takes a
// lock.
//
// The public headers say which thread may call what.

#ifndef STOWTABLE_API_LIVE_HANDLE_H_
#define STOWTABLE_API_LIVE_HANDLE_H_

#include <memory>

#include "engine/engine.h"
#include "view/table_handle.h"

namespace stowtable::internal {

// A table of an open store, behind an AnyTable.
class LiveHandle final : public TableHandle {
 public:
  static absl::StatusOr<AnyTable> Make(std::shared_ptr<Engine> engine,
                                       OpenTablePtr table);
  // FAILED_PRECONDITION for the table of a view, or after a fork.
  static absl::StatusOr<const LiveHandle*> Of(const AnyTable& table);
  ~LiveHandle() override;

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const OpenTablePtr& table() const { return table_; }
  absl::StatusOr<CachedTable::Version> Current() const;

  absl::StatusOr<TableSourcePtr> Source() const override;
  absl::Status Find(const Column& keys, const Answers& answers) const override;
  absl::StatusOr<int64_t> Size() const override;
  absl::StatusOr<TableInfo> Info() const override;
  absl::StatusOr<TableStats> Stats() const override;
  absl::Status WaitUntilWarm(absl::Duration timeout) const override;

 private:
  LiveHandle(std::shared_ptr<Engine> engine, OpenTablePtr table,
             TableOptions options)
      : TableHandle(std::move(options)),
        engine_(std::move(engine)),
        table_(std::move(table)) {}

  const std::shared_ptr<Engine> engine_;
  const OpenTablePtr table_;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_API_LIVE_HANDLE_H_
