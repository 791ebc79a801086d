// What `stowtable get` does, a view of a store and one lookup, while another
// process writes to the table as fast as it can.

#include <filesystem>
#include <fstream>
#include <thread>

#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"

namespace stowtable::bench {
namespace {

// Each row keeps its value, so that a reader knows what to expect.
void OverwriteForEver(const std::string& path, const Dataset& data,
                      const std::string& ready) {
  const auto ours = OpenWarm(path, data);
  std::ofstream(ready).close();
  Sampler sampler(data.rows, Draw::kUniform);
  for (Batch batch(data);;) {
    batch.SetRows(sampler.Take(kBatchRows), 0);
    ours->Insert(batch.keys(), batch.values());
  }
}

double SecondsToGet(const std::string& path, const Dataset& data, int64_t row) {
  Batch batch(data);
  batch.SetRows(Consecutive(row, 1));
  const double seconds = SecondsFor([&] {
    const View view = Must(View::Open(path));
    FinderFor(Must(view.GetTable(TableOptionsFor(data).name())))
        ->Find(batch.keys(), batch.values());
  });
  batch.CheckAnswers("a view");
  return seconds;
}

void MeasureLiveView(const Bench& bench, const std::string& stock) {
  const Dataset data = bench.standard();
  const std::string path = bench.ScratchCopy(stock, "store");
  const std::string ready = bench.Scratch("ready");
  const Child writer([&] { OverwriteForEver(path, data, ready); });
  while (!std::filesystem::exists(ready) && !writer.HasEnded())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));

  Figure figure{"Get one key beside a writer at full speed", "s"};
  // Enough to meet every phase of folds and merges.
  for (int64_t get = 0; get < int64_t{10} * bench.settings().rounds; ++get) {
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
    figure.Add(kOurs, FromChild([&] { return SecondsToGet(path, data, get); }));
  }
  Require(!writer.HasEnded(), "the writer has failed");
  bench.Report(figure.Limit(kOurs, AtMost(2)));
}

}  // namespace

void RunLiveView(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureLiveView(bench, stock); });
}

}  // namespace stowtable::bench
