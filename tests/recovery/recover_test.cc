// Store::Recover, and the automatic snapshots that it falls back on.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/status.h"
#include "recovery/io_watch.h"
#include "recovery/specimen.h"
#include "recovery/victim.h"
#include "support/support.h"

namespace stowtable::test {
namespace {

using TableSource = RecoveredTable::Source;

class Recover : public testing::Test {
 protected:
  void Delete(std::string_view part) {
    for (const std::string& path : PathsWith(image_, part)) image_.erase(path);
  }
  // Loses the last write, which was to "counts".
  void CutTheLog() { image_.at(PathsWith(image_, ".log").back())->pop_back(); }
  void DamageSnapshot(const Step& step) {
    std::string& bytes = *image_.at("store/snapshots/" + step.snapshot);
    bytes.replace(bytes.size() / 4, bytes.size() / 2, bytes.size() / 2, 'x');
  }
  RecoveryReport Recovered(const RecoverOptions& options = {}) {
    WriteImage(image_, root_.path());
    return Must(RecoverSpecimen(root_.path(), options));
  }
  void ExpectAllFrom(const RecoveryReport& report, const Step& snapshot) {
    for (const RecoveredTable& table : report.tables) {
      EXPECT_EQ(table.source, TableSource::kSnapshot);
      EXPECT_TRUE(table.snapshot.ends_with(snapshot.snapshot))
          << table.snapshot;
    }
    EXPECT_OK(
        CheckSame(Must(Inspect(root_.path())).tables, snapshot.after.tables));
  }

