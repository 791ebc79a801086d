#include <atomic>
#include <cmath>
#include <thread>

#include "embedding/fixture.h"

namespace stowtable {
namespace {

class Steps : public WithEmbeddings<StoreTest> {
 protected:
  // A step of both embeddings, with a row of the caller's.
  absl::Status StepBoth(const Floats& gradient,
                        const StepOptions& options = {.learning_rate = 1}) {
    Commit commit;
    commit.Accumulate(position_, Ints{0}, Ints{1});
    EXPECT_OK(sgd_.Step({{Ints{7}, Floats{1}}}, {.learning_rate = 1}, commit));
    absl::Status status =
        adagrad_.Step({{Ints{1, 2, 1}, gradient}}, options, commit);
    if (!status.ok()) return status;
    return store_.Apply(commit, {.durability = Durability::kProcessCrash});
  }
  void ExpectNothingChanged() const {
    for (const TableInfo& table : Must(store_.ListTables()))
      EXPECT_EQ(table.rows, 0) << table.options.shared_name;
  }

  const Embedding users_ = OpenRows("users", 1, kZeros);
  const Embedding items_ = OpenRows("items", 1, kZeros);
  const Optimizer sgd_ = Train(users_, OptimizerKind::kSgd);
  const Optimizer adagrad_ = Train(items_, OptimizerKind::kAdagrad);
  const IntTable position_ = OpenInts("position");
};

TEST_F(Steps, BadInputIsRefusedAndChangesNothing) {
  EXPECT_ERROR(StepBoth({1, NAN, 1}), kInvalidArgument,
               "table \"items\": the gradient has nan in row 1, column 0");
  EXPECT_ERROR(StepBoth({1, 1, -INFINITY}), kInvalidArgument, "-inf in row 2");
  EXPECT_ERROR(StepBoth({1, 1}), kInvalidArgument, "of 3 floats, not 2");
  for (const StepOptions& options :
       {StepOptions{.learning_rate = -1}, StepOptions{.learning_rate = NAN},
        StepOptions{.epsilon = INFINITY}, StepOptions{.beta2 = 1}}) {
    EXPECT_ERROR(StepBoth({1, 1, 1}, options), kInvalidArgument, "must be");
  }
  EXPECT_ERROR(Step(sgd_, {{std::vector<std::string>{"7"}, Floats{1}}}),
               kInvalidArgument, "string");
  ExpectNothingChanged();
}

TEST_F(Steps, ThatWouldOverflowAreRefusedWhole) {
  EXPECT_ERROR(StepBoth({1, 1e30F, 1}), kInvalidArgument,
               "leave inf in the row or the state of key 2");
  EXPECT_ERROR(StepBoth({3e38F, 1, 3e38F}), kInvalidArgument, "key 1");
  EXPECT_ERROR(StepBoth({1, 0, 1}, {.epsilon = 0}), kInvalidArgument, "key 2");
  ExpectNothingChanged();
}

TEST_F(Steps, SeeTheWritesBeforeThemInTheirCommit) {
  Commit commit;
  commit.Insert(users_.table(), Ints{7}, Floats{10});
  for (int i = 0; i < 2; ++i)
    ASSERT_OK(sgd_.Step({{Ints{7}, Floats{3}}}, {.learning_rate = 1}, commit));
  ASSERT_OK(store_.Apply(commit));
  EXPECT_EQ(Vectors(users_, Ints{7}), Floats{4});
  EXPECT_EQ(Must(sgd_.Steps()), 2);
}

TEST_F(Steps, AtOnceLoseNoUpdateAndAreSeenWhole) {
  constexpr int kThreads = 3;
  constexpr int kEach = test::Steps(300);
  std::atomic<int> running = kThreads;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      for (int step = 0; step < kEach; ++step) EXPECT_OK(StepBoth({1, 1, 0}));
      --running;
    });
  }
  float steps = 0;
  for (bool is_last = false; !is_last;) {
    is_last = running == 0;
    const View view = Must(store_.GetView());
    const auto get = [&view](const char* table, int64_t key) {
      return Must(Must(view.GetTable<int64_t, float>({"", table})).Get(key))
          .value_or(0);
    };
    steps = -get("users", 7);
    ASSERT_EQ(get("items.optimizer", 2), steps);
    ASSERT_EQ(
        Must(Must(view.GetTable<int64_t, int64_t>({"", "position"})).Get(0))
            .value_or(0),
        steps);
  }
  EXPECT_EQ(steps, kThreads * kEach);
  EXPECT_EQ(Must(adagrad_.Steps()), kThreads * kEach);
}

}  // namespace
}  // namespace stowtable
