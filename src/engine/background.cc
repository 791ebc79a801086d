// What each of an Engine's threads does.

#include "engine/engine.h"
#include "view/view_state.h"

namespace stowtable::internal {

Status Engine::StartThreads() {
  constexpr absl::Duration kRound = absl::Milliseconds(100);
  if (sync_thread_.Start("stow-syncer", absl::Seconds(1),
                         [this] { EachSecond(); }) &&
      fold_thread_.Start("stow-journal", kRound, [this] { FoldWhatIsDue(); }) &&
      cache_thread_.Start("stow-cacher", kRound, [this] { TendCaches(); }) &&
      sweep_thread_.Start("stow-sweeper", kRound,
                          [this] { SweepWhatIsDue(); }) &&
      merge_thread_.Start("stow-merger", kRound,
                          [this] { CompactWhatIsDue(); }) &&
      keep_thread_.Start("stow-keeper", kRound, [this] { KeepHouse(); })) {
    return OkStatus();
  }
  return absl::ResourceExhaustedError("cannot start the store's threads");
}

// The gate is shut, which ends the long jobs.
void Engine::StopThreads() {
  database_->AllowCompactions(false);
  compacts_.WaitForAll();
  for (Worker* worker : {&keep_thread_, &merge_thread_, &sweep_thread_,
                         &cache_thread_, &fold_thread_, &sync_thread_})
    worker->Stop();
  database_->AllowCompactions(true);
}

void Engine::WakeWhatIsDue() {
  if (back_pressure_.FoldIsDue()) fold_thread_.Wake();
  if (budget_.exceeded()) cache_thread_.Wake();
}

void Engine::EachSecond() {
  database_->CheckInPlace().IgnoreError();
  floor_record_.NoteResult(tables_.RaiseFloor());
  for (const OpenTablePtr& table : tables_.All())
    table->cached.cache().HalveDemand();
}

void Engine::FoldWhatIsDue() {
  while (gate_.Writable().ok()) {
    const OpenTablePtr table = folds_.NextDue();
    if (table == nullptr) return;
    // A failure is recorded, and other tables may fare better.
    if (!folds_.Fold(*table).ok()) continue;
    merge_thread_.Wake();
    if (budget_.exceeded()) cache_thread_.Wake();
  }
}

void Engine::TendCaches() {
  for (bool more = true; more && !gate_.is_shut();) {
    const std::vector<OpenTablePtr> tables = tables_.All();
    if (budget_.exceeded()) {
      std::vector<Cache*> caches(tables.size());
      for (size_t i = 0; i < tables.size(); ++i)
        caches[i] = &tables[i]->cached.cache();
      budget_.Enforce(caches);
    }
    if (budget_.exceeded() && back_pressure_.bytes() > 0) {
      folds_.MakeOneDue();
      fold_thread_.Wake();
    }
    more = false;
    for (const OpenTablePtr& table : tables) more |= table->warmer.Step();
    for (const OpenTablePtr& table : tables) more |= table->cached.Tidy();
  }
}

void Engine::SweepWhatIsDue() {
  for (bool more = true; more && gate_.Writable().ok();)
    more = sweeper_.Step(tables_.All());
}

void Engine::CompactWhatIsDue() {
  for (bool more = true; more;) {
    more = false;
    for (const OpenTablePtr& table : tables_.All())
      more |= gate_.Writable().ok() && compactor_.StepIfDue(*table);
  }
}

void Engine::KeepHouse() {
  database_->DropUnused().IgnoreError();
  const auto get_view = [this]() -> StatusOr<View> {
    // The snapshots' folder now belongs to whatever has taken our place.
    RETURN_IF_ERROR(database_->CheckInPlace());
    ASSIGN_OR_RETURN(TableSources sources, tables_.View());
    return MakeView({std::move(sources), clock_()});
  };
  snapshot_record_.NoteResult(snapshots_.Tick(
      committer_.changed_bytes() + tables_.changed_bytes(), get_view,
      [this](int64_t, int64_t) { return !gate_.is_shut(); }));
}

Status Engine::Compact() {
  return compacts_.Run(
      [this](std::atomic<bool>& stop) { return CompactUntil(stop); });
}

Status Engine::CompactUntil(std::atomic<bool>& stop) {
  RETURN_IF_ERROR(tables_.AllowPages());
  const auto compact = [&](OpenTable& table) {
    CheckInterrupt();
    RETURN_IF_ERROR(gate_.Writable());
    RETURN_IF_ERROR(SweepNow(table, sweep_thread_, gate_));
    RETURN_IF_ERROR(folds_.Fold(table));
    WakeWhatIsDue();
    return compactor_.CompactNow(table, stop);
  };
  for (const OpenTablePtr& table : tables_.All())
    RETURN_IF_ERROR(UnlessDropped(compact(*table)));
  database_->DropUnused().IgnoreError();
  return database_->Checkpoint();
}

// For Close, once the threads have stopped.
Status Engine::ShortenNextReplay() {
  database_->DropUnused().IgnoreError();
  for (const OpenTablePtr& table : tables_.Named()) {
    ASSIGN_OR_RETURN(const auto version, table->cached.Current());
    if (folds_.IsWorthFolding(*table, version))
      RETURN_IF_ERROR(folds_.Fold(*table));
  }
  const absl::Time merge_until = absl::Now() + absl::Seconds(1);
  for (const OpenTablePtr& table : tables_.Named()) {
    RETURN_IF_ERROR(compactor_.BeforeClosing(*table, merge_until));
  }
  return database_->Checkpoint();
}

}  // namespace stowtable::internal
