// Finds in a resident table, against hash maps and the gather limit.

#include <fmt/format.h>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr std::string_view kAbseilHuge = "abseil with prefetch, huge pages";

void MeasureOneKey(const Bench& bench, const Ours& ours, const Reader& abseil) {
  const auto finder = OneKeyFinderFor(ours.table());
  const Reader readers[] = {{kOurs, finder, abseil.data}, abseil};
  bench.Report(RaceFinds("Find, one key per call", readers, Draw::kUniform,
                         bench.Share(0.1))
                   .Compare(kOurs, kAbseil, AtLeast(0.5)));

  Batch batch(abseil.data);
  batch.SetRows(Sampler(abseil.data.rows, Draw::kHalfAbsent).Take(kBatchRows));
  const int64_t before = AllocationCount();
  finder->Find(batch.keys(), batch.values());
  const auto allocations = static_cast<double>(AllocationCount() - before);
  batch.CheckAnswers(kOurs);
  bench.Report(Figure{"Allocations in 4,096 finds of one key", "allocations"}
                   .Add(kOurs, allocations)
                   .Limit(kOurs, AtMost(0)));
}

void MeasureWidth(const Bench& bench, const Dataset& data,
                  const std::shared_ptr<Ours>& ours) {
  const bool standard = data.width == kStandardWidth;
  const AbseilMap abseil = MakeAbseilMap(data);
  const std::vector<Reader> maps = {
      {kOurs, ours, data},
      {kAbseil, abseil.loop, data},
      {kBoost, MakeBoostMap(data), data},
      {kAbseilPrefetch, abseil.prefetching, data}};
  std::vector<Reader> all = maps;
  if (standard) {
    // Shows how much of our lead the page size alone explains.
    all.push_back(
        {kAbseilHuge, MakeAbseilMapOnHugePages(data).prefetching, data});
  }
  const Dataset by_number = {data.rows, data.width, Keys::kSequential};
  all.push_back({kGather, MakeGather(by_number), by_number});

  const auto title = [&](Draw draw) {
    return fmt::format("Find, {} float{}, {}", data.width,
                       data.width == 1 ? "" : "s", DrawName(draw));
  };
  for (const Draw draw : {Draw::kUniform, Draw::kZipf}) {
    Figure figure = RaceFinds(title(draw), all, draw, bench.Share(0.1));
    // The standard table's target is against the strongest map alone.
    const auto unless_standard = [&](Target target) {
      return standard ? Target{} : target;
    };
    figure
        .Compare(kOurs, figure.Higher(kAbseil, kBoost),
                 unless_standard(AtLeast(2.5)))
        .Compare(kOurs, kAbseilPrefetch, unless_standard(AtLeast(1)))
        .Compare(kGather, kOurs, unless_standard(AtMost(1.5)));
    if (standard) figure.Compare(kOurs, kAbseilHuge, AtLeast(1.2));
    bench.Report(figure);
  }
  if (!standard) return;

  Figure absent = RaceFinds(title(Draw::kHalfAbsent), maps, Draw::kHalfAbsent,
                            bench.Share(0.1));
  bench.Report(absent.Compare(kOurs, absent.Higher(kAbseil, kBoost), AtLeast(2))
                   .Compare(kOurs, kAbseilPrefetch));
  MeasureOneKey(bench, *ours, maps[1]);
}

}  // namespace

void RunFind(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] {
    MeasureWidth(bench, bench.standard(), OpenWarm(stock, bench.standard()));
  });
}

void RunWidths(const Bench& bench) {
  const int64_t rows = bench.settings().rows;
  // The wide table has the standard one's bytes, which are far more than any
  // processor's cache. More would only take longer to load.
  for (const Dataset& data : {Dataset{rows, 1}, Dataset{rows / 4, 64}}) {
    bench.InChild([&] {
      MeasureWidth(bench, data, LoadWarm(bench.Scratch("store"), data));
    });
  }
}

}  // namespace stowtable::bench
