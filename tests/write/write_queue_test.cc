#include "write/write_queue.h"

#include "support/pause.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

using internal::WriteQueue;
// Each write is known by its number of keys.
using Groups = std::vector<std::vector<size_t>>;

class Queue : public testing::Test {
 protected:
  // The first write commits alone, and takes until Release.
  void SetUp() override {
    first_ = Start([this] {
      return queue_.Run({Batch(), {}}, [this](WriteQueue::Group) {
        entered_.set_value();
        released_.get_future().wait();
        return OkStatus();
      });
    });
    entered_.get_future().wait();
  }
  void Release() {
    released_.set_value();
    EXPECT_OK(first_.get());
  }

  // Returns once the write is in the queue. If it leads a group, it gives them
  // all `result`.
  std::future<Status> Join(size_t keys, const Status& result = {},
                           const std::atomic<bool>* stop = nullptr) {
    auto done = Start([=, this] {
      const InterruptScope scope(
          [stop](Holding) { return stop == nullptr || !*stop; });
      // The queue never reads the rows.
      const Batch write{.removals = Column("", keys, size_t{8})};
      return queue_.Run({write, {}}, [&](WriteQueue::Group group) {
        groups_.emplace_back();
        for (const auto* member : group)
          groups_.back().push_back(member->changes.size());
        return result;
      });
    });
    EXPECT_TRUE(waiting_.WaitFor(++joined_));
    return done;
  }

  WriteQueue queue_;
  Groups groups_;

 private:
  SpotWatch waiting_{Spot::kWaitsInQueue};
  size_t joined_ = 0;
  std::promise<void> entered_;
  std::promise<void> released_;
  std::future<Status> first_;
};

TEST_F(Queue, WritesThatWaitShareOneCommitInOrderAndItsResult) {
  std::array writes = {Join(1, absl::UnknownError("torn")), Join(2), Join(3)};
  Release();
  for (auto& write : writes) EXPECT_ERROR(write.get(), kUnknown, "torn");
  EXPECT_EQ(groups_, (Groups{{1, 2, 3}}));
}

TEST_F(Queue, AGroupIsBoundedButAnyOneWriteGoes) {
  constexpr size_t kHuge = 2 << 20;
  std::array writes = {Join(1), Join(2), Join(kHuge), Join(3)};
  Release();
  for (auto& write : writes) EXPECT_OK(write.get());
  EXPECT_EQ(groups_, (Groups{{1, 2}, {kHuge}, {3}}));
}

TEST_F(Queue, AnInterruptedLeaderHandsItsGroupOn) {
  std::array writes = {Join(1, absl::CancelledError("")), Join(2), Join(3)};
  Release();
  EXPECT_ERROR(writes[0].get(), kCancelled, "");
  EXPECT_OK(writes[1].get());
  EXPECT_OK(writes[2].get());
  EXPECT_EQ(groups_, (Groups{{1, 2, 3}, {2, 3}}));
}

TEST_F(Queue, AnInterruptedWaiterLeavesWithoutBeingWritten) {
  std::atomic<bool> stop = false;
  std::array writes = {Join(1), Join(2, {}, &stop), Join(3)};
  stop = true;
  EXPECT_ERROR(writes[1].get(), kCancelled, "");
  Release();
  EXPECT_OK(writes[0].get());
  EXPECT_OK(writes[2].get());
  EXPECT_EQ(groups_, (Groups{{1, 3}}));
}

}  // namespace
}  // namespace stowtable::test
