#include "write/back_pressure.h"

#include "absl/time/clock.h"
#include "support/pause.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

class Pressure : public testing::Test {
 protected:
  Status Admit(uint64_t cost, absl::Time deadline = absl::InfiniteFuture()) {
    return journal_.Admit(cost, deadline, [this] {
      ++polls_;
      return OkStatus();
    });
  }
  // Returns once the write is waiting.
  std::future<Status> StartHeld(uint64_t cost) {
    auto admitted = Start([this, cost] { return Admit(cost); });
    while (polls_ == 0) std::this_thread::yield();
    return admitted;
  }

  internal::BackPressure journal_{1000};
  std::atomic<int> polls_ = 0;
};

TEST_F(Pressure, NobodyWaitsAndNoFoldIsDueBelowHalf) {
  journal_.Add(400);
  EXPECT_OK(Admit(100));
  EXPECT_EQ(polls_, 0);
  EXPECT_EQ(journal_.stalls(), 0U);
  EXPECT_FALSE(journal_.FoldIsDue());
  journal_.Add(100);
  EXPECT_TRUE(journal_.FoldIsDue());
}

TEST_F(Pressure, AboveHalfAWriteIsDelayedButNeedsNoFold) {
  journal_.NoteFold(1000, absl::Seconds(100));
  journal_.Add(900);
  EXPECT_OK(Admit(50));
  EXPECT_GT(polls_, 0);
  EXPECT_EQ(journal_.stalls(), 1U);
}

TEST_F(Pressure, AWriteThatDoesNotFitWaitsForAFold) {
  journal_.Add(300);
  auto admitted = StartHeld(800);
  EXPECT_TRUE(journal_.HoldsWriters());
  EXPECT_TRUE(journal_.FoldIsDue()) << "though the journal is under half full";
  journal_.Remove(100);
  EXPECT_OK(admitted.get());
  EXPECT_FALSE(journal_.HoldsWriters());
  EXPECT_FALSE(journal_.FoldIsDue());
}

TEST_F(Pressure, SmallWritesQueueBehindOneLargerThanTheBound) {
  journal_.Add(1);
  auto large = StartHeld(5000);
  EXPECT_ERROR(Admit(1, absl::Now() + absl::Milliseconds(30)),
               kDeadlineExceeded, "nothing was written");
  journal_.Remove(1);
  EXPECT_OK(large.get());
  EXPECT_OK(Admit(1, absl::InfinitePast()));
}

TEST_F(Pressure, AnErrorOrAnExceptionFromThePollLeavesTheLine) {
  journal_.Add(1000);
  const absl::Time never = absl::InfiniteFuture();
  EXPECT_ERROR(journal_.Admit(1, never, [] { return Invalid("closed"); }),
               kInvalidArgument, "closed");
  EXPECT_THROW(journal_.Admit(1, never, []() -> Status { throw Interrupted(); })
                   .IgnoreError(),
               Interrupted);
  EXPECT_FALSE(journal_.HoldsWriters());
}

TEST_F(Pressure, FoldsThatKeepFailingEndTheWait) {
  journal_.Add(1000);
  const auto fail_a_fold = [this] {
    journal_.NoteFailedFold(absl::ResourceExhaustedError("no room"));
    return OkStatus();
  };
  EXPECT_ERROR(journal_.Admit(1, absl::Now() + absl::Seconds(60), fail_a_fold),
               kResourceExhausted,
               "cannot be folded; nothing was written: no room");
}

}  // namespace
}  // namespace stowtable::test
