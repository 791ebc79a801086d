// Scans, and finds that reach the disk: the ground where a B-tree should win.

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

struct OnDisk {
  std::string_view name;
  std::string path;
  std::function<std::shared_ptr<Database>(bool cold)> open;
};

void MeasureScans(const Bench& bench, std::span<const OnDisk> contenders) {
  const uint64_t expected = SumOfTable(bench.standard());
  std::vector<std::shared_ptr<Database>> databases;
  for (const OnDisk& contender : contenders) {
    databases.push_back(contender.open(/*cold=*/false));
    databases.back()->Scan();  // fills the page cache
  }
  Figure figure{"Scan in key order", "M rows/s"};
  TakeTurns(bench.settings().rounds, contenders.size(), [&](size_t i) {
    const double seconds = SecondsFor(
        [&] { Require(databases[i]->Scan() == expected, "a scan is wrong"); });
    figure.Add(contenders[i].name, Millions(bench.settings().rows) / seconds);
  });
  bench.Report(
      figure.Compare(kOurs, kRocksDb).Compare(kOurs, kLmdb, AtLeast(0.5)));
}

void MeasureColdFinds(const Bench& bench, std::span<const OnDisk> contenders) {
  // Few enough that two keys seldom share a page.
  const int64_t keys = bench.settings().rows / 2500;
  Figure figure{"Find, budget of a tenth, empty page cache", "k keys/s"};
  TakeTurns(bench.settings().rounds, contenders.size(), [&](size_t i) {
    const Reader reader = {contenders[i].name,
                           contenders[i].open(/*cold=*/true), bench.standard()};
    DropFromPageCache(contenders[i].path);
    figure.Add(reader.name, FindRate(reader, Draw::kUniform, keys) * 1e3);
  });
  bench.Report(
      figure.Compare(kOurs, kRocksDb).Compare(kOurs, kLmdb, AtLeast(3)));
}

}  // namespace

void RunDisk(const Bench& bench) {
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = bench.StockPath(Stock::kRocksDb);
  const std::string lmdb = bench.StockPath(Stock::kLmdb);
  bench.InChild([&] {
    const Dataset data = bench.standard();
    const int64_t budget = data.live_bytes() / 10;
    // Copies, so that the stocks stay in the page cache for other groups.
    const OnDisk contenders[] = {
        {kOurs, bench.ScratchCopy(store, kOurs),
         [&](bool) {
           return OpenWarm(bench.Scratch(kOurs), data,
                           {.memory_budget = budget});
         }},
        {kRocksDb, bench.ScratchCopy(rocksdb, kRocksDb),
         [&](bool) {
           return OpenRocksDb(bench.Scratch(kRocksDb),
                              {.block_cache_bytes = budget});
         }},
        {kLmdb, bench.ScratchCopy(lmdb, kLmdb), [&](bool cold) {
           return OpenLmdb(bench.Scratch(kLmdb), data,
                           cold ? LmdbUse::kColdReads : LmdbUse::kReads);
         }}};
    MeasureScans(bench, contenders);
    MeasureColdFinds(bench, contenders);
  });
}

}  // namespace stowtable::bench
