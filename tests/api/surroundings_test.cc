// A store among limits, file modes, odd mounts and other people's tidying.

#include "support/surroundings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "api/fixture.h"
#include "base/file.h"

namespace stowtable {
namespace {

namespace fs = std::filesystem;

IntTable IntsOf(const Store& store, const std::string& name = "t") {
  return Must(store.OpenTable<int64_t, int64_t>({.shared_name = name}));
}

IntMap ContentAt(const std::string& path) {
  return Content(
      Must(Must(View::Open(path)).GetTable<int64_t, int64_t>({"", "t"})));
}

// It has a folded row and one in its log.
void MakeStore(const std::string& path, int64_t value = 1) {
  const Store store = Must(Store::Open(path));
  ASSERT_OK(IntsOf(store).Put(1, value));
  ASSERT_OK(store.Compact());
  ASSERT_OK(IntsOf(store).Put(2, value));
}

std::map<std::string, std::string> FilesIn(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    files[fs::relative(entry, folder)] = test::ReadFile(entry.path());
  }
  return files;
}

size_t CountNamed(const std::string& folder, std::string_view part) {
  return std::ranges::count_if(Must(ListDirectory(folder)),
                               [part](const std::string& name) {
                                 return name.find(part) != std::string::npos;
                               });
}

TEST(Descriptors, ThreeStoresOf700TablesFitUnder1024) {
  constexpr int kTables = 700;
  const test::TempDir root;
  const test::DescriptorLimit limit(1024);
  std::vector<Store> stores;
  for (const char* name : {"a", "b", "c"}) {
    const Store& store = stores.emplace_back(Must(Store::Open(root / name)));
    // Loading gives each table files of its own, which the lookups then open.
    for (int i = 0; i < kTables; ++i) {
      Loader loader = Must(store.Load(
          {.shared_name = std::to_string(i), .value_dtype = DType::kInt64}));
      ASSERT_OK(loader.Add(Ints{1}, Ints{i}));
      ASSERT_OK(loader.Finish());
    }
  }
  for (const Store& store : stores) {
    const View view = Must(store.GetView());
    for (int i = 0; i < kTables; ++i) {
      const TableName name{"", std::to_string(i)};
      ASSERT_EQ(Must(Must(view.GetTable<int64_t, int64_t>(name)).Get(1)), i);
    }
    EXPECT_OK(IntsOf(store, "0").Put(2, 2));
  }
  EXPECT_LT(Must(ListDirectory("/proc/self/fd")).size(), 512);
}

TEST(Descriptors, AWriteNeedsNone) {
  const test::TempDir root;
  IntsOf(Must(Store::Open(root / "store")));
  const IntTable table = IntsOf(Must(Store::Open(root / "store")));
  const test::DescriptorLimit limit(0);
  EXPECT_OK(table.Put(3, 3));
}

using Upheaval = void (*)(const std::string& store, const std::string& spare);

// Each leaves at the store's path nothing, or a part of it, or `spare`.
const std::pair<const char*, Upheaval> kUpheavals[] = {
    {"Deleted", [](const auto& store, const auto&) { fs::remove_all(store); }},
    {"DatabaseDeleted",
     [](const auto& store, const auto&) { fs::remove_all(store + "/db"); }},
    {"LogDeleted",
     [](const auto& store, const auto&) {
       for (const auto& file : fs::directory_iterator(store + "/db")) {
         if (file.path().extension() == ".log") fs::remove(file);
       }
     }},
    {"Replaced",
     [](const auto& store, const auto& spare) {
       fs::rename(store, store + ".old");
       fs::rename(spare, store);
     }},
};

class Displaced : public StoreTest, public testing::WithParamInterface<size_t> {
 protected:
  void SetUp() override {
    MakeStore(dir_ / "spare", 7);
    spare_files_ = FilesIn(dir_ / "spare");
    Reopen({.durability = Durability::kProcessCrash});
    ASSERT_OK(table_.emplace(OpenInts()).Put(1, 1));
    ASSERT_OK(store_.Sync());
    kUpheavals[GetParam()].second(path_, dir_ / "spare");
  }
  void TearDown() override {
    store_.Close().IgnoreError();
    if (!fs::exists(dir_ / "spare")) {
      EXPECT_TRUE(FilesIn(path_) == spare_files_) << "the newcomer was changed";
    }
  }

