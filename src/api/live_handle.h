// src/api defines the classes of include/stowtable. Each call checks and
// encodes its arguments, and then hands them to the folder that does the work.
//
// Invariants:
// 1. No exception leaves: a call that allocates runs within CatchAsStatus.
// 2. In a child of fork(), a call on an open store fails before it locks.
//
// The public headers say which thread may call what.

#pragma once

#include <memory>
#include <utility>

#include "dense/widths.h"
#include "engine/engine.h"
#include "view/table_handle.h"

namespace stowtable::internal {

// A table of an open store, behind an AnyTable.
class LiveHandle final : public TableHandle {
 public:
  static StatusOr<AnyTable> Make(std::shared_ptr<Engine> engine,
                                 OpenTablePtr table) {
    ASSIGN_OR_RETURN(const auto version, table->cached.Current());
    if (table->warmer.Want()) engine->WakeCacher();
    // In a child, even a private table's destructor must not take locks.
    return Access::Make<AnyTable>(OwnedByThisProcess(new LiveHandle(
        std::move(engine), std::move(table), version.stored->options)));
  }
  // FAILED_PRECONDITION for the table of a view, or after a fork.
  static StatusOr<const LiveHandle*> Of(const AnyTable& table) {
    const auto* live =
        dynamic_cast<const LiveHandle*>(&Access::HandleOf(table));
    if (live == nullptr) {
      return Error(Code::kFailedPrecondition,
                   "{} belongs to a view, which is read-only",
                   Describe(table.options().name()));
    }
    RETURN_IF_ERROR(live->engine_->gate().InOwnProcess());
    return live;
  }
  // A private table has only one handle, since nobody can open it again.
  ~LiveHandle() override {
    if (options().is_private)
      engine_->tables().End(*table_, {Code::kNotFound, ""});
  }

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const OpenTablePtr& table() const { return table_; }
  Committer& committer() const { return engine_->committer(); }
  TableWriter& writer() const { return table_->writer; }

  StatusOr<TableSourcePtr> Source() const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    return table_->cached.Source();
  }
  Status Find(const Column& keys, const Answers& answers) const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    return table_->cached.Find(keys, answers, CachedTable::Asker::kReader);
  }
  Presence FindOne(std::string_view key, char* value) const override {
    if (process_.forked()) return Presence::kUnknown;
    return table_->cached.FindOne(key, value);
  }
  StatusOr<int64_t> Size() const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    ASSIGN_OR_RETURN(const auto version, table_->cached.Current());
    return version.state.rows;
  }
  StatusOr<TableInfo> Info() const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    ASSIGN_OR_RETURN(const auto version, table_->cached.Current());
    return InfoOf(version.stored->options, version.state);
  }
  StatusOr<TableStats> Stats() const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    return engine_->Stats(*table_);
  }
  Status WaitUntilWarm(absl::Duration timeout) const override {
    RETURN_IF_ERROR(engine_->gate().InOwnProcess());
    return table_->warmer.Wait(timeout);
  }

 private:
  template <typename Width>
  static Presence FindWordOf(const TableHandle& handle, uint64_t key,
                             char* value, size_t value_bytes, uint32_t reader) {
    const auto& self = static_cast<const LiveHandle&>(handle);
    Width width{};
    if constexpr (std::is_integral_v<Width>)
      width = self.codec().layout().value_width;
    if (value_bytes != width || self.process_.forked()) [[unlikely]]
      return Presence::kUnknown;
    return self.table_->cached.FindWord(key, value, width, reader);
  }

  LiveHandle(std::shared_ptr<Engine> engine, OpenTablePtr table,
             TableOptions options)
      : TableHandle(std::move(options)),
        engine_(std::move(engine)),
        table_(std::move(table)) {
    const Layout& layout = codec().layout();
    if (ElementCount(this->options().key_shape) == 1 &&
        layout.key_width <= sizeof(uint64_t) && layout.value_width != 0 &&
        layout.value_width != kVariableWidth) {
      find_word = WithWidth(layout.value_width, [](auto width) -> FindWord {
        return FindWordOf<decltype(width)>;
      });
    }
  }

  const std::shared_ptr<Engine> engine_;
  const OpenTablePtr table_;
  const ProcessMark process_;  // the gate's is two loads further away
};

}  // namespace stowtable::internal
