// Views of a folder, one step at a time. readers_test.cc has the races.

#include "snapshot/folder.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "snapshot/views.h"

namespace stowtable::test {
namespace {

TEST(Folder, TheNewestIsByTimeWhateverTheNames) {
  const TempDir dir;
  WriteVersion(dir / "a", 2);
  WriteVersion(dir / "b", 3);
  WriteVersion(dir / "c", 1);
  WriteVersion(dir / ".stowtable-pending-0", 4);
  WriteFile(dir / "notes.txt", "not a snapshot");
  fs::create_directory(dir / "sub.stow");
  EXPECT_EQ(VersionIn(NumbersIn(Must(View::Open(dir.path())))), 3);
}

TEST(Folder, ADeltaIsNewerThanItsParentWhateverTheClock) {
  const TempDir dir;
  FakeTable table = FakeTable::Numbers("t", 1);
  ASSERT_OK(ViewOf({table}, 100).WriteSnapshot(dir / "z"));
  table.Put(0, 1);
  ASSERT_OK(ViewOf({table}, 5).WriteSnapshot(dir / "b", {.base = dir / "z"}));
  EXPECT_OK(Holds(dir.path(), {table}));
  // A merged file takes its delta's place in that order.
  ASSERT_OK(Must(View::Open(dir / "b")).WriteSnapshot(dir / "a"));
  fs::remove(dir / "b");
  EXPECT_OK(Holds(dir.path(), {table}));
}

TEST(Folder, WithNoCompleteChainTheNewestFileSaysWhy) {
  const TempDir dir;
  WriteSmall(dir / "0", {});
  WriteSmall(dir / "1", {}, dir / "0");
  fs::remove(dir / "0");
  EXPECT_ERROR(View::Open(dir.path()), kNotFound, R"(is a delta of "0")");
}

TEST(Folder, ANewerFormatIsAnErrorOnlyIfThatFileIsTheNewest) {
  const TempDir dir;
  WriteVersion(dir / "1", 1);
  const View view = Must(View::Open(dir.path()));
  WriteVersion(dir / "2", 2);
  std::string bytes = ReadFile(dir / "2");
  bytes[offsetof(snapshot::Header, version)] = 2;
  RepairChecksums(bytes);
  WriteFile(dir / "2", bytes);
  EXPECT_ERROR(view.Refresh(), kUnimplemented, "version 2");
  EXPECT_EQ(VersionIn(NumbersIn(view)), 1);
  WriteVersion(dir / "3", 3);
  EXPECT_TRUE(Must(view.Refresh()));
}

TEST(Refresh, MovesTablesAndLeavesCursors) {
  const TempDir dir;
  WriteVersion(dir / "1", 1);
  const View view = Must(View::Open(dir.path()));
  const View of_file = Must(View::Open(dir / "1"));
  const auto table = NumbersIn(view);
  Cursor cursor = Must(table.Export());
  EXPECT_FALSE(Must(view.Refresh()));

  WriteVersion(dir / "2", 2);
  fs::remove(dir / "1");
  EXPECT_EQ(VersionIn(table), 1);
  EXPECT_TRUE(Must(view.Refresh()));
  EXPECT_EQ(VersionIn(table), 2);
  EXPECT_EQ(view.Snapshots().at(0).path, dir / "2");
  EXPECT_FALSE(Must(view.Refresh()));
  EXPECT_FALSE(Must(of_file.Refresh()));

  Array keys;
  Array values;
  ASSERT_EQ(Must(cursor.Next(keys, values)), 10U);
  EXPECT_EQ(values.as<int64_t>()[0], 1);
}

TEST(Refresh, WaitsUntilEveryFileOfAChainHasArrived) {
  const TempDir source;
  const TempDir replica;
  WriteVersion(replica / "1.stow", 1);
  const View view = Must(View::Open(replica.path()));
  FakeTable table = FakeTable::Numbers("t", 10, 2);
  ASSERT_OK(ViewOf({table}, 2).WriteSnapshot(source / "2.stow"));
  table.Put(0, 3);
  ASSERT_OK(ViewOf({table}, 3)
                .WriteSnapshot(source / "3.stow", {.base = source / "2.stow"}));
  // The delta comes first.
  for (const char* name : {"3.stow", "2.stow"}) {
    const std::string bytes = ReadFile(source / name);
    for (size_t size = 0; size < bytes.size(); size += 16) {
      WriteFile(replica / name, bytes.substr(0, size));
      ASSERT_FALSE(Must(view.Refresh())) << name << " at " << size;
      ASSERT_EQ(VersionIn(NumbersIn(Must(View::Open(replica.path())))), 1);
    }
    WriteFile(replica / name, bytes);
  }
  EXPECT_TRUE(Must(view.Refresh()));
  EXPECT_EQ(VersionIn(NumbersIn(view)), 3);
}

TEST(Refresh, NeverMovesBackwards) {
  const TempDir dir;
  WriteVersion(dir / "b", 2);
  const View view = Must(View::Open(dir.path()));
  ASSERT_OK(view.WriteSnapshot(dir / "c"));
  EXPECT_FALSE(Must(view.Refresh())) << "the same snapshot by another name";
  fs::remove(dir / "c");
  WriteVersion(dir / "b", 1);
  EXPECT_FALSE(Must(view.Refresh()));
  fs::remove(dir / "b");
  EXPECT_FALSE(Must(view.Refresh()));
  fs::remove(dir.path());
  EXPECT_ERROR(view.Refresh(), kNotFound, dir.path());
  EXPECT_EQ(VersionIn(NumbersIn(view)), 2);
}

TEST(Refresh, FollowsOneFileThatIsReplaced) {
  const TempDir dir;
  WriteVersion(dir / "latest", 1);
  const View view = Must(View::Open(dir.path()));
  WriteVersion(dir / "latest", 2);
  EXPECT_TRUE(Must(view.Refresh()));
  EXPECT_EQ(VersionIn(NumbersIn(view)), 2);
}

TEST(Refresh, KeepsTheFilesItStillNeedsAndLetsGoOfTheRest) {
  const TempDir dir;
  WriteVersion(dir / "1", 1);
  const View view = Must(View::Open(dir.path()));
  const auto idle = NumbersIn(view);
  const std::weak_ptr first = internal::ContentOf(view)->chain->last().blocks;
  ASSERT_OK(view.WriteSnapshot(dir / "2", {.base = dir / "1"}));
  ASSERT_TRUE(Must(view.Refresh()));
  EXPECT_FALSE(first.expired());
  WriteVersion(dir / "3", 3);
  ASSERT_TRUE(Must(view.Refresh()));
  EXPECT_TRUE(first.expired());
}

TEST(Refresh, ATableThatWentOrChangedTypeIsNotFoundUntilItIsBack) {
  const TempDir dir;
  WriteVersion(dir / "1", 1);
  const View view = Must(View::Open(dir.path()));
  const auto table = NumbersIn(view);
  ASSERT_OK(ViewOf({}, 2).WriteSnapshot(dir / "2"));
  ASSERT_TRUE(Must(view.Refresh()));
  EXPECT_ERROR(table.Get(0), kNotFound, R"(has no table "t")");
  ASSERT_OK(
      ViewOf({FakeTable({.shared_name = "t"})}, 3).WriteSnapshot(dir / "3"));
  ASSERT_TRUE(Must(view.Refresh()));
  EXPECT_ERROR(table.Size(), kNotFound, "is now int64 -> float32");
  WriteVersion(dir / "4", 4);
  ASSERT_TRUE(Must(view.Refresh()));
  EXPECT_EQ(VersionIn(table), 4);
}

TEST(Refresh, WorksInAChildForkedAmongBusyReaders) {
  const TempDir dir;
  WriteVersion(dir / "1", 1);
  const View view = Must(View::Open(dir.path()));
  const auto table = NumbersIn(view);
  WriteVersion(dir / "2", 2);
  std::atomic<int> reads = 0;
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) reads += VersionIn(table) == 1 ? 1 : 0;
  });
  // After its first read the thread allocates nothing, so it cannot be holding
  // a lock of a sanitizer's allocator.
  while (reads == 0) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    const pid_t child = ::fork();
    if (child == 0) {
      ::alarm(60);
      const bool sound = VersionIn(table) == 1 && Must(view.Refresh()) &&
                         VersionIn(table) == 2 && view.Verify().ok();
      ::_exit(sound ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(::waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
  EXPECT_EQ(VersionIn(table), 1);
}

TEST(NewestVerified, SkipsDamagedFilesAndTheirDeltasWithOneMessageEach) {
  const TempDir dir;
  WriteVersion(dir / "1.stow", 1);
  WriteVersion(dir / "2.stow", 2);
  const View second = Must(View::Open(dir / "2.stow"));
  ASSERT_OK(second.WriteSnapshot(dir / "3.stow", {.base = dir / "2.stow"}));
  DamageRows(dir / "2.stow");
  WriteFile(dir / "4.stow", "");
  WriteFile(dir / "notes.txt", "");

  std::vector<std::string> skipped;
  const View view = MakeView(internal::ViewContent::Of(
      Must(snapshot::OpenNewestVerified(dir.path(), {}, skipped))));
  EXPECT_EQ(VersionIn(NumbersIn(view)), 1);
  ASSERT_EQ(skipped.size(), 3U);
  EXPECT_TRUE(skipped[0].starts_with(dir / "4.stow")) << skipped[0];
  EXPECT_TRUE(skipped[1].starts_with(dir / "3.stow")) << skipped[1];
  EXPECT_TRUE(skipped[2].starts_with(dir / "2.stow")) << skipped[2];

  const auto cancel = [](int64_t, int64_t) { return false; };
  EXPECT_ERROR(snapshot::OpenNewestVerified(dir.path(), cancel, skipped),
               kCancelled, "");
  DamageRows(dir / "1.stow");
  EXPECT_ERROR(snapshot::OpenNewestVerified(dir.path(), {}, skipped), kNotFound,
               "no snapshot that verifies");
  EXPECT_ERROR(snapshot::OpenNewestVerified(dir / "none", {}, skipped),
               kNotFound, dir / "none");
}

TEST(FeedFolder, AMergedFileIsPreferredAndTakenUpByAnIdleReader) {
  const test::TempDir dir;
  const auto path = [&](int64_t order, uint64_t steps) {
    return dir / snapshot::FeedName(order, steps);
  };
  std::vector tables = {test::FakeTable::Numbers("t", 10)};
  for (int step = 1; step <= 3; ++step) {
    tables[0].Put(0, step);
    test::WriteSmall(path(step, 1), tables, step > 1 ? path(step - 1, 1) : "");
  }
  const View idle = test::Must(View::Open(dir.path()));
  ASSERT_OK(test::Must(View::Open(path(2, 1))).WriteSnapshot(path(2, 2)));
  EXPECT_EQ(test::Must(View::Open(dir.path())).Snapshots().front().path,
            path(2, 2));

  std::filesystem::remove(path(1, 1));
  EXPECT_FALSE(test::Must(idle.Refresh()));
  EXPECT_EQ(idle.Snapshots().front().path, path(2, 2));
}

}  // namespace
}  // namespace stowtable::test
