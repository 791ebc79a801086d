// Writes of one row, to tables that start empty.

#include <algorithm>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

void MeasureUnsynced(const Bench& bench) {
  const Dataset data = bench.standard();
  Writer writers[] = {{kOurs, OpenWarm(bench.Scratch("store"), data), data},
                      {kRocksDb, OpenRocksDb(bench.Scratch("rocksdb")), data}};
  const int64_t count = bench.Share(0.03);
  Figure figure{"Write, one row per call", "M rows/s"};
  TakeTurns(bench.settings().rounds, std::size(writers), [&](size_t i) {
    const auto rows = Sampler(data.rows, Draw::kUniform).Take(count);
    figure.Add(writers[i].name(),
               Millions(count) / writers[i].Write(rows, 1).seconds);
  });
  bench.Report(figure.Compare(kOurs, kRocksDb, AtLeast(0.8)));
}

void MeasureSynced(const Bench& bench) {
  constexpr int kThreads = 8;
  const Dataset data = bench.standard();
  const std::string_view names[] = {kOurs, kRocksDb};
  const std::shared_ptr<Database> databases[] = {
      OpenWarm(bench.Scratch("store"), data,
               {.durability = Durability::kPowerLoss}),
      OpenRocksDb(bench.Scratch("rocksdb"),
                  {.durability = Durability::kPowerLoss})};
  const int64_t each = std::clamp<int64_t>(data.rows / 20'000, 20, 500);
  const auto writes = static_cast<double>(each * kThreads);

  Figure rates{"Write, one synced row per call, 8 threads", "k rows/s"};
  Figure shared{"Writes that share a sync, 8 threads", "writes"};
  TakeTurns(bench.settings().rounds, std::size(names), [&](size_t i) {
    const auto rows = Sampler(data.rows, Draw::kUniform).Take(each * kThreads);
    const int64_t syncs_before = SyncCount();
    const double seconds = SecondsOnThreads(kThreads, [&](int thread) {
      Batch batch(data);
      for (int64_t at = thread * each; at < (thread + 1) * each; ++at) {
        batch.SetRows({&rows[at], 1}, 0);
        databases[i]->Insert(batch.keys(), batch.values());
      }
    });
    const int64_t syncs = SyncCount() - syncs_before;
    Require(syncs >= each, "writes returned without a sync");
    rates.Add(names[i], writes / seconds / 1e3);
    shared.Add(names[i], writes / static_cast<double>(syncs));

    Batch written(data);
    written.SetRows(rows);
    databases[i]->Find(written.keys(), written.values());
    written.CheckAnswers(names[i]);
  });
  bench.Report(rates.Compare(kOurs, kRocksDb));
  bench.Report(shared.Limit(kOurs, AtLeast(1.5)));
}

}  // namespace

void RunSingle(const Bench& bench) {
  bench.InChild([&] { MeasureUnsynced(bench); });
  bench.InChild([&] { MeasureSynced(bench); });
}

}  // namespace stowtable::bench
