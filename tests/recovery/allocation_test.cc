// Fails the first allocation of a call, then the second, and so on.
//
// Only the calling thread's allocations fail, and none made inside RocksDB,
// which is not exception-safe.

#include <fmt/format.h>

#include <array>

#include "base/status.h"
#include "recovery/allocation_watch.h"
#include "recovery/specimen.h"
#include "stowtable/embedding.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

// Runs `call` with its nth allocation failing, and says whether it got so far.
bool FailAllocation(int64_t nth, const std::function<void()>& call) {
  const AllocationWatch watch([&nth](size_t) {
    if (nth > 0 && !IsInsideRocksDb() && --nth == 0) throw std::bad_alloc();
  });
  call();
  return nth == 0;
}

// The specimen, open, and arguments made beforehand.
struct Scene {
  Scene() {
    WriteImage(TheSpecimen().closed, root.path());
    Open();
  }
  void Open() {
    store = Must(Store::Open(StoreIn(root.path()), Timeless()));
    weights = Must(store->OpenTable(OptionsOf("weights")));
    words = Must(store->OpenTable(OptionsOf("words")));
    ids = Must(store->OpenTable(OptionsOf("ids")));
    commit = Commit();
    commit.Accumulate(*weights, numbers, vectors)
        .Insert(*words, strings, texts);
  }

  TempDir root;
  std::optional<Store> store;
  std::optional<AnyTable> weights, words, ids;
  Commit commit;
  const Rows rows = {{1, 5}, {2, 290}, {30, 7}, {100, 8}, {101, 280}};
  const Array numbers = KeysOf("weights", rows);
  const Array vectors = ValuesOf("weights", rows);
  const Array strings = KeysOf("words", rows);
  const Array texts = ValuesOf("words", rows);
  Array found_texts = texts;
  std::vector<int64_t> found_ids = std::vector<int64_t>(rows.size());
  const TableName counts = {"", "counts"};
  const TableName other = {"", "other"};
  const TableName words_name = {"", "words"};
  const TableChanges changes = Alteration(1);
  const TableOptions extra = OptionsOf("extra");
  const std::string delta = root / TheSpecimen().delta.snapshot;
  const std::string file = root / "new.stow";
};

struct Operation {
  const char* name;
  absl::Status (*run)(Scene&);
};

class FailingAllocation : public testing::TestWithParam<Operation> {};

TEST_P(FailingAllocation, IsAStatusAndChangesNothing) {
  Scene twin;
  ASSERT_OK(GetParam().run(twin));
  const std::array outcomes = {TheSpecimen().model(),
                               Must(ReadModel(*twin.store))};

  // The quick mode takes longer strides as it goes.
  Random random(Seed());
  auto scene = std::make_unique<Scene>();
  int faults = 0;
  for (int64_t nth = 1;;
       nth += 1 + Scale(random() % (nth / 8 + 1), 0), ++faults) {
    absl::Status status;
    const bool met =
        FailAllocation(nth, [&] { status = GetParam().run(*scene); });
    SCOPED_TRACE(fmt::format("allocation {}: {}", nth, status.ToString()));
    if (absl::IsResourceExhausted(status)) {
      ASSERT_OK(CheckAmong(Must(ReadModel(*scene->store)), {&outcomes[0], 1}));
      continue;
    }
    ASSERT_TRUE(status.ok() || absl::IsUnknown(status));
    const auto allowed = std::span(outcomes).subspan(status.ok() ? 1 : 0);
    if (status.ok()) {
      ASSERT_OK(CheckSame(ReadTables(*scene->store), outcomes[1].tables));
    }
    scene->store->Close().IgnoreError();
    ASSERT_OK(CheckAmong(Must(Inspect(scene->root.path())), allowed));
    if (!met) break;
    scene = std::make_unique<Scene>();
  }
  EXPECT_GT(faults, 0);
  fmt::print("count: {} failed allocations\n", faults);
}

const Operation kOperations[] = {
    {"Find",
     [](Scene& s) { return s.words->Find(s.strings, s.texts, s.found_texts); }},
    {"Insert", [](Scene& s) { return s.words->Insert(s.strings, s.texts); }},
    {"Remove", [](Scene& s) { return s.words->Remove(s.strings); }},
    {"Commit", [](Scene& s) { return s.store->Apply(s.commit); }},
    {"AssignIds",
     [](Scene& s) { return s.ids->AssignIds(s.strings, s.found_ids); }},
    {"Create", [](Scene& s) { return s.store->OpenTable(s.extra).status(); }},
    {"Drop",
     [](Scene& s) { return s.store->DropTable({.shared_name = "counts"}); }},
    {"Replace", [](Scene& s) { return s.words->Replace(s.strings, s.texts); }},
    {"Rename",
     [](Scene& s) { return s.store->RenameTable(s.counts, s.other); }},
    {"Copy", [](Scene& s) { return s.store->CopyTable(s.counts, s.other); }},
    {"Alter",
     [](Scene& s) { return s.store->AlterTable(s.words_name, s.changes); }},
    {"Snapshot",
     [](Scene& s) { return s.store->WriteSnapshot(s.file).status(); }},
    {"Restore", [](Scene& s) { return s.store->Restore(s.delta); }},
};

