// Threads racing on one store. Also run under ThreadSanitizer.

#include <algorithm>
#include <functional>
#include <random>
#include <thread>

#include "api/fixture.h"
#include "stowtable/ops.h"

namespace stowtable {
namespace {

using Job = std::function<void()>;

// Runs each of `once`, and repeats each of `meanwhile` until they are all done.
void RunTogether(const std::vector<Job>& once,
                 const std::vector<Job>& meanwhile = {}) {
  std::atomic<size_t> running = once.size();
  std::vector<std::thread> threads;
  threads.reserve(once.size() + meanwhile.size());
  for (const Job& job : meanwhile) {
    threads.emplace_back([&] {
      do {
        job();
        // There may be fewer cores than threads.
        absl::SleepFor(absl::Microseconds(50));
      } while (running > 0 && !testing::Test::HasFailure());
    });
  }
  for (const Job& job : once) {
    threads.emplace_back([&] {
      job();
      --running;
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The one value that all of `keys` have, or -1 if all are absent.
int64_t Version(const IntTable& table, const Ints& keys) {
  const Ints values = Lookup(table, keys);
  EXPECT_EQ(values, Ints(keys.size(), values[0]));
  return values[0];
}

class Race : public TinyStoreTest {
 protected:
  static constexpr int kThreads = 4;

  // Runs `job` on each thread, with its number and the keys in its own order.
  void OnEachThread(const std::function<void(int, const Ints&)>& job) const {
    std::vector<Job> jobs;
    std::mt19937_64 random(test::Seed());
    for (int thread = 0; thread < kThreads; ++thread) {
      Ints keys = keys_;
      std::ranges::shuffle(keys, random);
      jobs.emplace_back([=] { job(thread, keys); });
    }
    RunTogether(jobs);
  }

  // Uses a table in every way. A call must work or fail with `code`.
  std::vector<Job> Users(const IntTable& table, absl::StatusCode code) const {
    const auto allow = [code](const absl::Status& status) {
      EXPECT_TRUE(status.ok() || status.code() == code) << status;
    };
    return {[=, this] {
              Ints out(keys_.size());
              allow(table.Find(keys_, -1, out));
              allow(table.Stats().status());
              allow(table.WaitUntilWarm());
            },
            [=, this] { allow(table.Accumulate(keys_, keys_)); },
            [=, this] {
              allow(store_.Apply(Commit().Insert(table, keys_, keys_)));
              allow(table.Replace(keys_, keys_));
            },
            [=] { allow(table.Rows().status()); },
            [=, this] {
              allow(store_.WriteSnapshot(dir_ / "s.stow").status());
              allow(store_.Compact());
              allow(store_.Stats().status());
            }};
  }

  const Ints keys_ = Range(0, 120);
};
STOWTABLE_WITH_AND_WITHOUT_BUDGET(Race);

TEST_P(Race, ReadersSeeWholeBatchesAndNeverGoBack) {
  const IntTable table = OpenInts();
  std::atomic<int64_t> acknowledged = -1;
  const Job write = [&] {
    for (int64_t version = 0; version < test::Steps(150); ++version) {
      ASSERT_OK(table.Insert(keys_, Ints(keys_.size(), version)));
      acknowledged = version;
      // Other rows push these out of a small cache and make the index grow.
      const Ints others = Range(1000 + version * 40, 1040 + version * 40);
      ASSERT_OK(table.Insert(others, others));
    }
  };
  const Job read = [&] {
    const int64_t floor = acknowledged;
    EXPECT_GE(Version(table, keys_), floor);
    EXPECT_EQ(Must(table.Size()) % 40, 0);
  };
  RunTogether({write}, {read, read});
}

TEST_P(Race, AMissNeverBringsBackARemovedRow) {
  const IntTable table = OpenInts();
  const Job write = [&] {
    for (int64_t version = 0; version < 60; ++version) {
      ASSERT_OK(table.Insert(keys_, Ints(keys_.size(), version)));
      ASSERT_EQ(Version(table, keys_), version);
      ASSERT_OK(table.Remove(keys_));
      ASSERT_EQ(Version(table, keys_), -1);
    }
  };
  const Job read = [&] { Version(table, keys_); };
  const Job scan = [&] { EXPECT_EQ(Content(table).size() % keys_.size(), 0U); };
  RunTogether({write}, {read, read, scan});
}

TEST_P(Race, CommitsAreWholeToReadersViewsAndSnapshots) {
  const IntTable a = OpenInts("a");
  const IntTable b = OpenInts("b");
  const Ints ones(keys_.size(), 1);
  // The two writers name the tables in opposite orders.
  const auto writer = [&](const IntTable& first,
                          const IntTable& second) -> Job {
    return [&] {
      Commit commit;
      commit.Accumulate(first, keys_, ones).Accumulate(second, keys_, ones);
      for (int i = 0; i < 50; ++i) ASSERT_OK(store_.Apply(commit));
    };
  };
  const auto expect_together = [&](const View& view) {
    EXPECT_EQ(Version(Must(view.GetTable<int64_t, int64_t>({"", "a"})), keys_),
              Version(Must(view.GetTable<int64_t, int64_t>({"", "b"})), keys_));
  };
  const Job read = [&] {
    const int64_t first = Version(a, keys_);
    const int64_t second = Version(b, keys_);
    EXPECT_LE(first, second);
    EXPECT_LE(second, Version(a, keys_));
  };
  std::string base;
  int files = 0;
  const Job snapshot = [&] {
    const std::string file = dir_ / std::to_string(files++);
    ASSERT_OK(store_.WriteSnapshot(file, {.base = base}));
    expect_together(Must(View::Open(file)));
    base = files % 4 == 0 ? "" : file;
  };
  RunTogether(
      {writer(a, b), writer(b, a)},
      {read, snapshot, [&] { expect_together(Must(store_.GetView())); }});
  EXPECT_EQ(Version(a, keys_), 100);
  EXPECT_EQ(Version(b, keys_), 100);
}

TEST_P(Race, RacingThreadsAgreeOnEachKey) {
  const IntTable firsts = OpenInts("firsts");
  const IntTable ids = OpenInts("ids");
  const IntTable sums = OpenInts("sums");
  std::vector<IntMap> saw_firsts(kThreads);
  std::vector<IntMap> saw_ids(kThreads);
  std::atomic<int64_t> stored = 0;
  OnEachThread([&](int thread, const Ints& keys) {
    for (size_t at = 0; at < keys.size(); at += 3) {
      const auto some = std::span(keys).subspan(at, 3);
      Ints first(3);
      Ints id(3);
      Mask found(3);
      ASSERT_OK(firsts.FindOrInsert(some, thread, first, found));
      ASSERT_OK(ids.AssignIds(some, id));
      ASSERT_OK(sums.Accumulate(some, {1, 1, 1}));
      stored += std::ranges::count(found, 0);
      for (size_t i = 0; i < 3; ++i) {
        saw_firsts[thread][some[i]] = first[i];
        saw_ids[thread][some[i]] = id[i];
      }
    }
  });
  EXPECT_EQ(stored, std::ssize(keys_));
  for (const IntMap& saw : saw_firsts) EXPECT_TRUE(Holds(firsts, saw));
  for (const IntMap& saw : saw_ids) EXPECT_TRUE(Holds(ids, saw));
  EXPECT_TRUE(std::ranges::is_permutation(Lookup(ids, keys_), keys_));
  EXPECT_EQ(Version(sums, keys_), kThreads);
}

TEST_P(Race, OneThreadTakesEachSparseTensor) {
  const ops::MapAttrs map{.shared_name = "map"};
  const Ints handles = Must(ops::AddManySparseToTensorsMap(
      store_, map,
      {{Array(DType::kInt64), {0, 2}},
       {Array(DType::kBool), {0}},
       {Array(Ints{std::ssize(keys_), 1}), {2}}}));
  std::atomic<int64_t> taken = 0;
  OnEachThread([&](int /*thread*/, const Ints& order) {
    for (const int64_t i : order) {
      const auto result = ops::TakeManySparseFromTensorsMap(
          store_, map, {Array(Ints{handles[i]}), {1}}, DType::kBool);
      taken += result.ok() ? 1 : 0;
    }
  });
  EXPECT_EQ(taken, std::ssize(handles));
}

TEST_P(Race, OpeningOneNameMakesOneTable) {
  OnEachThread([&](int thread, const Ints& /*keys*/) {
    for (int i = 0; i < 5; ++i) {
      ASSERT_OK(OpenInts(std::to_string(i)).Put(thread, 1));
      ASSERT_OK(OpenInts("", {.is_private = true}).Put(thread, 1));
    }
  });
  const std::vector<TableInfo> tables = Must(store_.ListTables());
  EXPECT_EQ(tables.size(), 5U);
  for (const TableInfo& table : tables) EXPECT_EQ(table.rows, kThreads);
}

TEST_P(Race, ReplaceAndRestoreShowOldOrNewAndNoError) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Replace(keys_, Ints(keys_.size(), 0)));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "zero.stow"));
  const Job replace = [&] {
    for (int64_t version = 1; version <= 10; ++version) {
      ASSERT_OK(table.Replace(keys_, Ints(keys_.size(), version)));
    }
  };
  const Job restore = [&] {
    for (int i = 0; i < 10; ++i) ASSERT_OK(store_.Restore(dir_ / "zero.stow"));
  };
  const Job read = [&] {
    EXPECT_GE(Version(table, keys_), 0);
    EXPECT_EQ(Must(table.Size()), std::ssize(keys_));
  };
  const Job scan = [&] { EXPECT_EQ(Content(table).size(), keys_.size()); };
  const Job write = [&] {
    EXPECT_OK(table.Accumulate(keys_, Ints(keys_.size(), 100)));
  };
  RunTogether({replace, restore}, {read, scan, write});
  const int64_t last = Version(table, keys_);
  ReopenTiny();
  EXPECT_EQ(Version(OpenInts(), keys_), last);
}

TEST_P(Race, ASweepSparesARowThatWasJustWritten) {
  const IntTable table = OpenInts("t", {.time_to_live = absl::Seconds(10)});
  const Job write = [&] {
    for (int64_t version = 0; version < 60; ++version) {
      seconds_ += 11;
      absl::SleepFor(absl::Microseconds(version * 40));
      ASSERT_OK(table.Insert(keys_, Ints(keys_.size(), version)));
      absl::SleepFor(absl::Milliseconds(2));
      ASSERT_EQ(Version(table, keys_), version);
    }
  };
  RunTogether({write}, {[&] { EXPECT_OK(store_.Compact()); }});
}

TEST_P(Race, ADropRacesWithEverything) {
  for (int round = 0; round < 8; ++round) {
    const Job drop = [&] {
      absl::SleepFor(absl::Milliseconds(3 * round));
      EXPECT_OK(store_.DropTable({"", "t"}));
    };
    RunTogether({drop}, Users(OpenInts(), absl::StatusCode::kNotFound));
    EXPECT_TRUE(Names().empty());
  }
  // A backlog left behind would stall later writers for ever.
  EXPECT_TRUE(
      Eventually([&] { return Must(store_.Stats()).journal_bytes == 0; }));
  EXPECT_OK(Must(store_.Stats()).write_error);
  ReopenTiny();
  EXPECT_TRUE(Names().empty());
}

TEST_P(Race, CloseRacesWithEverythingAndKeepsWhatWasAcknowledged) {
  int64_t acknowledged = 0;
  for (int round = 0; round < 8; ++round) {
    const IntTable counter = OpenInts("counter");
    std::vector<Job> users =
        Users(OpenInts(), absl::StatusCode::kFailedPrecondition);
    users.emplace_back([&] { acknowledged += counter.Accumulate(0, 1).ok(); });
    const Job close = [&] {
      absl::SleepFor(absl::Milliseconds(3 * round));
      EXPECT_OK(store_.Close());
    };
    RunTogether({close, close}, users);
    ReopenTiny();
    EXPECT_EQ(Must(OpenInts("counter").Get(0)).value_or(0), acknowledged);
  }
}

TEST_P(Race, WaitingWritersShareASync) {
  ReopenTiny(Durability::kPowerLoss);
  const IntTable table = OpenInts();
  constexpr int64_t kWriters = 16;
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(store_.Compact());
    const uint64_t before = Must(store_.Stats()).syncs;
    std::vector<std::thread> writers;
    // Holds the table as a slow disk would, so that the writers queue up.
    EXPECT_OK(table.Update([&](Transaction&) {
      for (int64_t key = 0; key < kWriters; ++key) {
        writers.emplace_back([&, key] { EXPECT_OK(table.Put(key, key)); });
      }
      absl::SleepFor(absl::Milliseconds(30));
      return absl::OkStatus();
    }));
    for (std::thread& writer : writers) writer.join();
    return Must(store_.Stats()).syncs - before < kWriters / 2;
  }));
  EXPECT_EQ(Lookup(table, Range(0, kWriters)), Range(0, kWriters));
}

TEST_P(Race, SyncedWritersAllLand) {
  ReopenTiny(Durability::kPowerLoss);
  OnEachThread([&](int thread, const Ints& keys) {
    const IntTable table = OpenInts(std::to_string(thread % 2));
    for (const int64_t key : keys) ASSERT_OK(table.Accumulate(key, 1));
  });
  ReopenTiny();
  EXPECT_EQ(Version(OpenInts("0"), keys_), kThreads / 2);
  EXPECT_EQ(Version(OpenInts("1"), keys_), kThreads / 2);
}

}  // namespace
}  // namespace stowtable
