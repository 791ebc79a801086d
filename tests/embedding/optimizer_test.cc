#include <cmath>
#include <map>
#include <random>

#include "embedding/fixture.h"
#include "stowtable/shard.h"

namespace stowtable {
namespace {

using Kind = OptimizerKind;
using Doubles = std::vector<double>;

// The rules as papers write them, in doubles.
struct ReferenceRow {
  void Step(Kind kind, const StepOptions& options, int step,
            const Doubles& gradient) {
    const size_t width = gradient.size();
    means.resize(width);
    squares.resize(width,
                   kind == Kind::kSparseAdam ? 0 : options.initial_accumulator);
    const double rate = options.learning_rate;
    const double decayed =
        rate / (1 + (step - 1) * options.learning_rate_decay);
    const double mean_square =
        std::inner_product(gradient.begin(), gradient.end(), gradient.begin(),
                           0.0) /
        static_cast<double>(width);
    for (size_t i = 0; i < width; ++i) {
      const double g = options.maximize ? -gradient[i] : gradient[i];
      if (kind == Kind::kSgd) {
        values[i] -= rate * g;
      } else if (kind == Kind::kSparseAdam) {
        means[i] = options.beta1 * means[i] + (1 - options.beta1) * g;
        squares[i] = options.beta2 * squares[i] + (1 - options.beta2) * g * g;
        values[i] -= rate * std::sqrt(1 - std::pow(options.beta2, step)) /
                     (1 - std::pow(options.beta1, step)) * means[i] /
                     (std::sqrt(squares[i]) + *options.epsilon);
      } else {
        squares[i] += kind == Kind::kAdagrad ? g * g : mean_square;
        values[i] -= decayed * g / (std::sqrt(squares[i]) + *options.epsilon);
      }
    }
  }

  Doubles values;
  Doubles means = {};
  Doubles squares = {};
};

class Rules : public WithEmbeddings<TinyStoreTest> {
 protected:
  static constexpr size_t kWidth = 11;

  // Each step has two gradients, with repeats within and between them.
  template <typename Key>
  void AgreeWithReference(Kind kind, Key (*key_of)(uint64_t)) {
    std::mt19937_64 random(test::Seed());
    std::normal_distribution<float> normal;
    const std::string name = std::to_string(static_cast<int>(kind));
    const auto open = [&] {
      return OpenRows(name, kWidth, {}, {.key_dtype = kDTypeOf<Key>});
    };
    Embedding rows = open();
    Optimizer optimizer = Train(rows, kind);
    std::map<Key, ReferenceRow> reference;
    const int steps = test::Steps(60);
    for (int step = 1; step <= steps; ++step) {
      if (step == steps / 2) {
        ReopenTiny();
        rows = open();
        optimizer = Train(rows, kind);
      }
      std::vector<Key> keys(12);
      Floats values(keys.size() * kWidth);
      std::map<Key, Doubles> sums;
      for (size_t i = 0; i < values.size(); ++i) {
        if (i % kWidth == 0) keys[i / kWidth] = key_of(random() % 50);
        values[i] = normal(random);
        sums.try_emplace(keys[i / kWidth], kWidth).first->second[i % kWidth] +=
            values[i];
      }
      const StepOptions options{.learning_rate = 0.1 / std::sqrt(step),
                                .maximize = step % 7 == 0,
                                .epsilon = 1e-3,
                                .learning_rate_decay = 0.01,
                                .initial_accumulator = 0.1,
                                .beta1 = 0.8,
                                .beta2 = 0.9};
      for (const auto& [key, sum] : sums) {
        const Floats now = Vectors(rows, std::vector{key});
        reference.try_emplace(key, ReferenceRow{{now.begin(), now.end()}})
            .first->second.Step(kind, options, step, sum);
      }
      const Elements all = keys;
      ASSERT_OK(Step(optimizer,
                     {{all.Slice(0, 5), std::span(values).first(5 * kWidth)},
                      {all.Slice(5, 7), std::span(values).last(7 * kWidth)}},
                     options));
    }
    EXPECT_EQ(Must(optimizer.Steps()), steps);
    EXPECT_EQ(RowsOf(name), std::ssize(reference));
    for (const auto& [key, row] : reference) {
      const Floats got = Vectors(rows, std::vector{key});
      for (size_t i = 0; i < kWidth; ++i)
        ASSERT_NEAR(got[i], row.values[i], 1e-5) << name << " at " << key;
    }
  }

