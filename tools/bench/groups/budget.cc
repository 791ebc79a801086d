// A table ten times the size of its memory budget. The files of all contenders
// stay in the page cache; disk.cc measures reads that miss it.

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

int64_t BudgetFor(const Dataset& data) { return data.live_bytes() / 10; }

void MeasureBudgetFinds(const Bench& bench, const std::string& store,
                        const std::string& rocksdb, const std::string& lmdb) {
  const Dataset data = bench.standard();
  const int64_t budget = BudgetFor(data);
  const Reader readers[] = {
      {kOurs, OpenWarm(store, data, {.memory_budget = budget}), data},
      {kRocksDb, OpenRocksDb(rocksdb, {.block_cache_bytes = budget}), data},
      {kRowCachedRocksDb,
       OpenRocksDb(bench.ScratchCopy(rocksdb, "rocksdb"), WithRowCache(budget)),
       data},
      {"LMDB, no budget", OpenLmdb(lmdb, data, LmdbUse::kReads), data}};
  // Enough for each cache to fill with the hot rows.
  for (const Reader& reader : readers) {
    TimeFinds(reader, Draw::kZipf, bench.Share(0.2));
  }
  Figure figure = RaceFinds("Find, budget of a tenth, Zipf", readers,
                            Draw::kZipf, bench.Share(0.02));
  bench.Report(figure
                   .Compare(kOurs, figure.Higher(kRocksDb, kRowCachedRocksDb),
                            AtLeast(3))
                   .Compare(kOurs, readers[3].name, AtLeast(1)));
}

// The whole process counts, with its code and the benchmark's own buffers.
void MeasurePeak(const Bench& bench, const std::string& stock) {
  const Dataset data = bench.standard();
  const int64_t budget = BudgetFor(data);
  const auto ours = OpenWarm(bench.ScratchCopy(stock, "store"), data,
                             {.memory_budget = budget});
  Figure figure{"Peak resident memory under that budget", "MB"};
  const auto note = [&](std::string_view name) {
    figure.Add(name, Millions(PeakResidentBytes()));
  };
  figure.Add("the budget", Millions(budget));

  TimeFinds({kOurs, ours, data}, Draw::kZipf, bench.Share(0.1));
  note("after finds");
  Sampler sampler(data.rows, Draw::kUniform);
  Batch batch(data);
  for (int64_t done = 0; done < bench.Share(0.1); done += kBatchRows) {
    batch.SetRows(sampler.Take(kBatchRows), 0);
    ours->Insert(batch.keys(), batch.values());
  }
  note("then writes");
  Require(ours->Scan() == SumOfTable(data), "the export is wrong");
  note("then an export");
  Must(ours->store().WriteSnapshot(bench.Scratch("budget.stow")));
  note("then a snapshot");
  bench.Report(figure.Limit("then a snapshot", PeakTargetMb(budget)));
}

}  // namespace

void RunBudget(const Bench& bench) {
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = bench.StockPath(Stock::kRocksDb);
  const std::string lmdb = bench.StockPath(Stock::kLmdb);
  bench.InChild([&] { MeasureBudgetFinds(bench, store, rocksdb, lmdb); });
  bench.InChild([&] { MeasurePeak(bench, store); });
}

}  // namespace stowtable::bench
