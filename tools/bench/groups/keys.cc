// Finds with other keys: strings, int32, uint64, and patterns that defeat a
// weak hash.

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

void MeasureStrings(const Bench& bench) {
  const Dataset data = {.rows = bench.settings().rows, .keys = Keys::kStrings};
  const AbseilMap abseil = MakeAbseilMap(data);
  const Reader readers[] = {
      {kOurs, LoadWarm(bench.Scratch("store"), data), data},
      {kAbseil, abseil.loop, data},
      {kBoost, MakeBoostMap(data), data},
      {kAbseilPrefetch, abseil.prefetching, data}};
  Figure figure = RaceFinds("Find, string keys, uniform", readers,
                            Draw::kUniform, bench.Share(0.05));
  bench.Report(figure.Compare(kOurs, figure.Higher(kAbseil, kBoost), AtLeast(2))
                   .Compare(kOurs, kAbseilPrefetch));
}

void MeasurePatterns(const Bench& bench, const std::string& stock) {
  const auto load = [&](std::string_view name, Keys keys) {
    const Dataset data = {.rows = bench.settings().rows, .keys = keys};
    return Reader{name, LoadWarm(bench.Scratch(name), data), data};
  };
  const Reader readers[] = {
      {"random", OpenWarm(stock, bench.standard()), bench.standard()},
      load("sequential", Keys::kSequential),
      load("strided by 2^32", Keys::kStrided)};
  bench.Report(RaceFinds("Find, by pattern of keys", readers, Draw::kUniform,
                         bench.Share(0.2))
                   .Compare(readers[1].name, readers[0].name, AtLeast(0.8))
                   .Compare(readers[2].name, readers[0].name, AtLeast(0.8)));
}

void MeasureIntegers(const Bench& bench, const std::string& stock) {
  const Dataset narrow = {.rows = bench.settings().rows,
                          .keys = Keys::kRandomInt32};
  const Dataset hashes = {.rows = narrow.rows, .keys = Keys::kRandomUint64};
  const auto int64 = OpenWarm(stock, bench.standard());
  const auto uint64 = LoadWarm(bench.Scratch("uint64"), hashes);
  const Reader readers[] = {
      {"int32", LoadWarm(bench.Scratch("store"), narrow), narrow},
      {"int64", int64, bench.standard()},
      {"uint64", uint64, hashes}};
  bench.Report(RaceFinds("Find, by type of keys", readers, Draw::kUniform,
                         bench.Share(0.2))
                   .Compare("int32", "int64", AtLeast(1))
                   .Compare("uint64", "int64", AtLeast(0.9)));

  const Reader singly[] = {
      {"int64", OneKeyFinderFor(int64->table()), bench.standard()},
      {"uint64", OneKeyFinderFor(uint64->table()), hashes}};
  bench.Report(RaceFinds("Find, one key per call, by type of keys", singly,
                         Draw::kUniform, bench.Share(0.1))
                   .Compare("uint64", "int64", AtLeast(0.9)));
}

}  // namespace

void RunKeys(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureStrings(bench); });
  bench.InChild([&] { MeasurePatterns(bench, stock); });
}

void RunInt32(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] { MeasureIntegers(bench, stock); });
}

}  // namespace stowtable::bench
