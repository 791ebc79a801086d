// Readers beside each other, and beside a writer that trims the folder.

#include <atomic>
#include <numeric>
#include <thread>

#include "engine/auto_snapshots.h"
#include "snapshot/views.h"

namespace stowtable::test {
namespace {

TEST(SnapshotReaders, RaceToTouchEachChunkFirst) {
  const TempDir dir;
  const std::vector tables = {FakeTable::Numbers("t", 1000, 7)};
  WriteSmall(dir / "s", tables);
  const View view = Must(View::Open(dir / "s"));
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread(
        [&] { EXPECT_OK(Compare(tables, internal::ContentOf(view)->tables)); });
  }
}

constexpr int64_t kRows = 20;
constexpr int64_t kLastVersion = 100;

// The value that all rows of the table share.
int64_t WholeVersion(const Table<int64_t, int64_t>& table) {
  std::vector<int64_t> keys(kRows);
  std::iota(keys.begin(), keys.end(), 0);
  std::vector<int64_t> values(kRows);
  EXPECT_OK(table.Find(keys, -1, values));
  EXPECT_EQ(values, std::vector<int64_t>(kRows, values[0]));
  return values[0];
}

// Each table is read after the other, so if they did not move together, or if
// the view went back, the versions would fall.
void Follow(const View& view) {
  const std::array tables = {NumbersIn(view, "a"), NumbersIn(view, "b")};
  for (int64_t seen = 0; seen < kLastVersion && !testing::Test::HasFailure();) {
    ASSERT_OK(view.Refresh());
    for (const auto& table : tables) {
      const int64_t version = WholeVersion(table);
      ASSERT_GE(version, seen);
      seen = version;
    }
  }
}

void OpenAgainAndAgain(const std::string& folder) {
  for (int64_t seen = 0; seen < kLastVersion && !testing::Test::HasFailure();) {
    const absl::StatusOr<View> view = View::Open(folder);
    ASSERT_OK(view);
    seen = WholeVersion(NumbersIn(*view, "a"));
  }
}

TEST(SnapshotReaders, FollowAWriterThatKeepsOneShortChain) {
  const TempDir dir;
  internal::AutoSnapshots writer({.changed_bytes = 1,
                                  .folder = dir.path(),
                                  .deltas_per_chain = 2,
                                  .chains_kept = 1},
                                 {});
  std::vector tables = {FakeTable::Numbers("a", 0), FakeTable::Numbers("b", 0)};
  const auto publish = [&](int64_t version) {
    for (int64_t key = 0; key < kRows; ++key) {
      for (FakeTable& table : tables) table.Put(key, version);
    }
    return writer.Tick(version, [&] { return ViewOf(tables); }, {});
  };
  ASSERT_OK(publish(1));
  const View view = Must(View::Open(dir.path()));
  const std::jthread one(Follow, view);
  const std::jthread two(Follow, view);
  const std::jthread opener(OpenAgainAndAgain, dir.path());
  for (int64_t version = 2; version <= kLastVersion; ++version) {
    ASSERT_OK(publish(version));
  }
}

TEST(Published, EachReplacementWinsOnceAndOldValuesGo) {
  constexpr int kThreads = 4;
  constexpr int kSteps = 5000;
  auto first = std::make_shared<const int>(0);
  const std::weak_ptr watched = first;
  internal::Published<int> counter(first);
  first.reset();
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&counter] {
      for (int done = 0; done < kSteps;) {
        const auto old = counter.Get();
        done += counter.Replace(old, std::make_shared<int>(*old + 1)) ? 1 : 0;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(*counter.Get(), kThreads * kSteps);
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace stowtable::test
