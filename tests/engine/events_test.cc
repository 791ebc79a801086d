#include <fmt/format.h>

#include <filesystem>
#include <future>
#include <mutex>

#include "api/fixture.h"

namespace stowtable {
namespace {

using Kind = Event::Kind;

class Listening : public StoreTest {
 protected:
  void TearDown() override { store_.Close().IgnoreError(); }
  void Listen(
      StoreOptions options = {}, const std::function<void()>& also = [] {}) {
    options.on_event = [this, also](const Event& event) {
      {
        const std::lock_guard lock(mutex_);
        events_.push_back(event);
      }
      also();
    };
    Reopen(options);
  }
  std::vector<Event> Heard(Kind kind) {
    const std::lock_guard lock(mutex_);
    std::vector<Event> events = events_;
    std::erase_if(events,
                  [kind](const Event& event) { return event.kind != kind; });
    return events;
  }
  bool Hears(Kind kind) {
    return Eventually([&] { return !Heard(kind).empty(); });
  }

  std::mutex mutex_;
  std::vector<Event> events_;
};

TEST_F(Listening, FoldsMergesAndSnapshotsHaveAllBeenToldByClose) {
  Listen();
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(OpenInts().Insert(Range(0, 1000), Ints(1000, round)));
    ASSERT_OK(store_.Compact());
  }
  const SnapshotInfo info = Must(store_.WriteSnapshot(dir_ / "s.stow"));
  ASSERT_OK(store_.Close());
  ASSERT_EQ(Heard(Kind::kFold).size(), 2);
  for (const Kind kind : {Kind::kFold, Kind::kMerge}) {
    const Event event = Heard(kind).at(0);
    EXPECT_EQ(event.table, (TableName{"localhost", "t"}));
    EXPECT_NE(event.message.find("table \"t\""), std::string::npos);
    EXPECT_GE(event.bytes, 16'000);
    EXPECT_GT(event.duration, absl::ZeroDuration());
    EXPECT_EQ(event.time, Now());
  }
  EXPECT_EQ(Heard(Kind::kSnapshot).at(0).bytes, info.bytes);
  EXPECT_TRUE(Heard(Kind::kError).empty());
}

TEST_F(Listening, StallsAreSummedUp) {
  Listen({.durability = Durability::kProcessCrash,
          .max_journal_bytes = kTinyJournal});
  const IntTable table = OpenInts();
  while (Must(store_.Stats()).stalls < 20)
    ASSERT_OK(table.Insert(Range(0, 100), Range(0, 100)));
  const absl::Duration stalled = Must(store_.Stats()).stall_time;
  ASSERT_OK(store_.Close());
  absl::Duration told;
  for (const Event& event : Heard(Kind::kStall)) told += event.duration;
  EXPECT_EQ(told, stalled);
}

TEST_F(Listening, AJobThatKeepsFailingAndStoppedWritesAreEachToldOnce) {
  test::WriteFile(dir_ / "file", "");
  Listen({.snapshots = {.changed_bytes = 1, .folder = dir_ / "file/backups"}});
  ASSERT_OK(OpenInts().Put(1, 1));
  ASSERT_TRUE(Hears(Kind::kError));
  absl::SleepFor(absl::Milliseconds(300));
  ASSERT_EQ(Heard(Kind::kError).size(), 1);
  EXPECT_EQ(Heard(Kind::kError)[0].error,
            Must(store_.Stats()).background_error);

  std::filesystem::remove_all(path_);
  EXPECT_FALSE(store_.Close().ok());
  EXPECT_EQ(std::ranges::count_if(Heard(Kind::kError),
                                  [](const Event& event) {
                                    return event.message.starts_with(
                                        "writing failed");
                                  }),
            1);
}

TEST_F(Listening, AStoreOfRelease1TellsOfItsMigration) {
  ASSERT_OK(store_.Close());
  std::filesystem::remove_all(path_);
  std::filesystem::copy(test::SourcePath("tests/compatibility/v1/store"), path_,
                        std::filesystem::copy_options::recursive);
  Listen();
  ASSERT_OK(store_.Compact());
  ASSERT_OK(store_.Close());
  const std::vector<Event> events = Heard(Kind::kMigration);
  ASSERT_GE(events.size(), 2);
  EXPECT_EQ(events.front().table, std::nullopt);
  EXPECT_NE(events.back().table, std::nullopt);
}

TEST_F(Listening, ASlowCallbackHoldsNothingUpAndLearnsWhatItMissed) {
  std::promise<void> go;
  Listen({}, [wait = go.get_future().share()] { wait.wait(); });
  for (int i = 0; i < 1100; ++i)
    ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  go.set_value();
  ASSERT_OK(store_.Close());
  EXPECT_EQ(Heard(Kind::kError).at(0).message,
            fmt::format("{} events were dropped, as the callback was too slow",
                        1100 - Heard(Kind::kSnapshot).size()));
}

TEST_F(Listening, TheCallbackMayThrowWriteAndClose) {
  std::promise<void> closed;
  Listen({}, [&, calls = std::make_shared<int>()] {
    if (++*calls == 1) throw std::runtime_error("the user's own");
    if (*calls > 2) return;
    EXPECT_OK(OpenInts().Put(1, 2));
    EXPECT_OK(store_.Close());
    closed.set_value();
  });
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  closed.get_future().wait();
  Reopen();
  EXPECT_TRUE(Holds(OpenInts(), {{1, 2}}));
}

}  // namespace
}  // namespace stowtable