  template <typename Key>
  void AllAgree(Key (*key_of)(uint64_t)) {
    for (const Kind kind : {Kind::kSgd, Kind::kAdagrad, Kind::kRowwiseAdagrad,
                            Kind::kSparseAdam}) {
      AgreeWithReference(kind, key_of);
    }
  }
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Rules);

TEST_P(Rules, AgreeWithTheirDefinitionsOnIntegers) {
  AllAgree(+[](uint64_t n) { return static_cast<int64_t>(n << 58); });
}

TEST_P(Rules, AgreeWithTheirDefinitionsOnUnsignedIntegers) {
  AgreeWithReference(
      Kind::kSparseAdam, +[](uint64_t n) { return n << 58; });
}

TEST_P(Rules, AgreeWithTheirDefinitionsOnStrings) {
  AllAgree(+[](uint64_t n) { return std::string(n, 'k'); });
}

class Optimizers : public WithEmbeddings<StoreTest> {
 protected:
  // Adagrad's first step moves a row by the whole rate, and no later one does.
  bool StartsAfresh(const Embedding& rows, int64_t key) const {
    const float before = Vectors(rows, Ints{key})[0];
    EXPECT_OK(Step(Train(rows, Kind::kAdagrad), {{Ints{key}, Floats{3}}}));
    return Vectors(rows, Ints{key})[0] == before - 1;
  }
};

TEST_F(Optimizers, AnotherKindIsRefusedUntilTheStateIsDropped) {
  const Embedding rows = OpenRows("t", 1);
  ASSERT_OK(Step(Train(rows, Kind::kSgd), {}));
  EXPECT_ERROR(Optimizer::Open(store_, rows, Kind::kAdagrad), kInvalidArgument,
               R"(is trained with "sgd", not "adagrad")");
  EXPECT_EQ(Must(Train(rows, Kind::kSgd).Steps()), 1);
  ASSERT_OK(store_.DropTable({"", "t.optimizer"}));
  EXPECT_EQ(Must(Train(rows, Kind::kAdagrad).Steps()), 0);
  ASSERT_OK(store_.DropTable({"", "t.steps"}));
  EXPECT_ERROR(Optimizer::Open(store_, rows, Kind::kAdagrad),
               kFailedPrecondition, "there is no table \"t.steps\"");
}

TEST_F(Optimizers, NeverTakeOrDropAUsersTable) {
  for (const char* name : {"a.optimizer", "b.steps"}) {
    const IntTable mine = OpenInts(name);
    ASSERT_OK(mine.Insert(1, 2));
    EXPECT_ERROR(Optimizer::Open(store_, OpenRows({name[0]}, 1), Kind::kSgd),
                 kInvalidArgument, name);
    EXPECT_TRUE(Holds(mine, {{1, 2}}));
  }
}

TEST_F(Optimizers, NeedATableOfTheirOwnStore) {
  const Embedding rows = OpenRows("t", 1);
  const Store other = Must(Store::Open(dir_ / "other"));
  EXPECT_ERROR(Optimizer::Open(other, rows, Kind::kSgd), kInvalidArgument,
               "another store");
  const auto seen =
      Embedding::From(Must(Must(store_.GetView()).GetTable({"", "t"})));
  EXPECT_ERROR(Optimizer::Open(store_, Must(seen), Kind::kSgd),
               kFailedPrecondition, "read-only");
  EXPECT_EQ(Names(), std::vector<std::string>{"t"});
}

TEST_F(Optimizers, StateCountsOnlyWhileItsRowExists) {
  const Embedding rows = OpenRows("t", 1, kZeros);
  EXPECT_TRUE(StartsAfresh(rows, 1));
  EXPECT_FALSE(StartsAfresh(rows, 1));
  ASSERT_OK(rows.table().Remove(Ints{1}));
  EXPECT_TRUE(StartsAfresh(rows, 1));

  ASSERT_OK(store_.DropTable({"", "t"}));
  EXPECT_EQ(Must(Train(OpenRows("t", 5), Kind::kSparseAdam).Steps()), 0);
}

TEST_F(Optimizers, ARowAndItsStateExpireInOneCommit) {
  const Embedding rows =
      OpenRows("t", 1, kZeros, {.time_to_live = absl::Seconds(100)});
  const Optimizer adagrad = Train(rows, Kind::kAdagrad);
  const Ints keys = Range(0, 30'000);
  ASSERT_OK(Step(adagrad, {{keys, Floats(keys.size(), 3)}}));
  seconds_ = 60;
  EXPECT_FALSE(StartsAfresh(rows, 1));
  // A plain write keeps the state alive too.
  ASSERT_OK(rows.table().Insert(Ints{2}, Floats{0}));
  seconds_ = 120;
  EXPECT_TRUE(Eventually([&] {
    const std::vector<TableInfo> tables = Must(store_.GetView()).ListTables();
    EXPECT_EQ(tables[0].rows, tables[1].rows);
    return tables[0].rows == 2;
  }));
  EXPECT_TRUE(StartsAfresh(rows, 0));
  EXPECT_FALSE(StartsAfresh(rows, 2));
  EXPECT_EQ(Must(adagrad.Steps()), 4);
}

TEST_F(Optimizers, GoOnUnderANewNameWithTheirExpiry) {
  ASSERT_TRUE(StartsAfresh(OpenRows("t", 1, kZeros), 1));
  for (const std::string ending : {"", ".optimizer", ".steps"})
    ASSERT_OK(store_.RenameTable({"", "t" + ending}, {"", "u" + ending}));
  EXPECT_FALSE(StartsAfresh(OpenRows("u", 1), 1));
  ASSERT_OK(store_.AlterTable({"", "u"}, {absl::Seconds(5)}));
  seconds_ = 10;
  ASSERT_OK(store_.Compact());
  EXPECT_EQ(RowsOf("u.optimizer"), 0);
}

TEST_F(Optimizers, AreReshardedWithTheirStateAndCount) {
  const Ints keys = Range(0, 40);
  const Floats ones(keys.size(), 1);
  const Embedding whole = OpenRows("t", 1);
  const Optimizer adam = Train(whole, Kind::kSparseAdam);
  ASSERT_OK(Step(adam, {{keys, Floats(keys.size(), -5)}}));
  const auto files = Must(Reshard({Must(store_.GetView())}, 2, dir_ / "two"));
  ASSERT_OK(Step(adam, {{keys, ones}}));

  std::vector<View> views;
  for (int index = 0; index < 2; ++index) {
    const std::string path = dir_ / std::to_string(index);
    ASSERT_OK(Store::RestoreNew(files[index].path, path));
    const Store store = Must(Store::Open(path));
    const Embedding part =
        Must(Embedding::From(Must(store.GetTable({"", "t"}))));
    Array own;
    Array values;
    ASSERT_OK(Must(part.table().Export()).Next(own, values));
    const View behind = Must(store.GetView());
    Commit commit;
    ASSERT_OK(Must(Optimizer::Open(store, part, Kind::kSparseAdam))
                  .Step({{own, std::span(ones).first(own.size())}},
                        {.learning_rate = 1}, commit));
    ASSERT_OK(store.Apply(commit));
    EXPECT_EQ(Vectors(part, own), Vectors(whole, own));
    if (index == 1) {
      EXPECT_ERROR(Reshard({views[0], behind}, 1, dir_ / "one"),
                   kInvalidArgument, "\"t.steps\" must be the same");
    }
    views.push_back(Must(store.GetView()));
  }
  const View joined =
      Must(View::Open(Must(Reshard(views, 1, dir_ / "one"))[0].path));
  for (const TableDiff& table : Must(Diff(joined, Must(store_.GetView()))))
    EXPECT_EQ(table.kind, TableDiff::Kind::kSame) << table.name.shared_name;
}

}  // namespace
}  // namespace stowtable
