// Batches that overwrite a loaded table, timed until compaction has settled.

#include <fmt/format.h>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr std::string_view kTunedRocksDb = "RocksDB tuned";

struct Entrant {
  Writer writer;
  // Timed writes in a round, as a share of the table's rows. Ours span several
  // folds. The peers' are fewer to save time, which can only flatter them: they
  // never build up the compaction debt of a long run.
  double share;
};

void RaceWrites(const Bench& bench, std::span<Entrant> entrants, Draw draw,
                Figure& slowest) {
  Figure rates{fmt::format("Write, {}", DrawName(draw)), "M rows/s"};
  TakeTurns(bench.settings().rounds, entrants.size(), [&](size_t i) {
    Writer& writer = entrants[i].writer;
    const int64_t count =
        bench.Share(entrants[bench.settings().equal_writes ? 0 : i].share);
    const auto rows = Sampler(bench.settings().rows, draw).Take(count);
    QuietDisk(bench.folder());
    const WriteTimes times = writer.Write(rows);
    rates.Add(writer.name(), Millions(count) / times.seconds);
    slowest.Add(writer.name(), times.slowest_batch * 1e3);
  });
  const bool zipf = draw == Draw::kZipf;
  bench.Report(rates.Compare(kOurs, kRocksDb, AtLeast(zipf ? 10 : 4))
                   .Compare(kOurs, kTunedRocksDb, AtLeast(zipf ? 4 : 2))
                   .Compare(kOurs, kLmdb, AtLeast(4)));
}

}  // namespace

void RunWrite(const Bench& bench) {
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = bench.StockPath(Stock::kRocksDb);
  const std::string lmdb = bench.StockPath(Stock::kLmdb);
  bench.InChild([&] {
    const Dataset data = bench.standard();
    Entrant entrants[] = {
        {{kOurs, OpenWarm(bench.ScratchCopy(store, kOurs), data), data}, 1.2},
        {{kRocksDb, OpenRocksDb(bench.ScratchCopy(rocksdb, kRocksDb)), data},
         0.2},
        {{kTunedRocksDb,
          OpenRocksDb(bench.ScratchCopy(rocksdb, kTunedRocksDb),
                      {.tuned_for_writes = true}),
          data},
         0.25},
        {{kLmdb,
          OpenLmdb(bench.ScratchCopy(lmdb, kLmdb), data, LmdbUse::kWrites),
          data},
         0.1}};
    Figure slowest{"Slowest write batch of a round", "ms"};
    RaceWrites(bench, entrants, Draw::kUniform, slowest);
    RaceWrites(bench, entrants, Draw::kZipf, slowest);
    bench.Report(slowest.Limit(kOurs, AtMost(kSlowestBatchMs)));

    Figure disk{"Disk at rest after the writes", "times the live data"};
    for (const Entrant& entrant : entrants) {
      const std::string_view name = entrant.writer.name();
      disk.Add(name, Millions(DiskBytes(bench.Scratch(name))) /
                         Millions(data.live_bytes()));
    }
    bench.Report(disk.Limit(kOurs, AtMost(1.5)));
  });
}

}  // namespace stowtable::bench
