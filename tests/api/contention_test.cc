// Calls that could wait for ever.

#include <atomic>
#include <thread>

#include "api/fixture.h"

namespace stowtable {
namespace {

using Contention = StoreTest;

TEST_F(Contention, SmallWritesDoNotStarveOneLargerThanTheJournal) {
  Reopen(
      {.durability = Durability::kProcessCrash, .max_journal_bytes = 64 << 10});
  const IntTable small = OpenInts("small");
  const IntTable large = OpenInts("large");
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (int64_t i = 0; !done; ++i) EXPECT_OK(small.Put(i % 100, i));
  });
  EXPECT_TRUE(Eventually([&] { return Must(small.Size()) == 100; }));
  const Ints keys = Range(0, 10'000);
  for (int round = 0; round < 3; ++round) {
    EXPECT_OK(large.Insert(keys, keys, {absl::Now() + absl::Seconds(60)}));
  }
  done = true;
  writer.join();
}

TEST_F(Contention, AProgressCallbackCannotCloseOrWrite) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(1, 1));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  int calls = 0;
  const Progress meddle = [&](int64_t, int64_t) {
    ++calls;
    EXPECT_ERROR(store_.Close(), kFailedPrecondition, "callback");
    EXPECT_ERROR(table.Put(2, 2), kFailedPrecondition, "callback");
    return true;
  };
  ASSERT_OK(store_.Restore(dir_ / "s.stow", {.progress = meddle}));
  Loader loader = Must(store_.Load(
      table.options(), {.mode = LoadMode::kMerge, .progress = meddle}));
  ASSERT_OK(loader.Add(Ints{3}, Ints{3}));
  ASSERT_OK(loader.Finish());
  EXPECT_EQ(calls, 2);
  EXPECT_TRUE(Holds(table, {{1, 1}, {3, 3}}));
}

}  // namespace
}  // namespace stowtable
