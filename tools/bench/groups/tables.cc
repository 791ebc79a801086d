// A store of many tables of 1,000 rows: 1,000 of them at the standard size.

#include <algorithm>

#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

constexpr Dataset kSmallTable = {.rows = 1000};

std::vector<AnyTable> OpenTables(const Store& store, int64_t count,
                                 OpenMode mode) {
  std::vector<AnyTable> tables;
  TableOptions options = TableOptionsFor(kSmallTable);
  options.mode = mode;
  for (int64_t i = 0; i < count; ++i) {
    options.shared_name = std::to_string(i);
    tables.push_back(Must(store.OpenTable(options)));
  }
  return tables;
}

void MeasureTables(const Bench& bench) {
  const int64_t count =
      std::clamp<int64_t>(bench.settings().rows / 10'000, 10, 1000);
  const std::string path = bench.Scratch("store");
  Figure times{"Small tables: time", "s"};
  Figure memory{"Small tables: memory of each", "kB"};

  bench.Report(Figure{"Small tables", "tables"}.Add(
      "count", static_cast<double>(count)));

  const int64_t bare = PrivateBytes();
  Store store =
      Must(Store::Open(path, {.durability = Durability::kProcessCrash}));
  const int64_t opened = PrivateBytes();
  bench.Report(Figure{"Memory of an empty store", "MB"}.Add(
      kOurs, Millions(opened - bare)));
  const auto kilobytes_each = [&] {
    return static_cast<double>(PrivateBytes() - opened) / 1e3 /
           static_cast<double>(count);
  };

  std::vector<AnyTable> tables;
  times.Add("create", SecondsFor([&] {
              tables = OpenTables(store, count, OpenMode::kMustBeNew);
            }));
  memory.Add("empty", kilobytes_each()).Limit("empty", AtMost(256));

  Batch batch(kSmallTable);
  batch.SetRows(Consecutive(0, kSmallTable.rows), 0);
  times.Add("fill", SecondsFor([&] {
              for (const AnyTable& table : tables) {
                Must(table.Insert(batch.keys(), batch.values()));
              }
            }));
  times.Add("compact", SecondsFor([&] { Must(store.Compact()); }));
  memory.Add("with 72 kB of rows", kilobytes_each());
  times.Add("snapshot", SecondsFor([&] {
              Must(store.WriteSnapshot(bench.Scratch("tables.stow")));
            }));

  Must(store.Close());
  times.Add("reopen and read each", SecondsFor([&] {
              store = Must(Store::Open(path));
              for (const AnyTable& table :
                   OpenTables(store, count, OpenMode::kMustExist)) {
                TimeFinds({kOurs, FinderFor(table), kSmallTable},
                          Draw::kHalfAbsent, 16);
              }
            }));
  bench.Report(times.Compare("compact", "create", AtMost(1)));
  bench.Report(memory);
}

}  // namespace

void RunTables(const Bench& bench) {
  bench.InChild([&] { MeasureTables(bench); });
}

}  // namespace stowtable::bench
