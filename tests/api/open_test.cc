// Opening and closing stores, and who may hold one.

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "api/fixture.h"

namespace stowtable {
namespace {

using Opening = StoreTest;

TEST_F(Opening, ModesSayWhetherTheStoreMayExist) {
  const std::string path = dir_ / "new";
  EXPECT_ERROR(Store::Open(path, {.mode = OpenMode::kMustExist}), kNotFound,
               path);
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_OK(Store::Open(path, {.mode = OpenMode::kMustBeNew}));
  EXPECT_ERROR(Store::Open(path, {.mode = OpenMode::kMustBeNew}),
               kAlreadyExists, path);
  EXPECT_OK(Store::Open(path, {.mode = OpenMode::kMustExist}));
}

TEST_F(Opening, ParentsAreNotCreated) {
  EXPECT_ERROR(Store::Open(dir_ / "a/b"), kNotFound, "a/b");
  EXPECT_FALSE(std::filesystem::exists(dir_ / "a"));
}

TEST_F(Opening, OtherPeoplesFilesAreLeftAlone) {
  const test::TempDir other;
  test::WriteFile(other / "thesis.txt", "mine");
  EXPECT_ERROR(Store::Open(other.path()), kFailedPrecondition, other.path());
  EXPECT_FALSE(Store::Open(other / "thesis.txt").ok());
  EXPECT_EQ(
      std::distance(std::filesystem::directory_iterator(other.path()), {}), 1);
  EXPECT_EQ(test::ReadFile(other / "thesis.txt"), "mine");
}

TEST_F(Opening, ASecondWriterIsRefusedWithTheHoldersPid) {
  std::filesystem::create_directory_symlink(path_, dir_ / "link");
  const std::string pid = std::to_string(::getpid());
  for (const std::string& path : {path_, path_ + "/./", dir_ / "link"}) {
    EXPECT_ERROR(Store::Open(path), kUnavailable, pid);
    EXPECT_OK(View::Open(path));
  }
  EXPECT_OK(OpenInts().Put(1, 1));
}

TEST_F(Opening, ATableKeepsItsStoreOpen) {
  const std::string path = dir_ / "new";
  {
    const IntTable table =
        Must(Must(Store::Open(path))
                 .OpenTable<int64_t, int64_t>({.shared_name = "t"}));
    EXPECT_ERROR(Store::Open(path), kUnavailable, "");
    EXPECT_OK(table.Put(1, 2));
  }
  EXPECT_TRUE(
      Holds(Must(IntTable::From(Must(Store::Open(path)).GetTable({"", "t"}))),
            {{1, 2}}));
}

TEST_F(Opening, RowsSurviveAtEitherDurability) {
  IntMap wanted;
  for (const Durability durability :
       {Durability::kProcessCrash, Durability::kPowerLoss}) {
    Reopen({.durability = durability});
    const int64_t key = std::ssize(wanted);
    ASSERT_OK(OpenInts().Put(key, 7));
    wanted[key] = 7;
    Reopen();
    EXPECT_TRUE(Holds(OpenInts(), wanted));
  }
}

TEST_F(Opening, EveryCallFailsAfterClose) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Put(1, 1));
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  Loader loader = Must(store_.Load({.shared_name = "loaded"}));
  ASSERT_OK(store_.Close());
  EXPECT_OK(store_.Close());
  Ints out(1);
  int call = 0;
  for (const absl::Status& status :
       {table.Get(1).status(),
        table.Contains(1).status(),
        table.Size().status(),
        table.Info().status(),
        table.Export().status(),
        table.Stats().status(),
        table.Put(1, 2),
        table.Erase(1),
        table.Replace(1, 1),
        table.Accumulate(1, 1),
        table.FindOrInsert(2, 0, out),
        table.AssignIds(2, out),
        table.WaitUntilWarm(),
        store_.Sync(),
        store_.OpenTable({.shared_name = "u"}).status(),
        store_.GetTable({"", "t"}).status(),
        store_.ListTables().status(),
        store_.DropTable({"", "t"}),
        store_.ResetContainer(""),
        store_.Apply(Commit().Remove(table, out)),
        store_.Load({.shared_name = "u"}).status(),
        loader.Finish().status(),
        store_.GetView().status(),
        store_.WriteSnapshot(dir_ / "u").status(),
        store_.Restore(dir_ / "s.stow"),
        store_.Compact(),
        store_.Stats().status()}) {
    EXPECT_ERROR(status, kFailedPrecondition, "closed") << "call " << call;
    ++call;
  }
  // The old handles are still about, and must not hold the directory.
  Reopen();
  EXPECT_TRUE(Holds(OpenInts(), {{1, 1}}));
  EXPECT_ERROR(table.Size(), kFailedPrecondition, "closed");
}

TEST_F(Opening, AForkedChildFailsCleanlyAndHoldsNoLock) {
  std::optional<IntTable> table = OpenInts();
  ASSERT_OK(table->Put(1, 1));
  int started[2];
  int finish[2];
  ASSERT_EQ(::pipe(started), 0);
  ASSERT_EQ(::pipe(finish), 0);
  char byte = 0;
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    ::alarm(60);
    ::close(finish[1]);
    ::close(started[1]);
    bool clean = ::read(finish[0], &byte, 1) == 0;
    for (const absl::Status& status :
         {table->Get(1).status(), table->Put(2, 2), table->Export().status(),
          store_.Sync(), store_.ListTables().status()}) {
      clean = clean && absl::IsFailedPrecondition(status);
    }
    // Neither may wait for threads that the child does not have.
    store_.Close().IgnoreError();
    table.reset();
    { const Store last = std::move(store_); }
    ::_exit(clean ? 0 : 1);
  }
  ::close(started[1]);
  EXPECT_EQ(::read(started[0], &byte, 1), 0);
  EXPECT_OK(table->Put(3, 3));
  Reopen();
  for (const int end : {started[0], finish[0], finish[1]}) ::close(end);
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(Holds(OpenInts(), {{1, 1}, {3, 3}}));
}

}  // namespace
}  // namespace stowtable
