#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "embedding/gradient_sum.h"
#include "embedding/initial_values.h"
#include "embedding/rules.h"
#include "embedding/tables.h"
#include "schema/codec.h"
#include "schema/definition.h"
#include "stowtable/embedding.h"
#include "stowtable/shard.h"

namespace stowtable {
namespace embedding {
namespace {

// The places of an optimizer's tables, and of their transactions.
enum : size_t { kRows, kState, kCount };

// The count is the one row of its table.
constexpr std::array<std::string_view, 1> kCountKey = {"steps"};
constexpr std::array<int64_t, 1> kNoSteps = {0};

// What both tables have.
TableOptions Beside(const TableOptions& rows, const TableName& name,
                    OptimizerKind kind) {
  TableOptions table{.container = name.container,
                     .shared_name = name.shared_name};
  table.attributes[kOptimizerAttribute] = OptimizerName(kind);
  for (const char* shard : {kShardIndexAttribute, kShardCountAttribute}) {
    if (rows.attributes.contains(shard))
      table.attributes[shard] = rows.attributes.at(shard);
  }
  return table;
}

// SGD has one too, which stays empty and says which optimizer this is.
TableOptions StateTable(const TableOptions& rows, OptimizerKind kind) {
  TableOptions state = Beside(rows, StateName(rows), kind);
  state.key_dtype = rows.key_dtype;
  state.attributes[kExpiresWithAttribute] = rows.shared_name;
  if (const size_t width = StateWidth(kind, rows.value_shape[0]); width > 0) {
    state.value_shape = {static_cast<int64_t>(width)};
    state.initial_num_buckets = rows.initial_num_buckets;
    state.max_load_factor = rows.max_load_factor;
  }
  return state;
}

TableOptions CountTable(const TableOptions& rows, OptimizerKind kind) {
  TableOptions count = Beside(rows, StepsName(rows), kind);
  count.key_dtype = DType::kString;
  count.value_dtype = DType::kInt64;
  count.attributes[kShardCopyAttribute] = "same";
  return count;
}

Status CheckSameOptimizer(const TableOptions& rows, const TableOptions& stored,
                          const TableOptions& wanted) {
  const auto name = stored.attributes.find(kOptimizerAttribute);
  if (name == stored.attributes.end()) {
    return Invalid("the optimizer of {} needs the name of {}",
                   Describe(rows.name()), Describe(stored.name()));
  }
  if (name->second != wanted.attributes.at(kOptimizerAttribute)) {
    return Invalid(
        "{} is trained with {}, not {}; to start another optimizer, drop {}",
        Describe(rows.name()), Quoted(name->second),
        Quoted(wanted.attributes.at(kOptimizerAttribute)),
        Describe(StateName(rows)));
  }
  return CheckSameShard(stored, wanted);
}

StatusOr<std::vector<AnyTable>> OpenTables(const Store& store,
                                           const AnyTable& table,
                                           OptimizerKind kind) {
  // This refuses the table of a view or of another store.
  RETURN_IF_ERROR(store.Update({table}, [](auto) { return OkStatus(); }));
  const auto lock = LockOpening();
  ASSIGN_OR_RETURN(const TableInfo info, table.Info());
  const TableOptions& rows = info.options;
  if (rows.is_private) return Invalid("a private table cannot be trained");
  const TableOptions state = StateTable(rows, kind);
  const TableOptions count = CountTable(rows, kind);
  RETURN_IF_ERROR(CheckDefinition(state).status());

  ASSIGN_OR_RETURN(const auto old_state, DefinitionOf(store, state.name()));
  if (old_state) {
    RETURN_IF_ERROR(CheckSameOptimizer(rows, *old_state, state));
  } else {
    RETURN_IF_ERROR(DropLeftover(store, count.name()));
  }
  ASSIGN_OR_RETURN(const auto old_count, DefinitionOf(store, count.name()));
  if (old_count) {
    RETURN_IF_ERROR(CheckSameOptimizer(rows, *old_count, count));
  } else if (old_state) {
    return Error(Code::kFailedPrecondition,
                 "there is no {}; bring it back, or drop {} to start the "
                 "optimizer afresh",
                 Describe(count.name()), Describe(state.name()));
  }
  // The state comes last, so that after a crash it is never alone.
  ASSIGN_OR_RETURN(AnyTable count_table, store.OpenTable(count));
  ASSIGN_OR_RETURN(AnyTable state_table, store.OpenTable(state));
  // After a rename or a copy, it would name the old rows.
  RETURN_IF_ERROR(store.AlterTable(
      state.name(),
      {.attributes = {{kExpiresWithAttribute, rows.shared_name}}}));
  return std::vector{table, std::move(state_table), std::move(count_table)};
}

// All that a step needs once its tables are locked.
struct PreparedStep {
  Status Take(std::span<Transaction> tables) const;
  Status CheckFinite(std::span<const float> values) const;

