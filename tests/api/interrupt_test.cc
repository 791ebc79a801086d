// Long calls that are told to stop, as the command and Python do for Ctrl-C.

#include "base/interrupt.h"

#include <array>
#include <future>
#include <thread>

#include "api/fixture.h"
#include "base/status.h"

namespace stowtable {
namespace {

// Runs `call` as if Ctrl-C had come before it, so that its first check stops
// it.
absl::Status AfterCtrlC(const std::function<absl::Status()>& call) {
  const InterruptScope scope([](Holding) { return false; });
  CatchAsStatus([]() -> absl::Status {
    while (true) CheckInterrupt();
  }).IgnoreError();
  return call();
}

// Holds off a table's other writers while it lives.
class OpenTransaction {
 public:
  explicit OpenTransaction(const IntTable& table)
      : thread_([this, table] {
          EXPECT_OK(table.Update([this](Transaction&) {
            holding_.set_value();
            release_.get_future().wait();
            return absl::OkStatus();
          }));
        }) {
    holding_.get_future().wait();
  }
  ~OpenTransaction() {
    release_.set_value();
    thread_.join();
  }

 private:
  std::promise<void> holding_;
  std::promise<void> release_;
  std::thread thread_;
};

using Interrupts = StoreTest;

TEST_F(Interrupts, LongCallsStopAndChangeNothing) {
  Reopen({.memory_budget = kTinyBudget});
  const IntTable table = OpenInts();
  const Ints keys = Range(0, 5000);
  ASSERT_OK(table.Replace(keys, keys));
  ASSERT_OK(table.Put(0, 0));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  const IntMap before = Content(table);
  const auto viewed =
      Must(Must(store_.GetView()).GetTable<int64_t, int64_t>({"", "t"}));
  const Ints others = Range(1, 5001);
  Ints out(keys.size());
  const std::function<absl::Status()> calls[] = {
      [&] { return table.Find(keys, -1, out); },
      [&] { return viewed.Find(keys, -1, out); },
      [&] { return table.Insert(keys, others); },
      [&] { return table.Accumulate(keys, others); },
      [&] { return table.Remove(keys); },
      [&] { return table.Replace(keys, others); },
      [&] { return store_.Apply(Commit().Insert(table, keys, others)); },
      [&] { return store_.WriteSnapshot(dir_ / "new.stow").status(); },
      [&] { return store_.Restore(dir_ / "s.stow"); }};
  for (const auto& call : calls) {
    EXPECT_ERROR(AfterCtrlC(call), kCancelled, "") << &call - calls;
  }
  EXPECT_TRUE(Holds(table, before));
  EXPECT_OK(table.Put(1, 2));
}

TEST_F(Interrupts, WaitsForATableEnd) {
  const IntTable table = OpenInts("t", {.time_to_live = absl::Seconds(1)});
  ASSERT_OK(table.Put(1, 1));
  const OpenTransaction transaction(table);
  seconds_ = 10;
  EXPECT_ERROR(AfterCtrlC([&] { return table.Put(2, 2); }), kCancelled, "");
  EXPECT_ERROR(AfterCtrlC([&] {
                 return store_.DropTable({"", "t"});
               }),
               kCancelled, "");
  // It waits for a sweep, which waits for the transaction.
  EXPECT_ERROR(AfterCtrlC([&] { return store_.Compact(); }), kCancelled, "");
}

// The writers queue in a row. The second gives up when it has come to lead the
// others, and the fourth while it is still behind the first.
TEST_F(Interrupts, AWriterThatStopsDoesNotFailThoseQueuedWithIt) {
  const IntTable table = OpenInts();
  std::optional<OpenTransaction> transaction(table);
  std::array<std::atomic<bool>, 4> asked{};
  std::array<std::atomic<bool>, 4> stop{};
  std::vector<std::future<absl::Status>> writes;
  for (int i = 0; i < 4; ++i) {
    writes.push_back(std::async(std::launch::async, [&, i] {
      const InterruptScope scope([&, i](Holding) {
        asked[i] = true;
        return !stop[i];
      });
      return table.Put(i, i);
    }));
    EXPECT_TRUE(Eventually([&] { return asked[i].load(); }));
  }
  for (const int i : {3, 0, 1}) {
    stop[i] = true;
    EXPECT_ERROR(writes[i].get(), kCancelled, "");
  }
  transaction.reset();
  EXPECT_OK(writes[2].get());
  EXPECT_TRUE(Holds(table, {{2, 2}}));
}

TEST_F(Interrupts, AProgressCallbackIsAskedEvenWhileNoRowsAreCounted) {
  const IntTable table = OpenInts();
  const OpenTransaction transaction(table);
  int calls = 0;
  Loader loader = Must(store_.Load(
      table.options(),
      {.mode = LoadMode::kMerge,
       .progress = [&calls](int64_t, int64_t) { return ++calls < 3; }}));
  ASSERT_OK(loader.Add(Ints{1}, Ints{1}));
  EXPECT_ERROR(loader.Finish(), kCancelled, "");
}

TEST(InterruptibleSort, StopsOnTheWay) {
  Ints numbers = Range(0, 200'000);
  const absl::Status status = AfterCtrlC([&] {
    return CatchAsStatus([&] {
      SortInterruptibly(numbers.begin(), numbers.end(), std::greater<>());
      return absl::OkStatus();
    });
  });
  EXPECT_ERROR(status, kCancelled, "");
}

TEST_F(Interrupts, ALoaderRefusesARepeatLongBeforeItsEnd) {
  Loader loader =
      Must(store_.Load({.shared_name = "t", .value_dtype = DType::kInt64}));
  absl::Status status = loader.Add(Ints{8, 7, 7, 8}, Ints(4));
  for (int64_t key = 10; status.ok() && key < 10'000; ++key) {
    status = loader.Add(Ints{key}, Ints{0});
  }
  EXPECT_ERROR(status, kInvalidArgument, "row 3: the key 7 repeats row 2");
  EXPECT_EQ(loader.Finish().status(), status);
  EXPECT_TRUE(Names().empty());
}

}  // namespace
}  // namespace stowtable