  const Specimen& specimen_ = TheSpecimen();
  Image image_ = specimen_.closed;
  const TempDir root_;
  const std::string store_ = StoreIn(root_.path());
};

TEST_F(Recover, LeavesASoundStoreAlone) {
  WriteImage(image_, root_.path());
  EXPECT_FALSE(Must(Store::Recover(store_)).needed);
  EXPECT_EQ(Changes(image_, ReadImage(root_.path())), "");
}

// "counts" becomes "totals", and a new table takes its old name.
class RecoverRenamed : public Recover {
 protected:
  void SetUp() override {
    WriteImage(image_, root_.path());
    const Store store = Must(Store::Open(store_, Timeless()));
    ASSERT_OK(store.RenameTable({"", "counts"}, {"", "totals"}));
    ASSERT_OK(store.OpenTable(OptionsOf("counts")));
  }
  std::map<std::string, TableSource> Sources() {
    std::map<std::string, TableSource> sources;
    for (const RecoveredTable& table : Must(Store::Recover(store_)).tables)
      sources[table.name.shared_name] = table.source;
    return sources;
  }
};

TEST_F(RecoverRenamed, FindsItUnderItsOldNameInASnapshot) {
  std::filesystem::remove_all(store_ + "/db");
  const auto sources = Sources();
  EXPECT_EQ(sources.at("totals"), TableSource::kSnapshot);
  EXPECT_EQ(sources.at("counts"), TableSource::kLost);
  EXPECT_EQ(Must(Inspect(root_.path())).tables.at("totals"),
            specimen_.delta.after.tables.at("counts"));
}

TEST_F(RecoverRenamed, FindsItInADatabaseThatHasLostTheRename) {
  const std::string floor = ReadFile(store_ + "/STORE");
  std::filesystem::remove_all(store_);
  WriteImage(image_, root_.path());
  WriteFile(store_ + "/STORE", floor);
  const auto sources = Sources();
  EXPECT_EQ(sources.at("totals"), TableSource::kIntact);
  EXPECT_EQ(sources.at("counts"), TableSource::kLost);
  EXPECT_EQ(Must(Inspect(root_.path())).tables.at("totals"),
            specimen_.model().tables.at("counts"));
}

TEST_F(Recover, RefusesAStoreThatIsOpen) {
  const Store store = Must(Store::Open(store_));
  EXPECT_ERROR(Store::Recover(store_), kUnavailable,
               std::to_string(::getpid()));
}

TEST_F(Recover, SalvagesWritesNewerThanTheSnapshot) {
  CutTheLog();
  const RecoveryReport report = Recovered();
  EXPECT_NE(report.damage, "");
  for (const RecoveredTable& table : report.tables) {
    const bool hit = table.name.shared_name == "counts";
    EXPECT_EQ(table.source,
              hit ? TableSource::kSalvaged : TableSource::kIntact);
    EXPECT_EQ(table.damage.empty(), !hit);
  }
  EXPECT_OK(
      CheckAmong(Must(Inspect(root_.path())), {&specimen_.past.end()[-2], 1}));
}

TEST_F(Recover, GarbageAfterTheManifestCostsNoWrite) {
  *image_.at(PathsWith(image_, "MANIFEST").back()) += kGarbageRecord;
  EXPECT_TRUE(Recovered().needed);
  EXPECT_OK(CheckAmong(Must(Inspect(root_.path())), {&specimen_.model(), 1}));
}

// Each flush closes a log, and the MANIFEST then lists it.
TEST_F(Recover, SalvagesADatabaseWithSeveralLogs) {
  WriteImage(image_, root_.path());
  Workload workload = specimen_.workload;
  Service service(root_.path(), kPlain, 1);
  ASSERT_OK(service.Open());
  for (const Action action :
       {Action::kAssignIds, Action::kFold, Action::kCreate, Action::kCommit,
        Action::kFold, Action::kCommit}) {
    ASSERT_OK(workload.Make(action, "extra").run(service));
  }
  ASSERT_OK(service.Close());
  image_ = ReadImage(root_.path());
  const std::vector<std::string> logs = PathsWith(image_, ".log");
  ASSERT_GT(logs.size(), 1);
  *image_.at(logs.back()) += kGarbageRecord;
  WriteImage(image_, root_.path());
  ASSERT_TRUE(Must(Store::Recover(store_)).needed);
  EXPECT_OK(CheckAmong(Must(Inspect(root_.path())), {&workload.model(), 1}));
}

TEST_F(Recover, KeepsTheDamagedDatabaseAsItWas) {
  CutTheLog();
  const RecoveryReport report = Recovered();
  Image database;
  const std::string prefix = "store/db/";
  for (const auto& [path, bytes] : image_) {
    if (path.starts_with(prefix)) database[path.substr(prefix.size())] = bytes;
  }
  EXPECT_EQ(Changes(database, ReadImage(report.set_aside)), "");
}

TEST_F(Recover, FallsBackOnTheNewestChain) {
  Delete("MANIFEST");
  ExpectAllFrom(Recovered(), specimen_.delta);
}

TEST_F(Recover, SkipsADamagedDelta) {
  Delete("MANIFEST");
  DamageSnapshot(specimen_.delta);
  const RecoveryReport report = Recovered();
  ExpectAllFrom(report, specimen_.snapshot);
  ASSERT_EQ(report.skipped_snapshots.size(), 1);
  EXPECT_NE(report.skipped_snapshots[0].find(specimen_.delta.snapshot),
            std::string::npos);
}

TEST_F(Recover, SnapshotOnlyTakesEveryTableFromOneInstant) {
  CutTheLog();
  ExpectAllFrom(Recovered({.snapshot_only = true}), specimen_.delta);
}

TEST_F(Recover, LooksInTheFolderGiven) {
  Delete("MANIFEST");
  Delete("store/snapshots/");
  ExpectAllFrom(Recovered({.snapshot_folder = root_.path()}), specimen_.delta);
}

TEST_F(Recover, IssuesNoIdASecondTime) {
  Delete("MANIFEST");
  Recovered();
  ASSERT_GT(specimen_.model().next_id, specimen_.delta.after.next_id);
  EXPECT_GE(Must(Inspect(root_.path())).next_id, specimen_.model().next_id);
}

TEST_F(Recover, ReportsATableThatIsLost) {
  Delete("store/snapshots/");
  // The largest file of rows is that of "weights". Its first block is data.
  const std::vector<std::string> files = PathsWith(image_, ".sst");
  const auto largest =
      std::max_element(files.begin(), files.end(), [&](auto& a, auto& b) {
        return image_.at(a)->size() < image_.at(b)->size();
      });
  image_.at(*largest)->replace(0, 4096, 4096, 'x');
  const RecoveryReport report = Recovered();
  ASSERT_EQ(report.tables.size(), specimen_.model().tables.size());
  for (const RecoveredTable& table : report.tables) {
    EXPECT_EQ(table.source, table.name.shared_name == "weights"
                                ? TableSource::kLost
                                : TableSource::kIntact);
  }
}

TEST_F(Recover, ChangesNothingWithNothingToBuildOn) {
  Delete("MANIFEST");
  DamageSnapshot(specimen_.snapshot);
  WriteImage(image_, root_.path());
  EXPECT_ERROR(Store::Recover(store_), kDataLoss, "snapshot");
  EXPECT_EQ(Changes(image_, ReadImage(root_.path())), "");
}

TEST_F(Recover, ADryRunReportsTheSameAndChangesNothing) {
  CutTheLog();
  WriteImage(image_, root_.path());
  const RecoveryReport plan = Must(Store::Recover(store_, {.dry_run = true}));
  EXPECT_EQ(Changes(image_, ReadImage(root_.path())), "");
  const RecoveryReport done = Must(RecoverSpecimen(root_.path()));
  EXPECT_TRUE(plan.needed);
  EXPECT_TRUE(std::equal(plan.tables.begin(), plan.tables.end(),
                         done.tables.begin(), done.tables.end(),
                         [](const auto& a, const auto& b) {
                           return a.name == b.name && a.source == b.source &&
                                  a.rows == b.rows && a.as_of == b.as_of;
                         }));
}

// Until Recover has finished, Open must refuse; it must never show less.
absl::Status CheckFinishes(const std::string& root, const Model& expected,
                           bool had_finished) {
  absl::StatusOr<Model> found = Inspect(root, OpenMode::kCreateIfMissing);
  if (!had_finished && absl::IsDataLoss(found.status())) {
    RETURN_IF_ERROR(At("again", Store::Recover(StoreIn(root)).status()));
    found = Inspect(root);
  }
  RETURN_IF_ERROR(found.status());
  return CheckAmong(*found, {&expected, 1});
}

TEST_F(Recover, CanBeKilledAgainAndAgain) {
  CutTheLog();
  Random random(Seed());
  int kills = 0;
  for (int round = 0; round < Scale(3, 40); ++round) {
    const TempDir root;
    WriteImage(image_, root.path());
    // Each attempt may live longer than the last, so that one finishes.
    for (int calls = 0;; ++kills) {
      calls += 1 + static_cast<int>(random() % 60);
      if (Must(RunAndKill(
              {.root = root.path(), .io_call = calls, .recovers = true})) > 0) {
        break;
      }
    }
    ASSERT_OK(CheckFinishes(root.path(), specimen_.past.end()[-2], true));
  }
  EXPECT_GT(kills, 0);
  fmt::print("count: {} kills\n", kills);
}

// Runs `work` on `image`, and gives `check` what crashes in it leave: one
// before each sync, rename and removal, and one after the end.
void CrashThroughout(
    const Image& image,
    const std::function<absl::Status(const std::string&)>& work,
    const std::function<absl::Status(const std::string&, bool)>& check,
    const IoWatch::Gate& gate = {}) {
  using Kind = IoCall::Kind;
  Random random(Seed());
  Trace trace;
  {
    const TempDir root;
    WriteImage(image, root.path());
    IoWatch watch(root.path());
    watch.SetGate(gate);
    ASSERT_OK(work(root.path()));
    trace = watch.trace();
  }
  trace.push_back({.kind = Kind::kSync});
  DiskModel disk(image);
  int cuts = 0;
  for (size_t at = 0; at < trace.size(); disk.Apply(trace[at++])) {
    const Kind kind = trace[at].kind;
    if (kind != Kind::kSync && kind != Kind::kRename && kind != Kind::kRemove) {
      continue;
    }
    const bool finished = at + 1 == trace.size();
    std::vector<Crash> crashes = {Crash::kDrop, Crash::kKill, Crash::kGarbage};
    if (!IsLongMode() && !finished) {
      crashes = {crashes[random() % crashes.size()]};
    }
    for (const Crash crash : crashes) {
      const TempDir root;
      WriteImage(disk.After(crash, random), root.path());
      ASSERT_OK(check(root.path(), finished))
          << Describe(crash) << " at " << at << ", before "
          << Describe(trace[at]);
      cuts += crash == Crash::kKill ? 0 : 1;
    }
  }
  fmt::print("count: {} power cuts\n", cuts);
}

TEST_F(Recover, SurvivesACrashAtAnyPoint) {
  CutTheLog();
  CrashThroughout(
      image_,
      [](const std::string& root) {
        return Store::Recover(StoreIn(root)).status();
      },
      [&](const std::string& root, bool finished) {
        return CheckFinishes(root, specimen_.past.end()[-2], finished);
      });
}

// As on overlayfs, and without hard links as well, so that every file is
// copied.
TEST_F(Recover, SurvivesACrashWhereTheOldFolderCannotBeRenamed) {
  CutTheLog();
  CrashThroughout(
      image_,
      [](const std::string& root) {
        return Store::Recover(StoreIn(root)).status();
      },
      [&](const std::string& root, bool finished) {
        return CheckFinishes(root, specimen_.past.end()[-2], finished);
      },
      [](const IoCall& call) {
        if (call.kind == IoCall::Kind::kLink) return EPERM;
        return call.kind == IoCall::Kind::kRename && call.path == "store/db"
                   ? EXDEV
                   : 0;
      });
}

TEST(RestoreNew, LeavesAllOfAStoreOrNoneAfterACrash) {
  CrashThroughout(TheSpecimen().chain, RestoreSpecimen, CheckRestoredOrAbsent);
}

// A store that takes a snapshot after every write, into a folder elsewhere.
class AutomaticSnapshots : public testing::Test {
 protected:
  AutomaticSnapshots()
      : store_(Must(Store::Open(StoreIn(root_.path()),
                                {.snapshots = {.changed_bytes = 1,
                                               .folder = folder_.path(),
                                               .deltas_per_chain = 1,
                                               .chains_kept = 1}}))),
        table_(Must(store_.OpenTable<int64_t, int64_t>(OptionsOf("counts")))) {}

