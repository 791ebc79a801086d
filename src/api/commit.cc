// Writes to several tables as one.

#include <algorithm>
#include <list>
#include <vector>

#include "api/encoded_rows.h"
#include "api/live_handle.h"
#include "stowtable/store.h"

namespace stowtable {

Commit& Commit::Insert(const AnyTable& table, Elements keys, Elements values) {
  steps_.push_back({Kind::kInsert, {table}, Array(keys), Array(values)});
  return *this;
}

Commit& Commit::Remove(const AnyTable& table, Elements keys) {
  steps_.push_back({Kind::kRemove, {table}, Array(keys)});
  return *this;
}

Commit& Commit::Accumulate(const AnyTable& table, Elements keys,
                           Elements deltas) {
  steps_.push_back({Kind::kAccumulate, {table}, Array(keys), Array(deltas)});
  return *this;
}

Commit& Commit::Update(std::vector<AnyTable> tables, UpdateFunction edit) {
  steps_.push_back({Kind::kUpdate, std::move(tables), {}, {}, std::move(edit)});
  return *this;
}

Status Store::Apply(const Commit& commit, const WriteOptions& options) const {
  using internal::Draft;
  using internal::LiveHandle;
  using internal::TableWriter;
  using Kind = Commit::Kind;
  struct CheckedStep {
    explicit CheckedStep(const Commit::Step& step) : given(step) {}
    const Commit::Step& given;
    std::vector<TableWriter*> writers;
    internal::EncodedRows rows;
  };
  std::vector<TableWriter*> writers;
  internal::Committer::Size size;

  const auto check = [&](CheckedStep& step) {
    const auto& [kind, tables, keys, given_values, edit] = step.given;
    if (kind == Kind::kUpdate && !edit)
      return Invalid("Update needs a function");
    for (const AnyTable& table : tables) {
      const auto name = [&table] { return Describe(table.options().name()); };
      ASSIGN_OR_RETURN(const LiveHandle* live, LiveHandle::Of(table));
      if (live->engine() != engine_)
        return Invalid("{} belongs to another store", name());
      writers.push_back(step.writers.emplace_back(&live->writer()));
      if (kind == Kind::kUpdate) {
        size.guessed_cost += live->writer().last_cost;
        continue;
      }
      const Elements values = given_values;
      const Status status = step.rows.Encode(
          live->codec(), keys, kind == Kind::kRemove ? nullptr : &values);
      if (!status.ok()) return At(name(), status);
      size.bytes += step.rows.bytes();
      size.rows += step.rows.size();
    }
    return OkStatus();
  };
  const auto make = [&](const CheckedStep& step,
                        std::span<Draft* const> drafts) {
    const auto draft_of = [&](TableWriter* writer) {
      return drafts[std::ranges::lower_bound(writers, writer) -
                    writers.begin()];
    };
    if (step.given.kind == Kind::kUpdate) {
      std::vector<Transaction> transactions;
      transactions.reserve(step.writers.size());
      for (TableWriter* writer : step.writers) {
        transactions.push_back(
            internal::Access::Make<Transaction>(draft_of(writer)));
      }
      return engine_->gate().CallBack(
          [&] { return step.given.edit(transactions); });
    }
    Draft& draft = *draft_of(step.writers[0]);
    const Batch rows = step.rows.batch();
    if (step.given.kind == Kind::kAccumulate)
      return draft.Accumulate(rows.keys, rows.values);
    draft.Borrow(rows);
    return OkStatus();
  };

  return CatchAsStatus([&] {
    std::list<CheckedStep> steps;
    for (const Commit::Step& step : commit.steps_)
      RETURN_IF_ERROR(check(steps.emplace_back(step)));
    std::sort(writers.begin(), writers.end());
    writers.erase(std::unique(writers.begin(), writers.end()), writers.end());
    return engine_->committer().Commit(writers, size, options,
                                       [&](std::span<Draft* const> drafts) {
                                         for (const CheckedStep& step : steps)
                                           RETURN_IF_ERROR(make(step, drafts));
                                         return OkStatus();
                                       });
  });
}

Status Store::Update(std::vector<AnyTable> tables, UpdateFunction edit,
                     const WriteOptions& options) const {
  return CatchAsStatus([&] {
    return Apply(Commit().Update(std::move(tables), std::move(edit)), options);
  });
}

}  // namespace stowtable
