// Loader and AnyTable::Replace. Rows are sorted outside RocksDB, written once
// into a family that no catalog names, and then switched in.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/cord.h"
#include "api/table_checks.h"
#include "base/interrupt.h"
#include "base/status.h"
#include "engine/engine.h"
#include "rows/sorter.h"
#include "storage/fold.h"
#include "stowtable/store.h"
#include "write/committer.h"

namespace stowtable {
namespace internal {

struct LoadTotals {
  IdCounter ids;
  int64_t distinct = 0;
};

namespace {

std::string NamePlace(const LoadOptions& options, int64_t place) {
  return options.name_place ? options.name_place(place)
                            : fmt::format("{} {}", options.place_name, place);
}

// A smaller merge is an ordinary write; a larger one rewrites the table.
constexpr size_t kLargeMergeBytes = size_t{32} << 20;
constexpr size_t kLoadSliceRows = 1024;

// Once a repeat is found, how many more keys to read for an earlier one.
constexpr int64_t kKeysReadAfterRepeat = 1 << 20;

// Of the repeats that it is told of, the first in the input.
class FirstRepeat {
 public:
  FirstRepeat(const Codec& codec, const LoadOptions& options)
      : codec_(codec), options_(options) {}

  void Note(std::string_view key, int64_t first_place, int64_t place) {
    if (!status_.ok() && place >= place_) return;
    place_ = place;
    status_ =
        Invalid("{}: the key {} repeats {}", NamePlace(options_, place),
                codec_.DescribeKey(key), NamePlace(options_, first_place));
    status_.SetPayload(kRepeatedKeyPayload, absl::Cord());
  }
  const absl::Status& status() const { return status_; }

 private:
  const Codec& codec_;
  const LoadOptions& options_;
  absl::Status status_;
  int64_t place_ = 0;
};

// One row for each key, from sorted rows whose times are their places.
class DistinctRows final : public RowSource {
 public:
  DistinctRows(RowSourcePtr sorted, const Codec& codec,
               const LoadOptions& options, int64_t time, LoadTotals& totals)
      : sorted_(std::move(sorted)),
        options_(options),
        time_(time),
        totals_(totals),
        repeat_(codec, options) {}

  absl::StatusOr<const Row*> Next() override {
    if (!std::exchange(started_, true)) {
      ASSIGN_OR_RETURN(ahead_, sorted_->Next());
    }
    while (ahead_ != nullptr) {
      RETURN_IF_ERROR(TakeKey());
      if (!repeat_.status().ok()) {
        if (++keys_after_repeat_ == kKeysReadAfterRepeat) break;
        continue;
      }
      ++totals_.distinct;
      totals_.ids.Note(value_);
      row_ = {key_, value_, time_};
      return &row_;
    }
    RETURN_IF_ERROR(repeat_.status());
    return nullptr;
  }

 private:
  absl::Status TakeKey() {
    key_ = ahead_->key;
    value_ = ahead_->value;
    const int64_t first_place = ahead_->stamp;
    while (true) {
      CheckInterruptAt(++rows_read_);
      ASSIGN_OR_RETURN(ahead_, sorted_->Next());
      if (ahead_ == nullptr || ahead_->key != key_) return absl::OkStatus();
      if (options_.on_duplicate == OnDuplicate::kLast) value_ = ahead_->value;
      if (options_.on_duplicate == OnDuplicate::kError) {
        repeat_.Note(key_, first_place, ahead_->stamp);
      }
    }
  }

  RowSourcePtr sorted_;
  const LoadOptions& options_;
  const int64_t time_;
  LoadTotals& totals_;
  bool started_ = false;
  const Row* ahead_ = nullptr;
  std::string key_;
  std::string value_;
  Row row_;
  size_t rows_read_ = 0;
  FirstRepeat repeat_;
  int64_t keys_after_repeat_ = 0;
};

absl::Status DrainRows(RowSource& rows, Meter& meter,
                       absl::FunctionRef<void(const Row&)> visit) {
  while (true) {
    ASSIGN_OR_RETURN(const Row* row, rows.Next());
    if (row == nullptr) return absl::OkStatus();
    visit(*row);
    RETURN_IF_ERROR(meter.Advance());
  }
}

Layout WithPlaces(Layout layout) {
  layout.stamped = true;
  return layout;
}

}  // namespace

class LoadState {
 public:
  // With a `target`, the rows go into that table, which keeps its definition.
  LoadState(std::shared_ptr<Engine> engine, CachedTablePtr target,
            TableOptions table, LoadOptions options)
      : engine_(std::move(engine)),
        context_(engine_->context()),
        target_(std::move(target)),
        table_(std::move(table)),
        options_(std::move(options)),
        codec_(table_),
        totals_{IdCounter(table_, 0)},
        sorter_(std::in_place, WithPlaces(codec_.layout()),
                context_.back_pressure.bound() / 2,
                context_.database->scratch_folder(), RepeatFinder()) {}

