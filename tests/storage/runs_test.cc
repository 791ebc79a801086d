// Folds, merges and the deletion of runs, with tiny pages and no thread of
// ours.

#include <rocksdb/db.h>

#include <filesystem>
#include <random>

#include "schema/flat.h"
#include "storage/fixture.h"
#include "storage/garbage.h"
#include "storage/keys.h"
#include "storage/merge_runs.h"
#include "storage/runs/segment_file.h"
#include "storage/table_view.h"
#include "storage/upkeep.h"
#include "store_generated.h"
#include "support/page_sizes.h"
#include "support/pause.h"

namespace stowtable::test {
namespace {

constexpr MergePolicy kMergeAll{.ratio = 0, .dead_per_live = 0};
constexpr MergePolicy kByDeadRows{.ratio = 1e9, .dead_per_live = 0.5};

Words Filled(int first, int end, const std::string& value) {
  Words rows;
  for (int i = first; i < end; ++i) rows[fmt::format("{:04}", i)] = value;
  return rows;
}

class RunsTest : public testing::WithParamInterface<bool>,
                 protected WithPageSizes,
                 public StorageTest {
 protected:
  RunsTest() : WithPageSizes(kTinyPages) {}

  // The parameter says whether the table starts out in store format 1.
  void Start(const Words& rows, bool in_format1) {
    rows_ = rows;
    StoredTable table = *NewTable("t", in_format1 ? Words() : rows);
    if (in_format1) IngestFormat1(table, rows);
    ASSERT_OK(Catalog(database_, 1)
                  .Change({std::make_shared<StoredTable>(table)}, {}));
    state_ = table.initial;
    Restart();
  }
  void Restart() {
    table_ = nullptr;
    Reopen();
    std::vector<StoredTablePtr> tables;
    ASSERT_OK(Catalog::Read(database_, tables));
    table_ = tables.at(0);
  }

  void Write(const Words& changes) {
    Change(rows_, changes);
    state_.rows = std::ssize(rows_);
    const BatchBuffer batch = BatchOf(changes);
    const Record record = Must(MakeRecord({state_}, batch.batch()));
    ASSERT_OK(AppendRecords(
        *database_, std::array{Append{table_->family.get(), &record}}, false));
    state_ = record.header.state;
  }
  void WriteRun(const Words& changes) {
    Write(changes);
    ASSERT_OK(Fold(*table_, state_));
  }
  // Says whether there was a step to take.
  bool Step(const MergePolicy& policy = kMergeAll) {
    const MergeRules rules{policy, /*ends_format1=*/policy.ratio == 0};
    const auto plan = Must(PlanMerge(*table_, rules));
    if (!plan) return false;
    EXPECT_OK(MergeStep(*table_, *plan, rules, [] { return OkStatus(); }));
    return true;
  }
  void MergeAll() {
    while (Step() && !HasFailure()) {
    }
  }
  void Collect() { ASSERT_OK(CollectGarbage(*table_->folded->home())); }

  RunsPtr runs() const { return table_->folded->runs(); }
  TableSourcePtr View() const { return Must(ViewTable(table_)); }
  static void ExpectHolds(const TableSourcePtr& view, const Words& rows,
                          Words asked = {}) {
    asked.insert(rows.begin(), rows.end());
    EXPECT_EQ(Drain(*Must(view->Scan())), rows);
    EXPECT_EQ(LookUp(asked, std::bind_front(&TableSource::Find, view)), rows);
  }

  // The files that hold sections or rows of format 1.
  size_t RowFiles() const {
    std::vector<rocksdb::LiveFileMetaData> files;
    database_->db().GetLiveFilesMetaData(&files);
    return std::ranges::count_if(files, [](const auto& file) {
      return file.column_family_name != "default" &&
             file.largestkey >= kRowPrefix;
    });
  }
  size_t SealedFiles() const {
    size_t count = 0;
    for (const stowtable::Run& run : *runs()) count += run.segments.size();
    return count;
  }

  StoredTablePtr table_;
  TableState state_;
  Words rows_;

 private:
  // In more files than there are levels, so that some stay in level 0.
  void IngestFormat1(StoredTable& table, const Words& rows) const {
    Ingestion files(Must(database_->KeepOpen()), *table.family);
    for (int i = 0; i < 9; ++i) {
      flat::Builder out;
      const fb::State state;
      ASSERT_OK(
          files.Put(kSealKey, flat::Finish(out, fb::CreateSeal(out, &state))));
      ASSERT_OK(files.Cut());
      for (const auto& [key, value] : rows)
        ASSERT_OK(files.Put(std::string(kRowPrefix) + key, '\0' + value));
      ASSERT_OK(files.Ingest());
    }
    table.initial.rows = std::ssize(rows);
  }
};

INSTANTIATE_TEST_SUITE_P(Formats, RunsTest, testing::Bool(),
                         [](const auto& info) {
                           return info.param ? "FromFormat1" : "Paged";
                         });

TEST_P(RunsTest, AgreeWithAModelThroughFoldsMergesAndRestarts) {
  struct Moment {
    TableSourcePtr view;
    Words rows;
  };
  std::mt19937_64 random(Seed());
  // Keys that are prefixes of each other, and that differ only far in.
  Words keys = {
      {"", "first"}, {std::string(1, '\0'), ""}, {"\xff\xff", "last"}};
  while (keys.size() < 150) {
    std::string key(random() % 3 * 11, 'k');
    for (size_t i = random() % 6; i > 0; --i) key += "\0ab\xff"[random() % 4];
    keys[key] = "0";
  }
  Start(keys, GetParam());
  std::vector<Moment> moments;
  size_t most_merges = 0;
  for (int step = 0; step < Steps(300) && !HasFailure(); ++step) {
    const uint64_t choice = random() % 20;
    if (choice < 8) {
      Words changes;
      for (size_t i = 1 + random() % (choice == 0 ? 150 : 20); i > 0; --i) {
        changes[std::next(keys.begin(),
                          static_cast<int>(random() % keys.size()))
                    ->first] =
            random() % 3 == 0 ? "-"
                              : std::string(random() % 90,
                                            static_cast<char>('a' + step % 26));
      }
      choice < 6 ? WriteRun(changes) : Write(changes);
    } else if (choice < 17) {
      Step({.ratio = static_cast<double>(random() % 3), .dead_per_live = 1});
    } else if (choice < 19) {
      Collect();
    } else {
      moments.clear();
      Restart();
    }
    most_merges = std::max<size_t>(
        most_merges, std::ranges::count_if(*runs(), &stowtable::Run::inputs));
    moments.push_back({View(), rows_});
    ExpectHolds(moments.back().view, rows_, keys);
    const Moment& old = moments[random() % moments.size()];
    ExpectHolds(old.view, old.rows, keys);
  }
  EXPECT_GE(most_merges, 1U);
  moments.clear();
  WriteRun(keys);
  MergeAll();
  Collect();
  ExpectHolds(View(), keys);
  ASSERT_EQ(runs()->size(), 1U);
  EXPECT_EQ(runs()->front().entries(), keys.size());
  EXPECT_EQ(RowFiles(), SealedFiles());
}

TEST_P(RunsTest, StayForTheirLastReaderAndNoLonger) {
  const Words old = Filled(0, 200, "old");
  Start(old, GetParam());
  BatchSourcePtr scan = Must(View()->Scan());
  WriteRun(Filled(0, 200, "-"));
  MergeAll();
  Collect();
  EXPECT_TRUE(runs()->empty());
  EXPECT_GT(RowFiles(), 0U);
  // A later view has a RocksDB snapshot, but no claim to the old rows.
  const TableSourcePtr later = View();
  EXPECT_EQ(Drain(*scan), old);
  scan = nullptr;
  Collect();
  EXPECT_EQ(RowFiles(), 0U);
}

TEST_P(RunsTest, ThatACrashLeftUnsealedAreDeleted) {
  Start(Filled(0, 200, "old"), GetParam());
  WriteRun(Filled(0, 200, "new"));
  MergeAll();
  ASSERT_GT(RowFiles(), SealedFiles());
  Restart();
  Collect();
  EXPECT_EQ(RowFiles(), SealedFiles());
  ExpectHolds(View(), rows_);
}

TEST_F(RunsTest, AMergeFreesItsInputsAsItGoes) {
  Start(Filled(0, 1000, "old"), false);
  WriteRun(Filled(0, 1000, "new"));
  const size_t before = RowFiles();
  int steps = 0;
  for (; Step() && !HasFailure(); ++steps) {
    Collect();
    ASSERT_LE(RowFiles(), before + 1);
  }
  EXPECT_GT(steps, 10);
  EXPECT_LE(RowFiles(), before / 2 + 1);
}

TEST_F(RunsTest, AMergeOfDeadRowsGoesInStepsToo) {
  Start(Filled(0, 4000, "old"), false);
  const std::string padding(30, 'k');
  Words removals = Filled(0, 4000, "-");
  for (int i = 0; i < 4000; ++i)
    removals[fmt::format("{:04}{}", i, padding)] = "-";
  WriteRun(removals);
  ASSERT_TRUE(Step());
  EXPECT_EQ(runs()->size(), 3U);
  Restart();
  ExpectHolds(View(), {}, removals);
  MergeAll();
  EXPECT_TRUE(runs()->empty());
}

TEST_F(RunsTest, NewRunsAreMergedAboveAnUnfinishedMerge) {
  Start(Filled(0, 300, "0"), false);
  WriteRun(Filled(0, 300, "-"));
  WriteRun(Filled(100, 400, "1"));
  ASSERT_TRUE(Step());
  WriteRun(Filled(0, 200, "2"));
  WriteRun(Filled(50, 150, "-"));
  ASSERT_TRUE(Step());
  EXPECT_EQ(std::ranges::count_if(*runs(), &stowtable::Run::inputs), 2);
  Restart();
  do {
    ExpectHolds(View(), rows_, Filled(0, 400, ""));
  } while (Step() && !HasFailure());
  EXPECT_EQ(runs()->size(), 1U);
}

TEST_F(RunsTest, AFoldDuringAMergeStepIsKept) {
  Start(Filled(0, 10, "0"), false);
  WriteRun(Filled(5, 15, "1"));
  Pause merge(Spot::kMergeWillIngest);
  auto stepped = test::Start([this] { return Step(); });
  ASSERT_TRUE(merge.WaitFor());
  WriteRun({{"0001", "-"}, {"0007", "2"}});
  // The step's segment is not ingested yet, and the inputs are still in use.
  Collect();
  merge.Resume();
  EXPECT_TRUE(stepped.get());
  Restart();
  EXPECT_EQ(runs()->size(), 2U);
  ExpectHolds(View(), rows_, Filled(0, 15, ""));
}

TEST_F(RunsTest, AStoppedMergeStepChangesNothing) {
  Start(Filled(0, 100, "0"), false);
  WriteRun(Filled(0, 100, "1"));
  const RunsPtr before = runs();
  const MergePlan plan = Must(PlanMerge(*table_, {kMergeAll})).value();
  EXPECT_ERROR(
      MergeStep(*table_, plan, {}, [] { return absl::CancelledError("stop"); }),
      kCancelled, "stop");
  EXPECT_EQ(runs(), before);
  EXPECT_TRUE(std::filesystem::is_empty(database_->scratch_folder()));
}

TEST_F(RunsTest, AFewWideRowsThatDieAreReasonToMerge) {
  Words rows = Filled(0, 500, "narrow");
  Change(rows, Filled(100, 105, std::string(20'000, 'w')));
  Start(rows, false);
  WriteRun(Filled(0, 5, "-"));
  EXPECT_FALSE(Step(kByDeadRows));
  WriteRun(Filled(100, 105, "narrow"));
  EXPECT_TRUE(Step(kByDeadRows));
}

TEST_F(RunsTest, AreReadFromTheirFilesUnlessRocksDbHasRewrittenThose) {
  Start(Filled(0, 300, "value"), false);
  const uint64_t detours = segment_detours;
  ExpectHolds(View(), rows_, Filled(0, 400, ""));
  EXPECT_EQ(segment_detours, detours);

  rocksdb::CompactRangeOptions everything;
  everything.bottommost_level_compaction =
      rocksdb::BottommostLevelCompaction::kForce;
  ASSERT_TRUE(
      database_->db()
          .CompactRange(everything, table_->family->handle(), nullptr, nullptr)
          .ok());
  ASSERT_EQ(RowFiles(), 1U);
  Restart();
  ExpectHolds(View(), rows_, Filled(0, 400, ""));
  EXPECT_GT(segment_detours, detours);

  // Deleting some segments of that file must spare the others.
  WriteRun(Filled(0, 300, "new"));
  while (Step() && !HasFailure()) {
    Collect();
    ExpectHolds(View(), rows_);
  }
}

TEST_F(RunsTest, AnyChangedByteOfASegmentShowsOrDoesNotMatter) {
  Start(Filled(0, 12, "value"), false);
  std::vector<rocksdb::LiveFileMetaData> files;
  database_->db().GetLiveFilesMetaData(&files);
  const auto file = std::ranges::find_if(files, [](const auto& each) {
    return each.column_family_name != "default" &&
           each.smallestkey.starts_with(kSectionPrefix);
  });
  const std::string path = file->db_path + file->name;
  const std::string sound = ReadFile(path);
  const size_t bytes = runs()->front().segments.front()->info().bytes;
  const TableSourcePtr view = View();
  size_t noticed = 0;
  for (size_t at = 0; at < bytes; ++at) {
    std::string damaged = sound;
    damaged[at] ^= 4;
    WriteFile(path, damaged);
    database_->pieces().Clear();
    Meter unwatched;
    if (const Status status = ReadAll(*view, unwatched); status.ok()) {
      EXPECT_EQ(Drain(*Must(view->Scan())), rows_) << at;
    } else {
      EXPECT_ERROR(status, kDataLoss, "table \"t\"") << at;
      ++noticed;
    }
    EXPECT_ERROR(view->CheckFiles(), kDataLoss, "") << at;
  }
  // The rest are filters, which a scan does not read, and RocksDB's own keys.
  EXPECT_GT(noticed, bytes / 2);
}

TEST_F(RunsTest, LongKeysThatBeginAlikeTakeLittleMemory) {
  const WithPageSizes usual({});
  Words rows;
  for (int i = 0; i < 500; ++i)
    rows[std::string(4000, 'k') + std::to_string(i)] = std::string(5000, 'v');
  Start(rows, false);
  ExpectHolds(View(), rows,
              {{"k", ""}, {"l", ""}, {std::string(4000, 'k'), ""}});
  EXPECT_GT(database_->pieces().bytes(), 0U);
  EXPECT_LT(database_->pieces().bytes(), 500U * 4000 / 25);
}

}  // namespace
}  // namespace stowtable::test
