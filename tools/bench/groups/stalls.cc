// The slowest write while an index grows where that is hardest: past the size
// that was reserved for it, and within a budget. The table has three times the
// standard row count, since a smaller index can be copied whole within the
// target. Its rows are scalars, which are quicker to load.

#include <algorithm>

#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// Adds rows until the index has grown, and some more in case work is left.
double SlowestMsWhileGrowing(const std::string& path, Dataset data,
                             const OurSetup& setup) {
  const auto ours = OpenWarm(path, data, setup);
  const auto buckets = [&] { return Must(ours->table().Stats()).buckets; };
  const int64_t first_buckets = buckets();
  const int64_t loaded = data.rows;
  double slowest = 0;
  for (bool grown = false; !grown;) {
    grown = buckets() > first_buckets;
    Require(data.rows < 3 * loaded, "the index never grew");
    const int64_t first = data.rows;
    data.rows += loaded / 30;
    slowest = std::max(
        slowest,
        InsertRows(*ours, data, first, Until::kReturned).slowest_batch);
  }
  return slowest * 1e3;
}

void MeasureStalls(const Bench& bench) {
  const Dataset data = {.rows = 3 * bench.settings().rows, .width = 1};
  const std::string loaded = bench.Scratch("loaded");
  // At the default load factor the index then has room for a fifteenth more.
  RunInChild([&] { LoadOurs(loaded, data, data.rows / 3 * 4); });

  Figure figure{"Slowest write batch while the index grows", "ms"};
  const auto measure = [&](std::string_view name, const OurSetup& setup) {
    const std::string path = bench.ScratchCopy(loaded, name);
    figure
        .Add(name, FromChild([&] {
               return SlowestMsWhileGrowing(path, data, setup);
             }))
        .Limit(name, AtMost(kSlowestBatchMs));
  };
  measure("past initial_num_buckets", {});
  // Every row fits, so that the index does grow. The mixed group has a table
  // that is past its budget.
  measure("under a budget", {.memory_budget = (64 << 20) + data.rows * 128});
  bench.Report(figure);
}

}  // namespace

void RunStalls(const Bench& bench) {
  bench.InChild([&] { MeasureStalls(bench); });
}

}  // namespace stowtable::bench
