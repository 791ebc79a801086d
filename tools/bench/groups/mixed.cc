// Writes of half new keys and half overwrites, with and without a budget. Under
// one, the table must ask the disk which keys are new, to keep its size exact.

#include "base/file.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// Every other row is a new one, and these follow the table's last.
std::vector<int64_t> HalfNewRows(const Dataset& data, int64_t count) {
  std::vector<int64_t> rows = Sampler(data.rows, Draw::kUniform).Take(count);
  for (int64_t i = 0; i < count / 2; ++i) rows[2 * i] = data.rows + i;
  return rows;
}

void MeasureMixed(const Bench& bench, const std::string& stock) {
  const Dataset data = bench.standard();
  const int64_t count = bench.Share(0.5);
  const Dataset grown = {.rows = data.rows + count / 2};
  const std::string_view names[] = {"budget of a tenth", "no budget"};
  const int64_t budgets[] = {data.live_bytes() / 10, 0};

  Figure settled{"Write, half new keys", "M rows/s"};
  Figure returned{"Write, half new keys, not yet settled", "M rows/s"};
  Figure slowest{"Slowest write batch, half new keys", "ms"};
  TakeTurns(bench.settings().long_rounds, std::size(names), [&](size_t i) {
    Must(RemoveTree(bench.Scratch("store")));
    const auto ours = OpenWarm(bench.ScratchCopy(stock, "store"), data,
                               {.memory_budget = budgets[i]});
    const WriteTimes times =
        Writer(names[i], ours, grown).Write(HalfNewRows(data, count));
    Require(Must(ours->table().Size()) == grown.rows,
            "the table has a wrong size");
    settled.Add(names[i], Millions(count) / times.seconds);
    returned.Add(names[i], Millions(count) / times.until_returned);
    slowest.Add(names[i], times.slowest_batch * 1e3);
  });
  bench.Report(settled.Compare(names[0], names[1], AtLeast(0.25)));
  bench.Report(returned.Compare(names[0], names[1]));
  bench.Report(slowest.Limit(names[0], AtMost(kSlowestBatchMs))
                   .Limit(names[1], AtMost(kSlowestBatchMs)));
}

}  // namespace

void RunMixed(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureMixed(bench, stock); });
}

}  // namespace stowtable::bench