INSTANTIATE_TEST_SUITE_P(Allocation, FailingAllocation,
                         testing::ValuesIn(kOperations),
                         [](const auto& info) { return info.param.name; });

TEST(Allocation, ATrainingStepIsTakenWholeOrNotAtAll) {
  const TempDir root;
  const Store store = Must(Store::Open(StoreIn(root.path())));
  const Embedding rows = Must(Embedding::Open(
      store,
      {.shared_name = "t", .key_dtype = DType::kString, .value_shape = {1}}));
  const Optimizer adagrad =
      Must(Optimizer::Open(store, rows, OptimizerKind::kAdagrad));
  const std::vector<std::string> keys = {"a", std::string(99, 'b'), "a"};
  const std::vector<float> ones(keys.size(), 1);
  const std::vector<Gradient> gradients = {{keys, ones}};
  absl::Status status;
  int64_t nth = 0;
  while (FailAllocation(++nth, [&] {
    Commit commit;
    status = adagrad.Step(gradients, {}, commit);
    if (status.ok()) status = store.Apply(commit);
  })) {
    if (status.ok()) break;
    ASSERT_TRUE(absl::IsResourceExhausted(status)) << nth << ": " << status;
    for (const TableInfo& table : Must(store.ListTables()))
      ASSERT_EQ(table.rows, 0) << nth;
  }
  EXPECT_GT(nth, 20);
  EXPECT_EQ(Must(adagrad.Steps()), 1);
  EXPECT_EQ(Must(rows.table().Size()), 2);
}

TEST(Allocation, AFeedGoesOnOnceThereIsMemoryAgain) {
  std::atomic<int64_t> feeder_allocations_left = INT64_MAX;
  // The store's clock is the way into its threads.
  const auto clock = [&] {
    std::array<char, 16> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    if (std::string_view(name.data()) == "stow-feeder") {
      thread_local const AllocationWatch watch([&](size_t) {
        if (!IsInsideRocksDb() && --feeder_allocations_left < 0)
          throw std::bad_alloc();
      });
    }
    return absl::Now();
  };
  const TempDir root;
  const Store store = Must(
      Store::Open(StoreIn(root.path()),
                  {.clock = clock, .feed_interval = absl::Milliseconds(1)}));
  const auto table =
      Must(store.OpenTable<int64_t, int64_t>({.shared_name = "t"}));
  const auto followed = Must(Must(View::Follow(StoreIn(root.path())))
                                 .GetTable<int64_t, int64_t>({"", "t"}));
  for (int64_t round = 0; round < Scale(4, 40); ++round) {
    // From some allocation on, all fail, even those that report a failure.
    feeder_allocations_left = 1 + round * 37;
    for (int64_t write = 0; feeder_allocations_left > -2; ++write) {
      ASSERT_OK(table.Put(1, write));
      absl::SleepFor(absl::Milliseconds(1));
    }
    feeder_allocations_left = INT64_MAX;
    ASSERT_OK(table.Put(0, round));
    ASSERT_TRUE(Eventually([&] { return Must(followed.Get(0)) == round; }));
  }
}

TEST(Allocation, AFoldThatFailsLeavesWritesGoingAndCanBeTriedAgain) {
  Scene scene;
  int faults = 0;
  for (int64_t nth = 1;; nth += Scale(1 + nth / 16, 1), ++faults) {
    ASSERT_OK(scene.words->Insert(scene.strings, scene.texts)) << nth;
    const Model before = Must(ReadModel(*scene.store));
    absl::Status status;
    const bool met =
        FailAllocation(nth, [&] { status = scene.store->Compact(); });
    ASSERT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
    ASSERT_OK(scene.store->Compact()) << nth;
    ASSERT_OK(CheckAmong(Must(ReadModel(*scene.store)), {&before, 1}));
    if (!met) break;
  }
  EXPECT_GT(faults, 10);
  fmt::print("count: {} failed allocations\n", faults);
}

}  // namespace
}  // namespace stowtable::test
