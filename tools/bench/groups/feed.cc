// A feed at 0.2 s, and a follower in another process that never stops looking
// up keys. The writer overwrites a fiftieth of the table each second, for long
// enough that the feed is merged into one file several times.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "bench/child.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// Every process has the same one.
using SteadyClock = std::chrono::steady_clock;

constexpr int kWritesPerSecond = 50;
constexpr int kSecondsOfWrites = 80;

int64_t SteadyNanos() {
  return std::chrono::nanoseconds(SteadyClock::now().time_since_epoch())
      .count();
}

// Each row keeps its value, so that a reader knows what to expect. The table
// "clock" gets the time of each write.
void WriteSteadily(const Bench& bench, const std::string& path) {
  const Dataset data = bench.standard();
  const Store store =
      Must(Store::Open(path, {.durability = Durability::kProcessCrash,
                              .feed_interval = absl::Milliseconds(200)}));
  const AnyTable table = Must(store.OpenTable(TableOptionsFor(data)));
  Must(table.WaitUntilWarm());
  // The first full file is no cost of the changes.
  while (Must(store.Stats()).feed_bytes_written == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  const uint64_t first_file = Must(store.Stats()).feed_bytes_written;
  const auto clock =
      Must(store.OpenTable<int64_t, int64_t>({.shared_name = "clock"}));

  Sampler sampler(data.rows, Draw::kUniform);
  Batch batch(data);
  const int64_t rows = data.rows / 50 / kWritesPerSecond;
  const int writes = kSecondsOfWrites * kWritesPerSecond;
  const auto start = SteadyClock::now();
  for (int write = 0; write < writes; ++write) {
    std::this_thread::sleep_until(
        start + write * std::chrono::milliseconds(1000 / kWritesPerSecond));
    batch.SetRows(sampler.Take(rows), 0);
    Must(table.Insert(batch.keys(), batch.values()));
    Must(clock.Put(0, SteadyNanos()));
  }
  const StoreStats stats = Must(store.Stats());
  Must(stats.background_error);
  bench.Report(
      Figure{"Bytes that a feed writes", "times the changed rows"}
          .Add(kOurs,
               static_cast<double>(stats.feed_bytes_written - first_file) /
                   static_cast<double>(writes * rows * data.row_bytes()))
          .Limit(kOurs, AtMost(10)));
  // Tells the follower to stop.
  Must(clock.Erase(0));
}

struct FolderSize {
  int64_t bytes = 0;
  int64_t unfinished_bytes = 0;
};

FolderSize SizeOf(const std::string& folder) {
  FolderSize size;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const auto bytes = static_cast<int64_t>(
        FileFacts::At(entry.path()).value_or(FileFacts()).size);
    size.bytes += bytes;
    if (IsPendingFileName(entry.path().filename().string()))
      size.unfinished_bytes += bytes;
  }
  return size;
}

double P99(std::vector<double> samples) {
  Require(!samples.empty(), "no large merge was seen");
  std::ranges::sort(samples);
  return samples[samples.size() * 99 / 100];
}

Table<int64_t, int64_t> WaitForClock(const std::string& path,
                                     const Child& writer) {
  while (true) {
    Require(!writer.HasEnded(), "the writer has failed");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto view = View::Follow(path);
    if (!view.ok()) continue;
    const auto clock = view->GetTable<int64_t, int64_t>({"", "clock"});
    if (clock.ok() && Must(clock->Contains(0))) return *clock;
  }
}

void MeasureFeed(const Bench& bench, const std::string& stock,
                 const std::string& snapshot) {
  const Dataset data = bench.standard();
  const TableName name = TableOptionsFor(data).name();
  const Reader one_file = {
      "one file", FinderFor(Must(Must(View::Open(snapshot)).GetTable(name))),
      data};
  TimeFinds(one_file, Draw::kUniform, bench.Share(0.2));

  const std::string path = bench.ScratchCopy(stock, "store");
  Child writer([&] { WriteSteadily(bench, path); });
  const auto clock = WaitForClock(path, writer);
  const Reader follower = {
      "follower", FinderFor(Must(Must(View::Follow(path)).GetTable(name))),
      data};

  // The follower's time includes its looks at the folder, and checking each new
  // file as it first reads it.
  constexpr int64_t kKeysPerTurn = 16 * kBatchRows;
  double keys = 0;
  double follower_micros = 0;
  double one_file_micros = 0;
  int64_t most_bytes = 0;
  std::vector<double> lags;
  std::vector<double> lags_in_merges;
  while (const auto written = Must(clock.Get(0))) {
    Require(!writer.HasEnded(), "the writer has failed");
    lags.push_back(static_cast<double>(SteadyNanos() - *written) / 1e9);
    const FolderSize size = SizeOf(path + "/feed");
    most_bytes = std::max(most_bytes, size.bytes);
    if (size.unfinished_bytes > data.live_bytes() / 10)
      lags_in_merges.push_back(lags.back());
    keys += kKeysPerTurn;
    follower_micros +=
        kKeysPerTurn / FindRate(follower, Draw::kUniform, kKeysPerTurn);
    one_file_micros +=
        kKeysPerTurn / FindRate(one_file, Draw::kUniform, kKeysPerTurn);
  }
  writer.Wait();

  bench.Report(Figure{"How far a follower is behind, p99", "s"}
                   .Add("all the time", P99(lags))
                   .Add("during large merges", P99(lags_in_merges))
                   .Limit("all the time", AtMost(1))
                   .Limit("during large merges", AtMost(1)));
  bench.Report(Figure{"A feed's folder at its peak", "times the table's rows"}
                   .Add(kOurs, static_cast<double>(most_bytes) /
                                   static_cast<double>(data.live_bytes()))
                   .Limit(kOurs, AtMost(3)));
  bench.Report(Figure{"Find in a follower, uniform", "M keys/s"}
                   .Add("follower", keys / follower_micros)
                   .Add("one file", keys / one_file_micros)
                   .Compare("follower", "one file", AtLeast(0.5)));
}

}  // namespace

void RunFeed(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  const std::string snapshot = bench.StockPath(Stock::kSnapshot);
  bench.InChild([&] { MeasureFeed(bench, stock, snapshot); });
}

}  // namespace stowtable::bench