  AnyTable table;
  OptimizerKind kind;
  StepOptions options;
  GradientSum gradient;
};

Status PreparedStep::Take(std::span<Transaction> tables) const {
  std::array<int64_t, 1> count{};
  RETURN_IF_ERROR(tables[kCount].Find(kCountKey, kNoSteps, count));
  if (count[0] < 0 || count[0] == INT64_MAX)
    return Invalid("its count of steps is {}", count[0]);
  ++count[0];

  const Elements keys = gradient.keys;
  const size_t width = table.options().value_shape[0];
  const size_t state_width = StateWidth(kind, width);
  const Floats room(keys.size() * (width + state_width));
  const std::span<float> rows = room.span().first(keys.size() * width);
  const std::span<float> state = room.span().subspan(rows.size());
  std::vector<uint8_t> found(keys.size());
  RETURN_IF_ERROR(tables[kRows].Find(keys, std::array{0.0F}, rows, found));
  RETURN_IF_ERROR(FillAbsent(table, keys, found, rows));
  if (state_width > 0) {
    const float fresh = FreshState(kind, options);
    RETURN_IF_ERROR(tables[kState].Find(keys, std::array{fresh}, state));
    // A row that the user has removed leaves its state behind.
    for (size_t i = 0; i < keys.size(); ++i) {
      if (found[i] == 0)
        std::fill_n(&state[i * state_width], state_width, fresh);
    }
  }

  ApplyRule(kind, options, count[0],
            {width, rows, state, gradient.values.span()});

  RETURN_IF_ERROR(CheckFinite(rows));
  RETURN_IF_ERROR(CheckFinite(state));
  RETURN_IF_ERROR(tables[kRows].Insert(keys, rows));
  if (state_width > 0) RETURN_IF_ERROR(tables[kState].Insert(keys, state));
  return tables[kCount].Insert(kCountKey, count);
}

Status PreparedStep::CheckFinite(std::span<const float> values) const {
  const size_t i = FirstNotFinite(values);
  if (i == values.size()) return OkStatus();
  const Elements keys = gradient.keys;
  const Codec codec(table.options());
  Encoded key;
  RETURN_IF_ERROR(
      codec.EncodeKeys(keys.Slice(i / (values.size() / keys.size()), 1), key));
  return Invalid("the step would leave {} in the row or the state of key {}",
                 values[i], codec.DescribeKey(key.column()[0]));
}

}  // namespace
}  // namespace embedding

StatusOr<Optimizer> Optimizer::Open(const Store& store,
                                    const Embedding& embedding,
                                    OptimizerKind kind) {
  if (embedding::OptimizerName(kind).empty())
    return Invalid("unknown kind of optimizer {}", static_cast<int>(kind));
  return CatchAsStatus([&]() -> StatusOr<Optimizer> {
    ASSIGN_OR_RETURN(auto tables,
                     embedding::OpenTables(store, embedding.table(), kind));
    return Optimizer(kind, std::move(tables));
  });
}

Status Optimizer::Step(const std::vector<Gradient>& gradients,
                       const StepOptions& options, Commit& commit) const {
  using embedding::PreparedStep;
  return CatchAsStatus([&] {
    const AnyTable& table = tables_[embedding::kRows];
    RETURN_IF_ERROR(embedding::CheckStepOptions(options));
    auto sum = embedding::GradientSum::Of(table.options(), gradients,
                                          options.maximize);
    if (!sum.ok()) return At(Describe(table.options().name()), sum.status());
    const auto step = std::make_shared<PreparedStep>(
        PreparedStep{table, kind_, options, *std::move(sum)});
    commit.Update(tables_, [step](std::span<Transaction> tables) {
      Status status = step->Take(tables);
      if (!absl::IsInvalidArgument(status)) return status;
      return At(Describe(step->table.options().name()), status);
    });
    return OkStatus();
  });
}

StatusOr<int64_t> Optimizer::Steps() const {
  std::array<int64_t, 1> count{};
  RETURN_IF_ERROR(tables_[embedding::kCount].Find(embedding::kCountKey,
                                                  embedding::kNoSteps, count));
  return count[0];
}

}  // namespace stowtable