  absl::Status Add(Elements keys, Elements values,
                   std::span<const int64_t> places) {
    RETURN_IF_ERROR(failure_);
    failure_ = CatchAsStatus([&] { return AddRows(keys, values, places); });
    return failure_;
  }

  absl::StatusOr<int64_t> Finish() {
    RETURN_IF_ERROR(failure_);
    absl::Status finished;
    failure_ = CatchAsStatus([&] {
      // First, since nothing may fail once the rows are published.
      finished = absl::FailedPreconditionError("the load has finished");
      return Publish();
    });
    sorter_.reset();
    RETURN_IF_ERROR(failure_);
    failure_ = std::move(finished);
    return totals_.distinct;
  }

 private:
  // Refuses the repeats that lie in memory together without waiting for Finish.
  Sorter::Inspector RepeatFinder() const {
    if (options_.on_duplicate != OnDuplicate::kError) return nullptr;
    return [this](const SortedRows& rows) {
      FirstRepeat repeat(codec_, options_);
      for (size_t first = 0, i = 1; i < rows.size(); ++i) {
        CheckInterruptAt(i);
        if (rows.Key(i) != rows.Key(first)) {
          first = i;
        } else {
          repeat.Note(rows.Key(i), rows[first].stamp, rows[i].stamp);
        }
      }
      return repeat.status();
    };
  }

