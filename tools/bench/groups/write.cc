// Batches that overwrite a loaded table, timed until compaction has settled.

#include <fmt/format.h>

#include "bench/contenders/ours.h"
#include "bench/disk_watch.h"
#include "bench/groups/groups.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr std::string_view kTunedRocksDb = "RocksDB tuned";

// Each has a sample from every round of both draws.
struct WriteCosts {
  Figure slowest{"Slowest write batch of a round", "ms"};
  Figure at_rest{"Disk at rest after the writes", "times the live data"};
  Figure peak{"Disk at its peak during the writes", "times the live data"};
  Figure written{"Bytes written to disk", "times the rows written"};
};

void RaceWrites(const Bench& bench, std::span<Writer> writers, Draw draw,
                WriteCosts& costs) {
  const Dataset data = bench.standard();
  // The same for all, and enough to span several folds or compactions.
  const int64_t count = bench.Share(1);
  const double live = Millions(data.live_bytes());
  Figure rates{fmt::format("Write, {}", DrawName(draw)), "M rows/s"};
  TakeTurns(bench.settings().long_rounds, writers.size(), [&](size_t i) {
    const std::string_view name = writers[i].name();
    const auto rows = Sampler(data.rows, draw).Take(count);
    QuietDisk(bench.folder());
    DiskWatch watch(bench.Scratch(name));
    const WriteTimes times = writers[i].Write(rows);
    const DiskUse disk = watch.Finish();
    rates.Add(name, Millions(count) / times.seconds);
    costs.slowest.Add(name, times.slowest_batch * 1e3);
    costs.at_rest.Add(name, Millions(DiskBytes(bench.Scratch(name))) / live);
    costs.peak.Add(name, Millions(disk.peak_bytes) / live);
    costs.written.Add(name, Millions(disk.written_bytes) /
                                Millions(count * data.row_bytes()));
  });
  if (bench.settings().peers) {
    const bool zipf = draw == Draw::kZipf;
    rates.Compare(kOurs, kRocksDb, AtLeast(zipf ? 9 : 5))
        .Compare(kOurs, kTunedRocksDb, AtLeast(zipf ? 3.5 : 2.5))
        .Compare(kOurs, kLmdb, AtLeast(4));
  }
  bench.Report(rates);
}

void MeasureWrites(const Bench& bench, std::span<Writer> writers) {
  WriteCosts costs;
  RaceWrites(bench, writers, Draw::kUniform, costs);
  RaceWrites(bench, writers, Draw::kZipf, costs);
  bench.Report(costs.slowest.Limit(kOurs, AtMost(kSlowestBatchMs)));
  bench.Report(costs.at_rest.Limit(kOurs, AtMost(1.15)));
  bench.Report(costs.peak.Limit(kOurs, AtMost(3)));
  if (costs.written.Of(kOurs).Min() > 0) {
    bench.Report(costs.written.Limit(kOurs, AtMost(5)));
  } else {
    bench.Skip("the kernel counts no writes to this folder's disk");
  }
}

}  // namespace

void RunWrite(const Bench& bench) {
  const bool peers = bench.settings().peers;
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = peers ? bench.StockPath(Stock::kRocksDb) : "";
  const std::string lmdb = peers ? bench.StockPath(Stock::kLmdb) : "";
  bench.InChild([&] {
    const Dataset data = bench.standard();
    std::vector<Writer> writers;
    const auto enter = [&](std::string_view name,
                           std::shared_ptr<Database> database) {
      writers.emplace_back(name, std::move(database), data);
    };
    enter(kOurs, OpenWarm(bench.ScratchCopy(store, kOurs), data));
    if (peers) {
      enter(kRocksDb, OpenRocksDb(bench.ScratchCopy(rocksdb, kRocksDb)));
      enter(kTunedRocksDb,
            OpenRocksDb(bench.ScratchCopy(rocksdb, kTunedRocksDb),
                        {.tuned_for_writes = true}));
      enter(kLmdb,
            OpenLmdb(bench.ScratchCopy(lmdb, kLmdb), data, LmdbUse::kWrites));
    }
    MeasureWrites(bench, writers);
  });
}

}  // namespace stowtable::bench
