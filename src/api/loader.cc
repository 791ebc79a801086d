// Loader and AnyTable::Replace. Rows are sorted outside RocksDB, written once
// into a family that no catalog names, and then switched in.

#include <optional>
#include <utility>

#include "api/live_handle.h"
#include "engine/table_edits.h"
#include "storage/fold.h"
#include "storage/table_view.h"
#include "write/load.h"

namespace stowtable {
namespace internal {

class LoadState {
 public:
  // With a `target`, the rows go into that table, which keeps its definition.
  LoadState(std::shared_ptr<Engine> engine, OpenTablePtr target,
            TableOptions table, LoadOptions options)
      : engine_(std::move(engine)),
        target_(std::move(target)),
        table_(std::move(table)),
        options_(std::move(options)),
        rows_(std::in_place, table_, options_, engine_->sort_bytes(),
              engine_->database().scratch_folder()) {}

  Status Add(Elements keys, Elements values, std::span<const int64_t> places) {
    RETURN_IF_ERROR(failure_);
    failure_ = CatchAsStatus([&] {
      RETURN_IF_ERROR(engine_->gate().Writable());
      return rows_->Add(keys, values, places);
    });
    return failure_;
  }

  StatusOr<int64_t> Finish() {
    RETURN_IF_ERROR(failure_);
    Status finished;
    failure_ = CatchAsStatus([&] {
      // First, since nothing may fail once the rows are published.
      finished = absl::FailedPreconditionError("the load has finished");
      return Publish();
    });
    const int64_t distinct = rows_->distinct();
    rows_.reset();
    RETURN_IF_ERROR(failure_);
    engine_->WakeCacher();
    failure_ = std::move(finished);
    return distinct;
  }

 private:
  Status Publish() {
    RETURN_IF_ERROR(engine_->gate().Writable());
    Meter meter(engine_->gate().Guarded(options_.progress), rows_->added());
    now_ = absl::ToUnixMicros(engine_->Now());
    BatchSourcePtr rows = rows_->Finish(now_);
    if (options_.dry_run) return ForEachBatch(*rows, meter);
    if (target_ != nullptr && options_.mode != LoadMode::kReplace) {
      return rows_->IsSmall() ? MergeAsWrite(*rows, meter)
                              : MergeByRewriting(std::move(rows));
    }
    ASSIGN_OR_RETURN(StoredTable built, Build(table_, *rows, meter));
    TableSet& tables = engine_->tables();
    if (target_ == nullptr) {
      const bool must_be_new = options_.mode != LoadMode::kReplace;
      return tables.Switch({{built}, must_be_new}).status();
    }
    return ReplaceRows(std::move(built), meter);
  }

  // The table keeps the definition that it has by now.
  Status ReplaceRows(StoredTable built, Meter& meter) {
    const auto writer = LockInterruptibly(target_->writer.mutex);
    ASSIGN_OR_RETURN(const auto version, target_->cached.Current());
    const TableOptions& options = version.stored->options;
    if (HasExpiry(options) != HasExpiry(built.options)) {
      ASSIGN_OR_RETURN(const TableSourcePtr source,
                       ViewTable(std::make_shared<StoredTable>(built)));
      ASSIGN_OR_RETURN(built, Restamp(*engine_, *source, options, meter));
    }
    built.options = options;
    return engine_->tables().Replace(target_, std::move(built));
  }

  StatusOr<StoredTable> Build(const TableOptions& options, BatchSource& rows,
                              Meter& meter) {
    RETURN_IF_ERROR(engine_->tables().AllowPages());
    auto built = BuildTable(engine_->database(), options, rows,
                            {.written_micros = now_}, meter);
    if (built.ok()) built->initial.counter = rows_->next_id();
    return built;
  }

  Status MergeAsWrite(BatchSource& rows, Meter& meter) {
    BatchBuffer merged(LayoutOf(table_));
    RETURN_IF_ERROR(ForEachBatch(rows, meter, [&merged](const Batch& batch) {
      merged.Add(batch);
      return OkStatus();
    }));
    const auto edit = [&merged](Draft& draft) {
      draft.Borrow(merged.batch());
      draft.RequireSync();
      return OkStatus();
    };
    return engine_->committer().CommitOne(
        target_->writer, {merged.bytes(), merged.size()}, {}, edit);
  }

  Status MergeByRewriting(BatchSourcePtr rows) {
    const auto writer = LockInterruptibly(target_->writer.mutex);
    ASSIGN_OR_RETURN(const auto old, target_->cached.Source());
    ASSIGN_OR_RETURN(BatchSourcePtr old_rows, old->Scan());
    rows = MergeLayers(LayoutOf(old->options()), std::move(rows),
                       std::move(old_rows));
    Meter meter(engine_->gate().Guarded(options_.progress),
                rows_->added() + old->state().rows);
    ASSIGN_OR_RETURN(StoredTable built, Build(old->options(), *rows, meter));
    return engine_->tables().Replace(target_, std::move(built));
  }

  const std::shared_ptr<Engine> engine_;
  const OpenTablePtr target_;
  const TableOptions table_;
  const LoadOptions options_;
  std::optional<LoadedRows> rows_;
  int64_t now_ = 0;
  Status failure_;
};

}  // namespace internal

Loader::Loader(std::unique_ptr<internal::LoadState> state)
    : state_(std::move(state)) {}
Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

Status Loader::Add(Elements keys, Elements values,
                   std::span<const int64_t> places) {
  return state_->Add(keys, values, places);
}

StatusOr<int64_t> Loader::Finish() { return state_->Finish(); }

StatusOr<Loader> Store::Load(const TableOptions& table,
                             const LoadOptions& options) const {
  return CatchAsStatus([&]() -> StatusOr<Loader> {
    RETURN_IF_ERROR(engine_->gate().Writable());
    ASSIGN_OR_RETURN(TableOptions checked, CheckDefinition(table));
    if (checked.is_private) {
      return Invalid("a private table is filled through its handle");
    }
    internal::OpenTablePtr target;
    if (options.mode != LoadMode::kReplace) {
      target = engine_->tables().Find(checked.name());
    }
    if (target != nullptr) {
      if (options.mode == LoadMode::kCreate) {
        return TableExists(checked.name());
      }
      ASSIGN_OR_RETURN(const auto version, target->cached.Current());
      RETURN_IF_ERROR(CheckSameTable(version.stored->options, checked));
    }
    return internal::Access::Make<Loader>(std::make_unique<internal::LoadState>(
        engine_, std::move(target), std::move(checked), options));
  });
}

Status AnyTable::Replace(Elements keys, Elements values) const {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const auto* live, internal::LiveHandle::Of(*this));
    ASSIGN_OR_RETURN(const TableInfo info, Info());
    internal::LoadState load(
        live->engine(), live->table(), info.options,
        {.mode = LoadMode::kReplace, .on_duplicate = OnDuplicate::kLast});
    RETURN_IF_ERROR(load.Add(keys, values, {}));
    return load.Finish().status();
  });
}

}  // namespace stowtable
