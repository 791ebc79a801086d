#include "base/threads/bypass.h"

#include <atomic>
#include <thread>
#include <vector>

#include "base/threads/mutex.h"
#include "support/support.h"

namespace stowtable {
namespace {

class Bypassing : public testing::Test {
 protected:
  void SetUp() override {
    Knock(1000);
    EXPECT_FALSE(IsOpen()) << "it has not been prepared";
    mutex_.bypass().PrepareIfWanted();
    Knock(1);
    if (!IsOpen()) GTEST_SKIP() << "the kernel has no membarrier";
  }
  void Knock(int times) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    mutex_.lock(/*shared=*/true);
    while (times-- > 0) mutex_.bypass().Knock();
    mutex_.unlock(/*shared=*/true);
  }
  Bypass::Visit Visit() { return {mutex_.bypass(), internal::reader_number}; }
  bool IsOpen() { return static_cast<bool>(Visit()); }

  SharedMutex mutex_{LockRank::kLeaf};
};

TEST_F(Bypassing, AWriteClosesItUntilManyReadsHaveKnocked) {
  { const MutexLock lock(mutex_); }
  Knock(10);
  EXPECT_FALSE(IsOpen());
  Knock(1000);
  EXPECT_TRUE(IsOpen());
}

TEST_F(Bypassing, AThreadThatEndsLeavesItsSlotAndItsCountToAnother) {
  for (int i = 0; i < 300; ++i) {
    std::thread([this] {
      EXPECT_FALSE(IsOpen()) << "it has no slot yet";
      Knock(1);
      Bypass::Visit visit = Visit();
      EXPECT_TRUE(visit);
      visit.Count();
    }).join();
  }
  EXPECT_EQ(mutex_.bypass().count(), 300U);
}

TEST_F(Bypassing, AWriterWaitsForAReaderThatIsInside) {
  std::atomic<bool> wrote = false;
  std::thread writer;
  {
    const Bypass::Visit visit = Visit();
    writer = std::thread([&] {
      const MutexLock lock(mutex_);
      wrote = true;
    });
    // Time can only make this pass wrongly, never fail.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_FALSE(wrote);
  }
  writer.join();
  EXPECT_TRUE(wrote);
}

TEST_F(Bypassing, ReadersNeverSeeHalfAWrite) {
  std::vector<int> numbers(64);
  std::atomic<bool> done = false;
  const auto read = [&] {
    while (!done) {
      if (Bypass::Visit visit = Visit(); visit) {
        EXPECT_EQ(numbers.front(), numbers.back());
        visit.Count();
      } else {
        Knock(100);
      }
    }
  };
  std::thread first(read);
  std::thread second(read);
  for (int round = 0; round < 200; ++round) {
    const uint64_t before = mutex_.bypass().count();
    while (mutex_.bypass().count() == before) std::this_thread::yield();
    const MutexLock lock(mutex_);
    for (int& number : numbers) ++number;
  }
  done = true;
  first.join();
  second.join();
}

}  // namespace
}  // namespace stowtable
