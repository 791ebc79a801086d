// What the standard table costs in memory, and in time to get there.

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// Everything that opening adds to the process counts, fixed buffers too.
void MeasureOverhead(const Bench& bench, const std::string& stock) {
  const Dataset data = bench.standard();
  Figure figure{"Memory of a row, beyond its value", "bytes"};
  std::vector<std::shared_ptr<const Finder>> kept;
  const auto measure = [&](std::string_view name, const auto& make) {
    const int64_t before = PrivateBytes();
    kept.push_back(make());
    TimeFinds({name, kept.back(), data}, Draw::kUniform, kBatchRows);
    figure.Add(name, Millions(PrivateBytes() - before) / Millions(data.rows) -
                         static_cast<double>(data.value_bytes()));
  };
  measure(kOurs, [&] { return OpenWarm(stock, data); });
  measure(kAbseil, [&] { return MakeAbseilMap(data).loop; });
  measure(kBoost, [&] { return MakeBoostMap(data); });
  bench.Report(figure.Limit(kOurs, AtMost(kOverheadBytesPerRow)));
}

void MeasureReopening(const Bench& bench, const std::string& stock) {
  constexpr std::string_view kFirst = "first batch answered";
  constexpr std::string_view kLoaded = "table loaded";
  constexpr std::string_view kFilled = "reserved abseil map filled";
  const Dataset data = bench.standard();
  Figure figure{"Time from reopening", "ms"};
  TakeTurns(bench.settings().rounds, 2, [&](size_t turn) {
    if (turn == 1) {
      figure.Add(kFilled, SecondsToFillAbseilMap(data) * 1e3);
      return;
    }
    const Stopwatch watch;
    const auto ours = std::make_shared<Ours>(stock, data);
    TimeFinds({kOurs, ours, data}, Draw::kUniform, kBatchRows);
    figure.Add(kFirst, watch.Seconds() * 1e3);
    Must(ours->table().WaitUntilWarm());
    figure.Add(kLoaded, watch.Seconds() * 1e3);
  });
  bench.Report(figure.Compare(kFirst, kLoaded, AtMost(0.1))
                   .Compare(kLoaded, kFilled, AtMost(1.5)));
}

}  // namespace

void RunMemory(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureOverhead(bench, stock); });
  bench.InChild([&] { MeasureReopening(bench, stock); });
}

}  // namespace stowtable::bench
