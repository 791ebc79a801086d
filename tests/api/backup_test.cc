#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "api/fixture.h"
#include "base/file.h"

namespace stowtable {
namespace {

class Backup : public StoreTest {
 protected:
  // F for each full file and d for each delta, oldest first.
  std::string Kinds() const {
    std::string kinds;
    for (const std::string& name : Must(ListDirectory(folder_)))
      kinds += name.ends_with("-full.stow")    ? "F"
               : name.ends_with("-delta.stow") ? "d"
                                               : "?";
    return kinds;
  }
  // Through a view, as from cron.
  absl::StatusOr<SnapshotInfo> BackUp(const BackupOptions& options) {
    EXPECT_OK(OpenInts().Put(++writes_, 1));
    return Must(View::Open(path_)).WriteBackup(folder_, options);
  }
  IntMap Saved() const {
    return Content(
        Must(Must(View::Open(folder_)).GetTable<int64_t, int64_t>({"", "t"})));
  }

  const std::string folder_ = dir_ / "backups";
  int64_t writes_ = 0;
};

TEST_F(Backup, ChoosesFullOrDeltaAndKeepsSoManyChains) {
  for (const char* kinds :
       {"F", "Fd", "Fdd", "FddF", "FddFd", "FddFdd", "FddF"}) {
    ASSERT_OK(BackUp({.chains_kept = 2, .deltas_per_chain = 2}));
    EXPECT_EQ(Kinds(), kinds);
    EXPECT_EQ(Saved(), Content(OpenInts()));
  }
}

TEST_F(Backup, DeletesNothingUnlessAskedAndNeverAUsersFile) {
  for (int i = 0; i < 3; ++i) ASSERT_OK(BackUp({.deltas_per_chain = 0}));
  ASSERT_OK(store_.WriteSnapshot(folder_ + "/mine.stow"));
  EXPECT_EQ(Kinds(), "FFF?");
  ASSERT_OK(BackUp({.chains_kept = 1}));
  EXPECT_EQ(Kinds(), "Fd?");
}

TEST_F(Backup, DamageStartsANewChainAndSavesTheOlderOnes) {
  ASSERT_OK(BackUp({}));
  const std::string path = Must(BackUp({.deltas_per_chain = 0})).path;
  std::string bytes = test::ReadFile(path);
  bytes[100] ^= 1;
  test::WriteFile(path, bytes);
  EXPECT_ERROR(BackUp({.chains_kept = 2}), kDataLoss, "after writing");
  EXPECT_EQ(Kinds(), "FFF");
  EXPECT_EQ(Saved(), Content(OpenInts()));
}

TEST_F(Backup, AnotherStoreStartsAChainAndDeletesNoneOfOurs) {
  ASSERT_OK(BackUp({}));
  const Store other = Must(Store::Open(dir_ / "other"));
  const BackupOptions only_one{.chains_kept = 1, .deltas_per_chain = 0};
  ASSERT_OK(other.WriteBackup(folder_, {.chains_kept = 1}));
  ASSERT_OK(other.WriteBackup(folder_, only_one));
  EXPECT_EQ(Kinds(), "FF");
  const std::string first = folder_ + "/" + Must(ListDirectory(folder_))[0];
  EXPECT_EQ(Must(View::Open(first)).ListTables().size(), 1);
  ASSERT_OK(BackUp(only_one));
  EXPECT_EQ(Kinds(), "FF");
  EXPECT_FALSE(std::filesystem::exists(first));
}

TEST_F(Backup, WhatCouldCostOlderBackupsIsRefused) {
  OpenInts("other");
  ASSERT_OK(BackUp({}));
  EXPECT_ERROR(BackUp({.tables = {{"", "t"}}}), kFailedPrecondition, "other");
  EXPECT_ERROR(BackUp({.chains_kept = -1}), kInvalidArgument, "negative");
  EXPECT_ERROR(store_.WriteBackup(path_), kInvalidArgument, "is a store");
  EXPECT_ERROR(store_.WriteBackup(path_ + "/db/"), kInvalidArgument,
               "is a store");
  const File other = Must(File::Open(folder_, O_RDONLY));
  ASSERT_EQ(::flock(other.fd(), LOCK_EX), 0);
  EXPECT_ERROR(BackUp({}), kUnavailable, "another backup");
  EXPECT_EQ(Kinds(), "F");
}

}  // namespace
}  // namespace stowtable
