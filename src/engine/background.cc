// What each of an Engine's threads does.

#include "engine/engine.h"
#include "view/view_state.h"

namespace stowtable::internal {
namespace {

int64_t RowsOf(const OpenTable& table) {
  const auto version = table.cached.Current();
  return version.ok() ? version->state.rows : 0;
}

}  // namespace

Status Engine::StartFeed(const StoreOptions& options,
                         const std::string& folder) {
  std::set<TableName> names;
  for (const TableName& name : options.feed_tables)
    names.insert(Canonical(name));
  feed_ = std::make_unique<Feed>(
      Feed::Source{.clock = std::cref(clock_),
                   .changes =
                       [this] {
                         return committer_.changed_bytes() +
                                tables_.changed_bytes();
                       },
                   .check = [this] { return database_->CheckInPlace(); },
                   .view = [this, names] { return tables_.View(names); },
                   .is_whole_store = names.empty()},
      folder, options.feed_interval, events_);
  return feed_->Start();
}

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
  NoteStallsAndStop();
  // Under a steady load the next fold has begun by then.
  ReleaseSpareMemory(absl::Seconds(2));
}

void Engine::ReleaseSpareMemory(absl::Duration if_idle_for) {
  if (const auto& spares = database_->spare_chunks())
    spares->ReleaseIfIdle(if_idle_for);
}

// Any thread may meet these, and at any rate, so they are told from here.
void Engine::NoteStallsAndStop() {
  write_record_.NoteResult(database_->Writable());
  const uint64_t stalls = back_pressure_.stalls() - stalls_told_;
  if (stalls == 0) return;
  const absl::Duration time = back_pressure_.stall_time() - stall_time_told_;
  stalls_told_ += stalls;
  stall_time_told_ += time;
  events_.Note([&] {
    return Event{.kind = Event::Kind::kStall,
                 .message = fmt::format(
                     "{} write{} waited {} in all for folds or for expiry",
                     stalls, stalls == 1 ? "" : "s", Rounded(time)),
                 .duration = time};
  });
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
    ASSIGN_OR_RETURN(ViewContent content, ViewTables());
    return MakeView(std::move(content));
  };
  snapshot_record_.NoteResult(snapshots_.Tick(
      committer_.changed_bytes() + tables_.changed_bytes(), get_view,
      [this](int64_t, int64_t) { return !gate_.is_shut(); }));
}

// The work runs on a thread of its own, and this one asks `progress`.
Status Engine::Compact(const Progress& progress) {
  const auto done = std::make_shared<std::atomic<int64_t>>(0);
  const auto work = [this, done](std::atomic<bool>& stop) {
    return CompactUntil(stop, *done);
  };
  if (!progress) return compacts_.Run(work);
  int64_t total = 0;
  for (const OpenTablePtr& table : tables_.All()) total += RowsOf(*table);
  const Progress ask = gate_.Guarded(progress);
  if (!ask(0, total)) return absl::CancelledError("cancelled");
  {
    const InterruptScope scope(
        [&](Holding) { return ask(std::min(done->load(), total), total); });
    RETURN_IF_ERROR(compacts_.Run(work));
  }
  // There is nothing left to cancel.
  ask(total, total);
  return OkStatus();
}

Status Engine::CompactUntil(std::atomic<bool>& stop,
                            std::atomic<int64_t>& rows_done) {
  RETURN_IF_ERROR(tables_.AllowPages());
  for (const OpenTablePtr& table : tables_.All()) {
    const auto report =
        [&rows_done, before = rows_done.load(),
         rows = static_cast<double>(RowsOf(*table))](double share) {
          rows_done = before + static_cast<int64_t>(share * rows);
        };
    const auto compact = [&] {
      if (stop) return absl::CancelledError("cancelled");
      CheckInterrupt();
      RETURN_IF_ERROR(gate_.Writable());
      RETURN_IF_ERROR(SweepNow(*table, sweep_thread_, gate_));
      RETURN_IF_ERROR(folds_.Fold(*table));
      WakeWhatIsDue();
      return compactor_.CompactNow(*table, stop, report);
    };
    RETURN_IF_ERROR(UnlessDropped(compact()));
    report(1);
  }
  ReleaseSpareMemory(absl::ZeroDuration());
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