  static constexpr char kCause[] = "deleted, moved or replaced";
  std::optional<IntTable> table_;
  std::map<std::string, std::string> spare_files_;
};

TEST_P(Displaced, TheNextSyncSaysSo) {
  EXPECT_ERROR(store_.Sync(), kFailedPrecondition, kCause);
  EXPECT_ERROR(table_->Put(2, 2), kFailedPrecondition, kCause);
  EXPECT_EQ(Must(table_->Get(1)), 1);
}

TEST_P(Displaced, CloseSaysSo) {
  table_->Put(2, 2).IgnoreError();
  EXPECT_ERROR(store_.Close(), kFailedPrecondition, kCause);
}

TEST_P(Displaced, WritesStopUnasked) {
  EXPECT_TRUE(
      Eventually([&] { return !Must(store_.Stats()).write_error.ok(); }));
  EXPECT_ERROR(table_->Put(2, 2), kFailedPrecondition, kCause);
}

TEST_P(Displaced, WorkThatMakesFilesFails) {
  EXPECT_FALSE(store_.Compact().ok());
  EXPECT_FALSE(table_->Replace(3, 3).ok());
}

INSTANTIATE_TEST_SUITE_P(Folder, Displaced,
                         testing::Range<size_t>(0, std::size(kUpheavals)),
                         [](const auto& info) {
                           return kUpheavals[info.param].first;
                         });

TEST(Parent, NeedNotBeListable) {
  const test::TempDir root;
  fs::create_directories(root / "shut/store");
  fs::create_directories(root / "shut/backups");
  fs::create_directory(root / "dropbox");
  ::chmod((root / "shut").c_str(), 0111);
  ::chmod((root / "dropbox").c_str(), 0333);
  EXPECT_TRUE(test::PassesUnprivileged([&] {
    ASSERT_FALSE(ListDirectory(root / "shut").ok());
    MakeStore(root / "shut/store");
    MakeStore(root / "dropbox/store");
    const Store store = Must(Store::Open(
        root / "shut/store",
        {.snapshots = {.changed_bytes = 1, .folder = root / "shut/backups"}}));
    ASSERT_OK(IntsOf(store).Put(3, 3));
    EXPECT_OK(store.WriteSnapshot(root / "dropbox/s.stow"));
    EXPECT_TRUE(Eventually([&] {
      return View::Open(root / "shut/backups").ok() ||
             !Must(store.Stats()).background_error.ok();
    }));
    EXPECT_OK(Must(store.Stats()).background_error);
  }));
  for (const char* name : {"shut", "dropbox"}) {
    ::chmod((root / name).c_str(), 0700);
  }
}

TEST(Mounts, AStoreOnAReadOnlyOneCanBeViewed) {
  const test::Mount disk("tmpfs", "");
  SKIP_UNLESS_MOUNTED(disk);
  MakeStore(disk / "store");
  disk.MakeReadOnly();
  EXPECT_OK(Must(View::Open(disk / "store")).Verify());
  EXPECT_EQ(ContentAt(disk / "store"), (IntMap{{1, 1}, {2, 1}}));
  EXPECT_FALSE(Must(Store::Recover(disk / "store", {.dry_run = true})).needed);
  EXPECT_ERROR(Store::Open(disk / "store"), kFailedPrecondition, "Read-only");
}

TEST(Mounts, AStoreInALowerLayerCanBeRecovered) {
  const test::TempDir layers;
  for (const char* name : {"lower", "upper", "work"}) {
    fs::create_directory(layers / name);
  }
  MakeStore(layers / "lower/store");
  fs::remove(layers / "lower/store/STORE");
  const auto damaged = FilesIn(layers / "lower/store/db");
  const test::Mount disk("overlay",
                         "redirect_dir=off,lowerdir=" + layers / "lower" +
                             ",upperdir=" + layers / "upper" +
                             ",workdir=" + layers / "work");
  SKIP_UNLESS_MOUNTED(disk);
  const RecoveryReport report = Must(Store::Recover(disk / "store"));
  EXPECT_TRUE(FilesIn(report.set_aside) == damaged);
  EXPECT_EQ(ContentAt(disk / "store"), (IntMap{{1, 1}, {2, 1}}));
  const Store store = Must(Store::Open(disk / "store"));
  EXPECT_OK(IntsOf(store).Put(3, 3));
  EXPECT_OK(store.Sync());
}

// RocksDB 7.8 deletes the first two of these even when it opens for reading.
TEST(Reading, DeletesNothing) {
  const test::TempDir root;
  const std::string path = root / "store";
  MakeStore(path);
  for (const char* name : {"000001.sst.trash", "000002.log.trash", "000900.sst",
                           "000901.blob", "000902.dbtmp", "scratch/1.sst"}) {
    test::WriteFile(path + "/db/" + name, "stray");
  }
  const auto before = FilesIn(path);
  EXPECT_OK(Must(View::Open(path)).Verify());
  EXPECT_TRUE(FilesIn(path) == before);

  fs::rename(path + "/STORE", root / "STORE");
  EXPECT_TRUE(Must(Store::Recover(path, {.dry_run = true})).needed);
  fs::rename(root / "STORE", path + "/STORE");
  EXPECT_TRUE(FilesIn(path) == before);
}

using HeldLock = StoreTest;

TEST_F(HeldLock, TheMessageSaysWhenThisProcessIsTheHolder) {
  EXPECT_ERROR(Store::Open(path_), kUnavailable, "(this one)");
}

TEST_F(HeldLock, AnotherContainersProcessIsNotThisOne) {
  ASSERT_OK(store_.Close());
  const File stranger = Must(File::Open(path_, O_RDONLY));
  ASSERT_EQ(::flock(stranger.fd(), LOCK_EX), 0);
  const std::string pid = std::to_string(::getpid());
  // Release 1 notes no namespace.
  for (const std::string& note : {pid + "\n", pid + "\npid:[1]\n"}) {
    test::WriteFile(path_ + "/LOCK", note);
    EXPECT_ERROR(Store::Open(path_), kUnavailable,
                 "process " + pid + " of another container");
  }
}

using Leftovers = StoreTest;

TEST_F(Leftovers, OpeningWithoutWritingPilesUpNoLogs) {
  ASSERT_OK(OpenInts().Put(1, 1));
  for (int i = 0; i < 10; ++i) Reopen();
  EXPECT_LE(CountNamed(path_ + "/db", ".log"), 2);
  EXPECT_TRUE(Holds(OpenInts(), {{1, 1}}));
}

TEST_F(Leftovers, OpeningRemovesWhatAKillLeftInTheStore) {
  ASSERT_OK(store_.Close());
  test::WriteFile(path_ + "/db/OPTIONS-000004.dbtmp", "half");
  fs::create_directories(path_ + "/db.new/scratch");
  Reopen();
  EXPECT_EQ(CountNamed(path_ + "/db", "dbtmp"), 0);
  EXPECT_FALSE(fs::exists(path_ + "/db.new"));
}

TEST_F(Leftovers, WritingAFileRemovesThoseOfDeadWritersBesideIt) {
  const PendingFile alive = Must(PendingFile::Create(dir_ / "other"));
  test::WriteFile(dir_ / ".stowtable-pending-1", "half");
  fs::create_directories(dir_ / ".stowtable-pending-2/shards");
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  EXPECT_EQ(CountNamed(dir_.path(), "pending"), 1);
  EXPECT_TRUE(fs::exists(alive.temporary_path()));
}

TEST_F(Leftovers, ATableInTheJournalAloneHasASize) {
  ASSERT_OK(OpenInts().Insert(Range(0, 1000), Range(0, 1000)));
  OpenInts("empty");
  ASSERT_OK(store_.Close());
  const View view = Must(View::Open(path_));
  const auto size_of = [&view](const char* name) {
    return Must(Must(view.GetTable({"", name})).Stats()).disk_bytes;
  };
  EXPECT_GE(size_of("t"), 16'000);
  EXPECT_LE(size_of("t"), 20'000);
  EXPECT_EQ(size_of("empty"), 0);
}

}  // namespace
}  // namespace stowtable
