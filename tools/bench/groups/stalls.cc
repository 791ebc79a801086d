// The slowest write while an index grows where that is hardest: past the size
// that was reserved for it, and within a budget. Rows are scalars, since the
// index is the same and they are quicker to write.

#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

double SlowestMsPastHint(const Bench& bench) {
  const int64_t hint = bench.settings().rows;
  // Half as many again, in case the table rounds the hint up.
  const Dataset data = {.rows = hint / 2 * 3, .width = 1};
  const auto ours =
      OpenWarm(bench.Scratch("hinted"), data, {.initial_num_buckets = hint});
  const int64_t buckets = Must(ours->table().Stats()).buckets;
  const WriteTimes times = InsertRows(*ours, data, 0, Until::kReturned);
  Require(Must(ours->table().Stats()).buckets > buckets,
          "the index never grew");
  return times.slowest_batch * 1e3;
}

double SlowestMsUnderBudget(const Bench& bench) {
  const Dataset data = {.rows = bench.settings().rows, .width = 1};
  // Most of the rows fit, so that the index is large when it reaches the limit.
  const auto ours = OpenWarm(bench.Scratch("budgeted"), data,
                             {.memory_budget = data.rows * 32});
  return InsertRows(*ours, data, 0, Until::kReturned).slowest_batch * 1e3;
}

}  // namespace

void RunStalls(const Bench& bench) {
  bench.InChild([&] {
    Figure figure{"Slowest write batch while the index grows", "ms"};
    const auto measure = [&](std::string_view name, const auto& slowest_ms) {
      figure.Add(name, FromChild([&] { return slowest_ms(bench); }))
          .Limit(name, AtMost(kSlowestBatchMs));
    };
    measure("past initial_num_buckets", SlowestMsPastHint);
    measure("under a budget", SlowestMsUnderBudget);
    bench.Report(figure);
  });
}

}  // namespace stowtable::bench