  absl::Status AddRows(Elements keys, Elements values,
                       std::span<const int64_t> places) {
    RETURN_IF_ERROR(context_.Writable());
    ASSIGN_OR_RETURN(const size_t rows, codec_.CountRows(keys, values));
    if (!places.empty() && places.size() != rows) {
      return Invalid("{} rows came with {} places", rows, places.size());
    }
    const size_t k = ElementCount(table_.key_shape);
    const size_t v = codec_.value_elements();
    // In slices, so that the limit on a batch does not apply.
    const size_t step =
        codec_.layout().value_width == kVariableWidth ? 1 : kLoadSliceRows;
    Encoded encoded_keys;
    Encoded encoded_values;
    for (size_t first = 0; first < rows; first += step) {
      const size_t count = std::min(step, rows - first);
      const auto place = [&](size_t i) {
        return places.empty() ? added_ + 1 : places[first + i];
      };
      absl::Status status =
          codec_.EncodeKeys(keys.Slice(first * k, count * k), encoded_keys);
      status.Update(codec_.EncodeValues(values.Slice(first * v, count * v),
                                        count, encoded_values));
      if (!status.ok()) {
        return At("from " + NamePlace(options_, place(0)), status);
      }
      for (size_t i = 0; i < count; ++i, ++added_) {
        const Row row{encoded_keys.column()[i], encoded_values.column()[i],
                      place(i)};
        added_bytes_ += row.key.size() + row.value.size();
        RETURN_IF_ERROR(sorter_->Add(row));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Publish() {
    RETURN_IF_ERROR(context_.Writable());
    const bool small = !sorter_->spilled() && added_bytes_ < kLargeMergeBytes;
    Meter meter(context_.Guarded(options_.progress), added_);
    ASSIGN_OR_RETURN(RowSourcePtr sorted, sorter_->Finish());
    now_ = context_.NowMicros();
    auto rows = std::make_unique<DistinctRows>(std::move(sorted), codec_,
                                               options_, now_, totals_);
    if (options_.dry_run) return DrainRows(*rows, meter, [](const Row&) {});
    if (target_ == nullptr) return PublishByName(*rows, meter);
    if (options_.mode == LoadMode::kReplace) return ReplaceTarget(*rows, meter);
    return small ? MergeAsWrite(*rows, meter)
                 : MergeByRewriting(std::move(rows));
  }

  absl::StatusOr<StoredTable> Build(const TableOptions& options,
                                    RowSource& rows, Meter& meter) {
    ASSIGN_OR_RETURN(StoredTable built,
                     BuildTable(*context_.database, options, rows,
                                {.written_micros = now_}, meter));
    built.initial.counter = totals_.ids.next();
    return built;
  }

  absl::Status PublishByName(RowSource& rows, Meter& meter) {
    ASSIGN_OR_RETURN(const StoredTable built, Build(table_, rows, meter));
    return engine_->tables().Switch([&](const TableSet::ByKey& tables)
                                        -> absl::StatusOr<TableSet::Changes> {
      TableSet::Change change = TableSet::Put(tables, built);
      if (change.old != nullptr && options_.mode != LoadMode::kReplace) {
        return TableExists(table_.name());
      }
      return TableSet::Changes{std::move(change)};
    });
  }

  absl::Status ReplaceTarget(RowSource& rows, Meter& meter) {
    ASSIGN_OR_RETURN(StoredTable built, Build(table_, rows, meter));
    const auto writer = LockInterruptibly(target_->writer());
    return engine_->tables().Replace(target_, std::move(built));
  }

  absl::Status MergeAsWrite(RowSource& rows, Meter& meter) {
    BatchBuffer merged(codec_.layout());
    RETURN_IF_ERROR(
        DrainRows(rows, meter, [&merged](const Row& row) { merged.Add(row); }));
    CachedTable* const target = target_.get();
    RETURN_IF_ERROR(
        Admit(context_, {&target, 1}, merged.bytes(), merged.size(), {}));
    return CommitTable(context_, *target_, [&merged](Draft& draft) {
      draft.Put(merged.batch().keys, merged.batch().values);
      draft.RequireSync();
      return absl::OkStatus();
    });
  }

  absl::Status MergeByRewriting(RowSourcePtr rows) {
    const auto writer = LockInterruptibly(target_->writer());
    ASSIGN_OR_RETURN(const auto old, target_->Source());
    std::vector<RowSourcePtr> layers;
    ASSIGN_OR_RETURN(layers.emplace_back(), old->Scan());
    layers.push_back(std::move(rows));
    Meter meter(context_.Guarded(options_.progress),
                added_ + old->state().rows);
    ASSIGN_OR_RETURN(
        StoredTable built,
        Build(old->options(), *MergeRows(std::move(layers)), meter));
    return engine_->tables().Replace(target_, std::move(built));
  }

  const std::shared_ptr<Engine> engine_;
  Context& context_;
  const CachedTablePtr target_;
  const TableOptions table_;
  const LoadOptions options_;
  const Codec codec_;
  LoadTotals totals_;
  std::optional<Sorter> sorter_;
  int64_t added_ = 0;
  size_t added_bytes_ = 0;
  int64_t now_ = 0;
  absl::Status failure_;
};

}  // namespace internal

Loader::Loader(std::unique_ptr<internal::LoadState> state)
    : state_(std::move(state)) {}
Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

absl::Status Loader::Add(Elements keys, Elements values,
                         std::span<const int64_t> places) {
  return state_->Add(keys, values, places);
}

absl::StatusOr<int64_t> Loader::Finish() { return state_->Finish(); }

absl::StatusOr<Loader> Store::Load(const TableOptions& table,
                                   const LoadOptions& options) const {
  return CatchAsStatus([&]() -> absl::StatusOr<Loader> {
    RETURN_IF_ERROR(engine_->context().Writable());
    ASSIGN_OR_RETURN(TableOptions checked, CheckDefinition(table));
    if (checked.is_private) {
      return Invalid("a private table is filled through its handle");
    }
    internal::CachedTablePtr target;
    if (options.mode != LoadMode::kReplace) {
      target = engine_->tables().Find(checked.name());
    }
    if (target != nullptr) {
      if (options.mode == LoadMode::kCreate) {
        return internal::TableExists(checked.name());
      }
      ASSIGN_OR_RETURN(const auto version, target->Current());
      RETURN_IF_ERROR(
          internal::CheckSameTable(version.stored->options, checked));
    }
    return internal::Access::Make<Loader>(std::make_unique<internal::LoadState>(
        engine_, std::move(target), std::move(checked), options));
  });
}

absl::Status AnyTable::Replace(Elements keys, Elements values) const {
  return CatchAsStatus([&] {
    ASSIGN_OR_RETURN(const auto* live, internal::LiveHandle::Of(*this));
    ASSIGN_OR_RETURN(const auto version, live->table()->Current());
    internal::LoadState load(
        live->engine(), live->table(), version.stored->options,
        {.mode = LoadMode::kReplace, .on_duplicate = OnDuplicate::kLast});
    RETURN_IF_ERROR(load.Add(keys, values, {}));
    return load.Finish().status();
  });
}

}  // namespace stowtable
