// Writing full snapshots and deltas, and restoring or opening them.

#include <fcntl.h>

#include <filesystem>

#include "base/file.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr std::string_view kFull = "full snapshot";
constexpr std::string_view kDelta = "delta";

// Gives a hundredth of the rows new values, a different hundredth each round.
void ChangeOnePercent(Ours& ours, const Dataset& data, int round,
                      std::vector<uint32_t>& versions) {
  Batch batch(data);
  std::vector<int64_t> rows;
  for (int64_t row = round; row < data.rows; row += 100) {
    rows.push_back(row);
    versions[row] = 1;
    if (std::ssize(rows) == kBatchRows || row + 100 >= data.rows) {
      batch.SetRows(rows, 1);
      ours.Insert(batch.keys(), batch.values());
      rows.clear();
    }
  }
}

void MeasureWriting(const Bench& bench, const std::string& stock,
                    const std::string& rocksdb_stock) {
  const Dataset data = bench.standard();
  const auto ours = OpenWarm(bench.ScratchCopy(stock, "store"), data);
  const auto rocksdb = OpenRocksDb(rocksdb_stock);
  const std::string full = bench.Scratch("full.stow");
  const std::string delta = bench.Scratch("delta.stow");
  const std::string copy = bench.Scratch("copy");
  std::vector<uint32_t> versions(data.rows);
  Figure times{"Snapshot, and delta after 1% of rows change: time", "s"};
  Figure sizes{"Snapshot, and delta after 1% of rows change: size", "MB"};
  const auto write = [&](std::string_view name, const std::string& path,
                         const std::string& base) {
    QuietDisk(bench.folder());
    const Stopwatch watch;
    const SnapshotInfo info =
        Must(ours->store().WriteSnapshot(path, {.base = base}));
    times.Add(name, watch.Seconds());
    sizes.Add(name, static_cast<double>(info.bytes) / kMillion);
  };

  for (int round = 0; round < bench.settings().rounds; ++round) {
    write(kFull, full, "");
    ChangeOnePercent(*ours, data, round, versions);
    write(kDelta, delta, full);
    times.Add("file copy, synced", SecondsFor([&] {
                std::filesystem::copy(full, copy);
                Must(Must(File::Open(copy, O_WRONLY)).Sync());
              }));
    times.Add("RocksDB scan", SecondsFor([&] { rocksdb->Scan(); }));

    Batch batch(data);
    batch.SetRows(Sampler(data.rows, Draw::kUniform).Take(kBatchRows));
    FinderFor(
        Must(Must(View::Open(delta)).GetTable(TableOptionsFor(data).name())))
        ->Find(batch.keys(), batch.values());
    batch.CheckAnswers(kDelta, versions);
    for (const std::string& path : {full, delta, copy}) Must(RemoveTree(path));
  }
  bench.Report(times.Compare(kFull, "file copy, synced")
                   .Compare(kFull, "RocksDB scan")
                   .Compare(kDelta, kFull, AtMost(0.2)));
  bench.Report(sizes.Compare(kDelta, kFull, AtMost(0.03)));
}

// M rows/s into a new RocksDB, until it has settled.
double RowPerKeyRate(const Bench& bench, const Dataset& data,
                     std::span<const int64_t> rows) {
  const std::string path = bench.Scratch("rocksdb");
  const double seconds =
      Writer(kRocksDb, OpenRocksDb(path), data).Write(rows).seconds;
  Must(RemoveTree(path));
  return Millions(data.rows) / seconds;
}

void MeasureRestoring(const Bench& bench, const std::string& snapshot) {
  constexpr std::string_view kRandomInserts = "RocksDB inserts";
  constexpr std::string_view kSortedInserts = "RocksDB inserts in key order";
  const Dataset data = bench.standard();
  const Dataset part = {bench.settings().equal_writes ? data.rows
                                                      : bench.Share(0.15)};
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

    QuietDisk(bench.folder());
    rates.Add(kRandomInserts,
              RowPerKeyRate(bench, part, Consecutive(0, part.rows)));
    rates.Add(kSortedInserts, RowPerKeyRate(bench, part, RowsInKeyOrder(part)));
  }
  bench.Report(rates.Compare(kOurs, kRandomInserts, AtLeast(5))
                   .Compare(kOurs, kSortedInserts));
  bench.Report(opening.Compare("open and find a key", "restore", AtMost(0.01)));
}

}  // namespace

void RunSnapshot(const Bench& bench) {
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = bench.StockPath(Stock::kRocksDb);
  const std::string snapshot = bench.StockPath(Stock::kSnapshot);
  bench.InChild([&] { MeasureWriting(bench, store, rocksdb); });
  bench.InChild([&] { MeasureRestoring(bench, snapshot); });
}

}  // namespace stowtable::bench
