// Memory under a budget with keys that no index can shorten by their start. At
// the standard size: 50,000 keys that share 4,000 bytes, values of 16 KiB, and
// a budget of 256 MiB.

#include <algorithm>

#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"

namespace stowtable::bench {
namespace {

// Small batches keep the benchmark's own buffers out of the figure.
void InSmallBatches(const Dataset& data,
                    const std::function<void(std::span<const int64_t>)>& call) {
  constexpr int64_t kRows = 64;
  for (int64_t first = 0; first < data.rows; first += kRows) {
    call(Consecutive(first, std::min(kRows, data.rows - first)));
  }
}

void MeasureLongKeys(const Bench& bench) {
  const Dataset data = {.rows = bench.settings().rows / 200,
                        .width = 4096,
                        .keys = Keys::kLongStrings};
  const OurSetup setup = {
      .memory_budget = std::max<int64_t>(
          16 << 20, (256 << 20) * bench.settings().rows / kStandardRows)};
  const std::string path = bench.Scratch("store");
  Batch batch(data);

  Figure figure{"Peak resident memory with long keys", "MB"};
  figure.Add("the budget", Millions(setup.memory_budget));
  // A process has one high-water mark, so each step has its own process.
  const auto measure = [&](std::string_view name, const auto& step) {
    const int64_t peak = FromChild([&] {
      step();
      return PeakResidentBytes();
    });
    figure.Add(name, Millions(peak))
        .Limit(name, PeakTargetMb(setup.memory_budget));
  };
  measure("writing", [&] {
    Ours ours(path, data, setup);
    InSmallBatches(data, [&](std::span<const int64_t> rows) {
      batch.SetRows(rows, 0);
      ours.Insert(batch.keys(), batch.values());
    });
    ours.Settle();
  });
  measure("finding", [&] {
    const auto ours = OpenWarm(path, data, setup);
    InSmallBatches(data, [&](std::span<const int64_t> rows) {
      batch.SetRows(rows);
      ours->Find(batch.keys(), batch.values());
      batch.CheckAnswers(kOurs);
    });
  });
  measure("scanning a view", [&] {
    const View view = Must(View::Open(path));
    Require(ScanTable(Must(view.GetTable(TableOptionsFor(data).name()))) ==
                SumOfTable(data),
            "the export is wrong");
  });
  bench.Report(figure);
}

}  // namespace

void RunLongKeys(const Bench& bench) {
  bench.InChild([&] { MeasureLongKeys(bench); });
}

}  // namespace stowtable::bench
