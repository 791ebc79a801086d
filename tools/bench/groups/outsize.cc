// Reads of a table four times the size of all the memory that the process may
// use, page cache included. Each contender has that memory to itself.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/memory_limit.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// With fewer, the limit would leave little beside the process's fixed costs.
constexpr int64_t kLeastOutsizeRows = 4'000'000;

struct Outsized {
  std::string_view name;
  std::string path;
  std::function<std::shared_ptr<Database>(bool for_finds)> open;
};

struct OutsizeRates {
  std::array<double, 3> zipf;
  std::array<double, 3> uniform;
  double scan;
  bool reached_disk;
};

OutsizeRates ReadOutsized(const Outsized& contender, const Dataset& data,
                          uint64_t sum) {
  OutsizeRates rates = {};
  {
    const Reader reader = {contender.name, contender.open(true), data};
    // These touch more pages than fit, so the page cache is full and evicting.
    TimeFinds(reader, Draw::kZipf, data.rows / 50);
    for (double& rate : rates.zipf) {
      rate = FindRate(reader, Draw::kZipf, data.rows / 400) * 1e3;
    }
    for (double& rate : rates.uniform) {
      rate = FindRate(reader, Draw::kUniform, kBatchRows) * 1e3;
    }
  }
  const auto database = contender.open(false);
  rates.scan = Millions(data.rows) / SecondsFor([&] {
                 Require(database->Scan() == sum, "a scan is wrong");
               });
  rates.reached_disk = BytesReadFromDisk() > data.live_bytes() / 2;
  return rates;
}

// Where there is a budget, it is a third of the limit. The page cache has what
// the process leaves.
std::vector<Outsized> OutsizedContenders(const Bench& bench,
                                         const Dataset& data, int64_t budget) {
  const std::string store = bench.StockPath(Stock::kStore, data);
  std::vector<Outsized> contenders = {
      {kOurs, store,
       [=](bool) { return OpenWarm(store, data, {.memory_budget = budget}); }}};
  if (!bench.settings().peers) return contenders;

  const std::string rocksdb = bench.StockPath(Stock::kRocksDb, data);
  const std::string lmdb = bench.StockPath(Stock::kLmdb, data);
  contenders.push_back({kRocksDb, rocksdb, [=](bool) {
                          return OpenRocksDb(rocksdb,
                                             {.block_cache_bytes = budget});
                        }});
  contenders.push_back({kRowCachedRocksDb, rocksdb, [=](bool) {
                          return OpenRocksDb(rocksdb, WithRowCache(budget));
                        }});
  contenders.push_back({kLmdb, lmdb, [=](bool for_finds) {
                          return OpenLmdb(lmdb, data,
                                          for_finds ? LmdbUse::kColdReads
                                                    : LmdbUse::kReads);
                        }});
  return contenders;
}

}  // namespace

void RunOutsize(const Bench& bench) {
  const Dataset data = {std::max(bench.settings().rows, kLeastOutsizeRows)};
  const int64_t bytes = data.live_bytes() / 4;
  const auto limit = MemoryLimit::Create(bytes);
  if (!limit.ok()) {
    bench.Skip(fmt::format("cannot limit memory: {}",
                           std::string(limit.status().message())));
    return;
  }

  const uint64_t sum = SumOfTable(data);
  Figure zipf{"Find, four times the memory, Zipf", "k keys/s"};
  Figure uniform{"Find, four times the memory, uniform", "k keys/s"};
  Figure scan{"Scan, four times the memory", "M rows/s"};
  const auto contenders = OutsizedContenders(bench, data, bytes / 3);
  for (const Outsized& contender : contenders) {
    // Pages that another process has read would be free of charge, and the last
    // contender's would take up room.
    for (const Outsized& each : contenders) DropFromPageCache(each.path);
    const OutsizeRates rates = FromChild([&] {
      Must((*limit)->Join());
      return ReadOutsized(contender, data, sum);
    });
    if (!rates.reached_disk) {
      bench.Skip("this folder's files stay in memory outside the limit");
      return;
    }
    for (const double rate : rates.zipf) zipf.Add(contender.name, rate);
    for (const double rate : rates.uniform) uniform.Add(contender.name, rate);
    scan.Add(contender.name, rates.scan);
  }

  bench.Report(Figure{"Table and memory limit", "MB"}
                   .Add("live data", Millions(data.live_bytes()))
                   .Add("limit", Millions(bytes)));
  for (Figure* figure : {&zipf, &uniform, &scan}) {
    if (bench.settings().peers) {
      figure->Compare(kOurs, figure->Higher(kRocksDb, kRowCachedRocksDb))
          .Compare(kOurs, kLmdb);
    }
    bench.Report(*figure);
  }
}

}  // namespace stowtable::bench
