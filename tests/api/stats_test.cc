// Stats, and their Prometheus text.

#include <fmt/format.h>

#include "api/fixture.h"

namespace stowtable {
namespace {

using Monitoring = StoreTest;

TEST_F(Monitoring, TheJournalGrowsUntilAFold) {
  const IntTable table = OpenInts();
  OpenInts("idle");
  ASSERT_OK(table.Insert(Range(0, 1000), Range(0, 1000)));
  const StoreStats before = Must(store_.Stats());
  ASSERT_EQ(before.tables.size(), 2U);
  EXPECT_EQ(before.tables[1].name, (TableName{"localhost", "t"}));
  EXPECT_EQ(before.tables[1].rows, 1000);
  EXPECT_GE(before.tables[1].memory_bytes, 16'000U);
  EXPECT_GE(before.memory_bytes, before.tables[1].memory_bytes);
  EXPECT_GE(before.journal_bytes, 16'000U);
  EXPECT_EQ(before.journal_bytes, before.tables[1].journal_bytes);
  EXPECT_OK(before.write_error);
  EXPECT_OK(before.background_error);

  ASSERT_OK(store_.Compact());
  const StoreStats after = Must(store_.Stats());
  EXPECT_EQ(after.journal_bytes, 0U);
  EXPECT_EQ(after.tables[1].folds, 1U);
  EXPECT_GT(after.tables[1].disk_bytes, 0U);
  EXPECT_GE(after.disk_bytes, after.tables[1].disk_bytes);
}

TEST_F(Monitoring, CompactGivesBackDiskSpace) {
  const IntTable table = OpenInts();
  ASSERT_OK(table.Replace(Range(0, 50'000), Range(0, 50'000)));
  const uint64_t full = Must(table.Stats()).disk_bytes;
  ASSERT_OK(table.Replace(Range(0, 50'000), Range(0, 50'000)));
  ASSERT_OK(table.Remove(Range(10, 50'000)));
  ASSERT_OK(store_.Compact());
  EXPECT_LT(Must(table.Stats()).disk_bytes, full);
}

TEST_F(Monitoring, WritersLookupsOfUncachedKeysAreCountedAndTimed) {
  ASSERT_OK(OpenInts().Insert(Range(0, 1000), Range(0, 1000)));
  EXPECT_EQ(Must(OpenInts().Stats()).write_misses, 0U);
  ASSERT_OK(store_.Compact());
  Reopen({.memory_budget = kTinyBudget});
  const IntTable table = OpenInts();
  ASSERT_OK(table.WaitUntilWarm());
  Lookup(table, Range(2000, 2010));
  EXPECT_EQ(Must(table.Stats()).write_miss_time, absl::ZeroDuration());

  ASSERT_OK(table.Insert(Range(900, 1100), Range(0, 200)));
  const TableStats stats = Must(table.Stats());
  EXPECT_EQ(stats.write_misses, 200U);
  EXPECT_GT(stats.write_miss_time, absl::ZeroDuration());
  EXPECT_EQ(stats.misses, 10U);
}

TEST_F(Monitoring, SyncsFollowTheDurability) {
  const auto syncs_for_puts = [this] {
    const IntTable table = OpenInts();
    const uint64_t before = Must(store_.Stats()).syncs;
    for (int64_t key = 0; key < 100; ++key) EXPECT_OK(table.Put(key, key));
    return Must(store_.Stats()).syncs - before;
  };
  EXPECT_GE(syncs_for_puts(), 100U);
  Reopen({.durability = Durability::kProcessCrash});
  EXPECT_LT(syncs_for_puts(), 50U);

  // The background syncs what is left, and new ids are synced at once.
  const uint64_t before = Must(store_.Stats()).syncs;
  ASSERT_OK(OpenInts().Put(1, 2));
  EXPECT_TRUE(Eventually([&] { return Must(store_.Stats()).syncs > before; }));
  Ints id(1);
  for (int64_t key = -10; key < 0; ++key) {
    ASSERT_OK(OpenInts().AssignIds(key, id));
  }
  EXPECT_GT(Must(store_.Stats()).syncs, before + 10);
}

TEST_F(Monitoring, TheLastSnapshotAgesByTheStoresClock) {
  EXPECT_EQ(Must(store_.Stats()).last_snapshot_age, absl::InfiniteDuration());
  ASSERT_OK(store_.WriteSnapshot(dir_ / "s.stow"));
  seconds_ = 42;
  const TableName one = OpenInts().options().name();
  ASSERT_OK(store_.WriteSnapshot(dir_ / "part.stow", {.tables = {one}}));
  EXPECT_EQ(Must(store_.Stats()).last_snapshot_age, absl::Seconds(42));
}

testing::AssertionResult HasLine(const StoreStats& stats,
                                 const std::string& line) {
  const std::string text = ToPrometheusText(stats);
  if (text.find("\n" + line + "\n") != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "no " << line << " in\n" << text;
}

TEST(Prometheus, EachFigureHasItsOwnTypedSeries) {
  const StoreStats stats{{{{"c", "t"},
                           1,
                           2,
                           3,
                           4,
                           5,
                           6,
                           UINT64_MAX,
                           8,
                           9,
                           10,
                           true,
                           absl::ZeroDuration(),
                           16,
                           absl::Milliseconds(250)},
                          {{"", "t", Namespace::kSparseMaps}}},
                         11,
                         12,
                         13,
                         14,
                         15,
                         absl::Milliseconds(1500),
                         absl::InfiniteDuration(),
                         absl::UnknownError("disk")};
  for (const char* line :
       {"memory_bytes 11", "disk_bytes 12", "journal_bytes 13",
        "syncs_total 14", "stalls_total 15", "stall_seconds_total 1.5",
        "last_snapshot_age_seconds +Inf", "write_error 1", "background_error 0",
        R"(table_warm{container="localhost",table="t",kind="sparse_map"} 0)"}) {
    EXPECT_TRUE(HasLine(stats, std::string("stowtable_") + line));
  }
  const std::map<std::string, std::string> per_table = {
      {"rows", "1"},
      {"resident_rows", "2"},
      {"buckets", "3"},
      {"memory_bytes", "4"},
      {"disk_bytes", "5"},
      {"journal_bytes", "6"},
      {"hits_total", "18446744073709551615"},
      {"misses_total", "8"},
      {"evictions_total", "9"},
      {"folds_total", "10"},
      {"write_misses_total", "16"},
      {"write_miss_seconds_total", "0.25"},
      {"warm", "1"}};
  for (const auto& [name, value] : per_table) {
    EXPECT_TRUE(
        HasLine(stats, fmt::format("stowtable_table_{}{} {}", name,
                                   R"({container="c",table="t"})", value)));
  }
  EXPECT_TRUE(HasLine(stats, "# TYPE stowtable_table_hits_total counter"));
  EXPECT_TRUE(HasLine(stats, "# TYPE stowtable_table_rows gauge"));
}

TEST(Prometheus, AnyNameMakesAValidLabel) {
  const std::pair<std::string, std::string> labels[] = {
      {"größe/日本", R"(table="größe/日本")"},
      {"a\"} 1\n\\n", R"(table="a\"} 1\n\\n")"},
      {std::string("a\0", 2), R"(table_hex="6100")"},
      {"\x1b[2J", R"(table_hex="1b5b324a")"},
      {"\x80", R"(table_hex="80")"},
      {"\xc2\x80", R"(table_hex="c280")"},
      {"\xc0\xaf", R"(table_hex="c0af")"},
      {"\xed\xa0\x80", R"(table_hex="eda080")"},
      {"\xf0\x9f", R"(table_hex="f09f")"}};
  for (const auto& [name, label] : labels) {
    EXPECT_TRUE(
        HasLine({.tables = {{.name = {"\xff", name}}}},
                R"(stowtable_table_rows{container_hex="ff",)" + label + "} 0"));
  }
}

using Timing = StoreTest;

TEST_F(Timing, FindsWritesAndSyncsAreCounted) {
  const IntTable table = OpenInts();
  const StoreStats before = Must(store_.Stats());
  for (int i = 0; i < 5; ++i) ASSERT_OK(table.Put(i, i));
  ASSERT_OK(table.Accumulate({1}, {1}));
  for (int i = 0; i < 7; ++i) Lookup(table, {1, 2, 3});
  ASSERT_OK(table.Get(1));
  // The counts of a table outlast it.
  ASSERT_OK(store_.RenameTable({"", "t"}, {"", "u"}));
  const StoreStats stats = Must(store_.Stats());
  EXPECT_EQ(stats.write_latency.count(), 6);
  EXPECT_EQ(stats.find_latency.count(), 8);
  EXPECT_GE(stats.sync_latency.count(), before.sync_latency.count() + 6);
  EXPECT_GT(stats.write_latency.sum, absl::ZeroDuration());
  EXPECT_LE(stats.write_latency.sum, 6 * stats.write_latency.Quantile(1));
}

TEST_F(Timing, SampledFindsAddUpToAboutTheirNumber) {
  const IntTable table = OpenInts();
  const Ints keys = Range(0, 100);
  constexpr int kCalls = 30'000;
  for (int i = 0; i < kCalls; ++i) Lookup(table, keys);
  EXPECT_NEAR(Must(store_.Stats()).find_latency.count(), kCalls, kCalls * 0.15);
}

TEST_F(Timing, OneWriteMayChooseItsDurability) {
  const IntTable table = OpenInts();
  // The background syncs too, once a second, so each is tried until it is
  // alone.
  const auto takes = [&](uint64_t syncs, const std::function<void()>& writes) {
    return Eventually([&] {
      const uint64_t before = Must(store_.Stats()).syncs;
      writes();
      return Must(store_.Stats()).syncs - before == syncs;
    });
  };
  const WriteOptions lazy{.durability = Durability::kProcessCrash};
  EXPECT_TRUE(takes(0, [&] {
    EXPECT_OK(table.Insert({1}, {1}, lazy));
    EXPECT_OK(table.Accumulate({1}, {1}, lazy));
    EXPECT_OK(store_.Apply(Commit().Remove(table, Ints{1}), lazy));
  }));
  // The second changes nothing, but must not be undone by a power cut.
  EXPECT_TRUE(takes(20, [&] {
    for (int i = 0; i < 20; ++i) {
      EXPECT_OK(table.Insert({1}, {1}, lazy));
      EXPECT_OK(table.Remove({1}, lazy));
      EXPECT_OK(table.Remove({1}));
    }
  }));
}

TEST_F(Timing, CompactReportsItsProgressAndStopsWhenTold) {
  ASSERT_OK(OpenInts().Insert(Range(0, 100), Range(0, 100)));
  EXPECT_ERROR(store_.Compact([](int64_t, int64_t) { return false; }),
               kCancelled, "");
  EXPECT_GT(Must(store_.Stats()).journal_bytes, 0);
  std::vector<std::pair<int64_t, int64_t>> reports;
  ASSERT_OK(store_.Compact([&](int64_t done, int64_t total) {
    reports.emplace_back(done, total);
    EXPECT_ERROR(store_.Close(), kFailedPrecondition, "callback");
    return true;
  }));
  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.front(), (std::pair<int64_t, int64_t>(0, 100)));
  EXPECT_EQ(reports.back(), (std::pair<int64_t, int64_t>(100, 100)));
  EXPECT_EQ(Must(store_.Stats()).journal_bytes, 0);
}

TEST(Prometheus, AHistogramsBucketsAreCumulative) {
  StoreStats stats;
  stats.sync_latency = {.counts = {2, 0, 1}, .sum = absl::Microseconds(5)};
  stats.sync_latency.counts.back() = 1;
  for (const char* line :
       {"# TYPE stowtable_sync_seconds histogram",
        R"(stowtable_sync_seconds_bucket{le="2e-06"} 2)",
        R"(stowtable_sync_seconds_bucket{le="4e-06"} 3)",
        R"(stowtable_sync_seconds_bucket{le="+Inf"} 4)",
        "stowtable_sync_seconds_sum 5e-06", "stowtable_sync_seconds_count 4",
        "stowtable_find_seconds_count 0", "stowtable_feed_lag_seconds 0"}) {
    EXPECT_TRUE(HasLine(stats, line));
  }
  EXPECT_EQ(stats.sync_latency.Quantile(0.5), absl::Microseconds(1));
  EXPECT_EQ(stats.sync_latency.Quantile(0.6), absl::Microseconds(4));
  EXPECT_EQ(stats.sync_latency.Quantile(1), absl::InfiniteDuration());
  EXPECT_EQ(stats.find_latency.Quantile(1), absl::ZeroDuration());
}

}  // namespace
}  // namespace stowtable
