// Writing full snapshots and deltas.

#include <fcntl.h>

#include <filesystem>

#include "base/file.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"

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
                   .Compare(kFull, "RocksDB scan", AtMost(0.8))
                   .Compare(kDelta, kFull, AtMost(0.2)));
  bench.Report(sizes.Compare(kDelta, kFull, AtMost(0.03)));
}

}  // namespace

void RunSnapshot(const Bench& bench) {
  const std::string store = bench.StockPath(Stock::kStore);
  const std::string rocksdb = bench.StockPath(Stock::kRocksDb);
  bench.InChild([&] { MeasureWriting(bench, store, rocksdb); });
}

}  // namespace stowtable::bench
