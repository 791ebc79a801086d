#ifndef STOWTABLE_ENGINE_ENGINE_H_
#define STOWTABLE_ENGINE_ENGINE_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "engine/housekeeper.h"
#include "engine/table_set.h"
#include "view/table_handle.h"
#include "write/gate.h"

namespace stowtable::internal {

// An open store, from Open to Close. Handles own it; its own threads do not.
class Engine {
 public:
  static absl::StatusOr<std::shared_ptr<Engine>> Open(
      const std::string& path, const StoreOptions& options);
  ~Engine() { Close().IgnoreError(); }
  absl::Status Close();

  Context& context() { return context_; }
  TableSet& tables() { return *tables_; }
  Background& background() { return *background_; }

 private:
  explicit Engine(uint64_t journal_bound) : context_(journal_bound) {}
  absl::Status ShutDown();
  absl::Status Settle();

  Context context_;
  std::optional<TableSet> tables_;
  std::optional<Background> background_;
  std::mutex close_mutex_;
};

// A table of an open store, behind an AnyTable.
class LiveHandle final : public TableHandle {
 public:
  static absl::StatusOr<AnyTable> Make(std::shared_ptr<Engine> engine,
                                       CachedTablePtr table);
  // FAILED_PRECONDITION for the table of a view, or after a fork.
  static absl::StatusOr<const LiveHandle*> Of(const AnyTable& table);

  LiveHandle(std::shared_ptr<Engine> engine, CachedTablePtr table,
             TableOptions options);
  ~LiveHandle() override;

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  Context& context() const { return engine_->context(); }
  const CachedTablePtr& table() const { return table_; }

  absl::Status Find(const Column& keys, const Answers& answers) const override;
  absl::StatusOr<TableState> State() const override;
  absl::StatusOr<TableSourcePtr> Source() const override;
  const LiveHandle* live() const override { return this; }

 private:
  const std::shared_ptr<Engine> engine_;
  const CachedTablePtr table_;
};

}  // namespace stowtable::internal

#endif  // STOWTABLE_ENGINE_ENGINE_H_
