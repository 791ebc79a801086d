// Restoring a snapshot, and opening one in place.

#include "base/file.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr std::string_view kSortedInserts = "RocksDB inserts in key order";

// M rows/s into a new RocksDB, until it has settled.
double RowPerKeyRate(const Bench& bench, std::span<const int64_t> rows) {
  const std::string path = bench.Scratch("rocksdb");
  QuietDisk(bench.folder());
  const double seconds =
      Writer(kRocksDb, OpenRocksDb(path), bench.standard()).Write(rows).seconds;
  Must(RemoveTree(path));
  return Millions(std::ssize(rows)) / seconds;
}

void MeasureRestoring(const Bench& bench, const std::string& snapshot) {
  const Dataset data = bench.standard();
  const bool peers = bench.settings().peers;
  const auto sorted = peers ? RowsInKeyOrder(data) : std::vector<int64_t>();
  const std::string path = bench.Scratch("store");
  Figure rates{"Restore", "M rows/s"};
  Figure opening{"Time until a snapshot can answer", "ms"};

  for (int round = 0; round < bench.settings().rounds; ++round) {
    QuietDisk(bench.folder());
    const double seconds =
        SecondsFor([&] { Must(Store::RestoreNew(snapshot, path)); });
    rates.Add(kOurs, Millions(data.rows) / seconds);
    opening.Add("restore", seconds * 1e3);
    TimeFinds({"restore", std::make_shared<Ours>(path, data), data},
              Draw::kHalfAbsent, kBatchRows);
    Must(RemoveTree(path));

    const Stopwatch watch;
    const View view = Must(View::Open(snapshot));
    const auto finder =
        FinderFor(Must(view.GetTable(TableOptionsFor(data).name())));
    TimeFinds({"reader", finder, data}, Draw::kUniform, 1);
    opening.Add("open and find a key", watch.Seconds() * 1e3);

    if (peers && round < bench.settings().long_rounds) {
      rates.Add(kSortedInserts, RowPerKeyRate(bench, sorted));
    }
  }
  if (peers) rates.Compare(kOurs, kSortedInserts, AtLeast(6));
  bench.Report(rates);
  bench.Report(opening.Compare("open and find a key", "restore", AtMost(0.01)));
}

}  // namespace

void RunRestore(const Bench& bench) {
  const std::string snapshot = bench.StockPath(Stock::kSnapshot);
  bench.InChild([&] { MeasureRestoring(bench, snapshot); });
}

}  // namespace stowtable::bench