  bool FolderHolds(int64_t value) const {
    return CheckSame(ReadTables(View::Open(folder_.path())),
                     {{"counts", {{0, value}}}})
        .ok();
  }
  void WriteAndWait(int64_t value) {
    ASSERT_OK(table_.Put(0, value));
    ASSERT_TRUE(Eventually([&] { return FolderHolds(value); }));
  }

  const TempDir root_;
  const TempDir folder_;
  const Store store_;
  const Table<int64_t, int64_t> table_;
};

TEST_F(AutomaticSnapshots, OldChainsGoAndRecoverFindsTheFolder) {
  for (int64_t value = 1; value <= 5; ++value) WriteAndWait(value);
  ASSERT_OK(store_.Close());
  EXPECT_LE(ReadImage(folder_.path()).size(), 3);
  std::filesystem::remove_all(root_ / "store/db");
  ASSERT_OK(Store::Recover(StoreIn(root_.path())));
  EXPECT_OK(
      CheckSame(Must(Inspect(root_.path())).tables, {{"counts", {{0, 5}}}}));
}

TEST_F(AutomaticSnapshots, AFullFolderStopsNeitherWritesNorTheOldChain) {
  for (int64_t value = 1; value <= 2; ++value) WriteAndWait(value);
  IoWatch watch(folder_.path());
  watch.SetGate([](const IoCall& call) {
    return call.kind == IoCall::Kind::kWrite ? ENOSPC : 0;
  });
  ASSERT_OK(table_.Put(0, 3));
  ASSERT_TRUE(Eventually([&] {
    return absl::IsResourceExhausted(Must(store_.Stats()).background_error);
  }));
  EXPECT_TRUE(FolderHolds(2));
  watch.SetGate(nullptr);
  WriteAndWait(4);
}

}  // namespace
}  // namespace stowtable::test
