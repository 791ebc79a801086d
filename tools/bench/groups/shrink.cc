// What a table gives back, unasked, once 95% of its rows are removed.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// Keys are random, so the rows that stay are scattered over index and disk.
void RemoveFrom(const Ours& ours, const Dataset& data, int64_t first) {
  Batch batch(data);
  for (; first < data.rows; first += kBatchRows) {
    batch.SetRows(Consecutive(first, std::min(kBatchRows, data.rows - first)));
    Must(ours.table().Remove(batch.keys()));
  }
}

// Waits until neither memory nor disk has moved by a hundredth for a while.
void WaitForRest(const std::string& path) {
  constexpr double kQuietSeconds = 4;
  constexpr double kLongestSeconds = 30;
  const Stopwatch all;
  int64_t mark = 0;
  for (Stopwatch quiet;
       quiet.Seconds() < kQuietSeconds && all.Seconds() < kLongestSeconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const int64_t bytes = PrivateBytes() + DiskBytes(path);
    if (std::abs(bytes - mark) > mark / 100) {
      mark = bytes;
      quiet = {};
    }
  }
}

void MeasureShrinking(const Bench& bench, const std::string& stock) {
  const Dataset data = bench.standard();
  const Dataset kept = {.rows = data.rows / 20};
  const std::string path = bench.ScratchCopy(stock, "store");
  Figure memory{"Memory after removing 95% of the rows", "MB"};
  Figure disk{"Disk after removing 95% of the rows", "MB"};

  int64_t bare = PrivateBytes();
  auto ours = OpenWarm(path, data);
  const auto note = [&](std::string_view name) {
    memory.Add(name, Millions(PrivateBytes() - bare));
    disk.Add(name, Millions(DiskBytes(path)));
  };
  note("before");
  RemoveFrom(*ours, data, kept.rows);
  WaitForRest(path);
  note("after");
  TimeFinds({kOurs, ours, kept}, Draw::kHalfAbsent, kBatchRows);

  // A compacted store, freshly opened, is the least that these rows can take.
  ours->Settle();
  ours.reset();
  bare = PrivateBytes();
  ours = OpenWarm(path, kept);
  note("compacted and reopened");
  bench.Report(memory.Compare("after", "compacted and reopened", AtMost(2)));
  bench.Report(disk.Compare("after", "before"));
}

}  // namespace

void RunShrink(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureShrinking(bench, stock); });
}

}  // namespace stowtable::bench
