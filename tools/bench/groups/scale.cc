// What a written row costs in steady state, in the standard table and in one of
// a tenth of its size.

#include <algorithm>

#include "base/file.h"
#include "bench/contenders/ours.h"
#include "bench/disk_watch.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// A table that fits its journal would hardly ever merge. So the smaller table
// has a journal in the proportion that the default has to 10 million rows, and
// the larger has the same one.
int64_t JournalBytesFor(const Dataset& smaller) {
  constexpr int64_t kDefaultBytes = int64_t{512} << 20;
  constexpr int64_t kLeastBytes = int64_t{4} << 20;
  return std::max(kLeastBytes, kDefaultBytes * smaller.rows / kStandardRows);
}

void MeasureScale(const Bench& bench, std::span<const Dataset> tables,
                  std::span<const std::string> stocks) {
  const std::string_view names[] = {"smaller", "ten times larger"};
  const OurSetup setup = {.max_journal_bytes = JournalBytesFor(tables[0])};
  const int64_t count = bench.Share(1);
  Figure cost{"Cost of a written row in steady state", "ns"};
  Figure written{"Bytes written in steady state", "times the rows written"};
  TakeTurns(bench.settings().long_rounds, tables.size(), [&](size_t i) {
    const Dataset& data = tables[i];
    Must(RemoveTree(bench.Scratch("store")));
    const std::string path = bench.ScratchCopy(stocks[i], "store");
    Writer writer(names[i], OpenWarm(path, data, setup), data);
    Sampler sampler(data.rows, Draw::kUniform);
    // Both are drawn first, since a pause would let the merges catch up.
    const auto untimed = sampler.Take(data.rows);
    const auto timed = sampler.Take(count);
    // The clock starts with merges owed, as it ends.
    writer.Write(untimed, kBatchRows, Until::kReturned);
    DiskWatch watch(path);
    const WriteTimes times = writer.Write(timed, kBatchRows, Until::kReturned);
    written.Add(names[i], Millions(watch.Finish().written_bytes) /
                              Millions(count * data.row_bytes()));
    cost.Add(names[i], times.seconds * 1e3 / Millions(count));
  });
  bench.Report(cost.Compare(names[1], names[0], AtMost(1.6)));
  bench.Report(written);
}

}  // namespace

void RunScale(const Bench& bench) {
  const Dataset tables[] = {{.rows = bench.settings().rows / 10},
                            bench.standard()};
  const std::string stocks[] = {bench.StockPath(Stock::kStore, tables[0]),
                                bench.StockPath(Stock::kStore, tables[1])};
  bench.InChild([&] { MeasureScale(bench, tables, stocks); });
}

}  // namespace stowtable::bench
