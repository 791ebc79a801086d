// One table of scalars that grows from nothing, with no hint of its size, to a
// tenth of the standard row count, then all of it, then ten times it.

#include <fmt/format.h>

#include <utility>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

void MeasureGrowth(const Bench& bench) {
  Figure inserts{"Growth: insert scalar rows", "M rows/s"};
  Figure slowest{"Growth: slowest write batch", "ms"};
  Figure memory{"Growth: memory of the process", "MB"};
  Figure overhead{"Growth: memory of each added row, beyond its value",
                  "bytes"};
  const int64_t standard = bench.settings().rows;
  Dataset data = {.rows = 0, .width = 1};
  const auto ours = OpenWarm(bench.Scratch("store"), data);
  int64_t bytes = 0;

  for (const int64_t rows : {standard / 10, standard, standard * 10}) {
    const int64_t first = std::exchange(data.rows, rows);
    const std::string name = fmt::format("to {:g} M", Millions(rows));
    const WriteTimes times = InsertRows(*ours, data, first, Until::kSettled);
    Require(Must(ours->table().Size()) == rows, "the table has a wrong size");
    const double added = Millions(rows - first);
    inserts.Add(name, added / times.seconds);
    slowest.Add(name, times.slowest_batch * 1e3)
        .Limit(name, AtMost(kSlowestBatchMs));

    const int64_t bytes_before = std::exchange(bytes, PrivateBytes());
    memory.Add(name, Millions(bytes));
    // The first step also pays for the fixed buffers.
    if (first > 0) {
      overhead.Add(name, Millions(bytes - bytes_before) / added - sizeof(float))
          .Limit(name, AtMost(kOverheadBytesPerRow));
    }

    const Reader readers[] = {{kOurs, ours, data},
                              {kBoost, MakeBoostMap(data), data}};
    bench.Report(
        RaceFinds(fmt::format("Growth: find in {:g} M rows", Millions(rows)),
                  readers, Draw::kUniform, bench.Share(0.1))
            .Compare(kOurs, kBoost));
  }
  for (const Figure& figure : {inserts, slowest, memory, overhead}) {
    bench.Report(figure);
  }
}

}  // namespace

void RunGrowth(const Bench& bench) {
  bench.InChild([&] { MeasureGrowth(bench); });
}

}  // namespace stowtable::bench
