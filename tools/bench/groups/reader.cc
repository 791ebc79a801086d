// Finds in a mapped snapshot, against LMDB, which also maps one shared file.

#include <fmt/format.h>

#include <filesystem>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

void MeasureReader(const Bench& bench, const std::string& snapshot,
                   const std::string& lmdb) {
  const Dataset data = bench.standard();
  const int64_t before = PrivateBytes();
  const View view = Must(View::Open(snapshot));
  const Reader ours = {
      kOurs, FinderFor(Must(view.GetTable(TableOptionsFor(data).name()))),
      data};
  // Touches, and so verifies, practically every page.
  const int64_t warming_keys = bench.Share(0.2);
  TimeFinds(ours, Draw::kUniform, warming_keys);
  const int64_t bytes = PrivateBytes() - before;

  const Reader readers[] = {
      ours, {kLmdb, OpenLmdb(lmdb, data, LmdbUse::kReads), data}};
  TimeFinds(readers[1], Draw::kUniform, warming_keys);
  for (const Draw draw : {Draw::kUniform, Draw::kZipf}) {
    bench.Report(
        RaceFinds(fmt::format("Find in a snapshot, {}", DrawName(draw)),
                  readers, draw, bench.Share(0.05))
            .Compare(kOurs, kLmdb, AtLeast(10)));
  }
  const auto file_bytes = std::filesystem::file_size(snapshot);
  bench.Report(Figure{"Memory of a snapshot reader", "MB"}
                   .Add("private", Millions(bytes))
                   .Add("the file", static_cast<double>(file_bytes) / kMillion)
                   .Compare("private", "the file", AtMost(0.02)));
}

}  // namespace

void RunReader(const Bench& bench) {
  const std::string snapshot = bench.StockPath(Stock::kSnapshot);
  const std::string lmdb = bench.StockPath(Stock::kLmdb);
  bench.InChild([&] { MeasureReader(bench, snapshot, lmdb); });
}

}  // namespace stowtable::bench
