// Finds beside other readers, a writer and a snapshot.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "bench/contenders/ours.h"
#include "bench/groups/groups.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/race.h"

namespace stowtable::bench {
namespace {

// M keys/s of all threads together. The keys are made beforehand and only each
// thread's last batch is checked, so that the threads never leave Find.
double RateOnThreads(const Reader& reader, int threads, int64_t keys) {
  std::vector<Batch> batches(threads, Batch(reader.data));
  std::vector<std::vector<Array>> queries(threads);
  Sampler sampler(reader.data.rows, Draw::kUniform);
  for (int thread = 0; thread < threads; ++thread) {
    for (int64_t done = 0; done < keys; done += kBatchRows) {
      batches[thread].SetRows(sampler.Take(kBatchRows));
      queries[thread].push_back(batches[thread].keys());
    }
  }
  const double seconds = SecondsOnThreads(threads, [&](int thread) {
    for (const Array& query : queries[thread]) {
      reader.finder->Find(query, batches[thread].values());
    }
  });
  for (const Batch& batch : batches) batch.CheckAnswers(reader.name);
  return threads * Millions(keys) / seconds;
}

// The gather shares nothing but the memory bus, so it shows what two threads
// can gain on this machine.
void MeasureTwoReaders(const Bench& bench, const Reader& ours) {
  const Dataset by_number = {.rows = ours.data.rows, .keys = Keys::kSequential};
  const Reader readers[] = {ours, {kGather, MakeGather(by_number), by_number}};
  const auto name = [&](size_t turn) {
    return fmt::format("{}, {}", readers[turn / 2].name,
                       turn % 2 == 0 ? "one" : "two");
  };
  Figure figure{"Find, by reader threads", "M keys/s"};
  TakeTurns(7, 4, [&](size_t turn) {
    figure.Add(name(turn),
               RateOnThreads(readers[turn / 2], turn % 2 == 0 ? 1 : 2,
                             bench.Share(0.5)));
  });
  bench.Report(
      figure.Compare(name(1), name(0), AtLeast(1.8)).Compare(name(3), name(2)));
}

struct Neighbours {
  std::string_view name;
  // Each is called again and again, on a thread of its own.
  std::vector<std::function<void()>> jobs;
};

// In milliseconds, over `seconds` of finds.
double P99Beside(const Reader& reader, const Neighbours& neighbours,
                 double seconds, std::atomic<bool>& stop) {
  std::vector<double> times;
  std::vector<std::future<void>> threads;
  {
    stop = false;
    const absl::Cleanup stop_jobs = [&] { stop = true; };
    for (const auto& job : neighbours.jobs) {
      threads.push_back(std::async(std::launch::async, [&] {
        while (!stop) job();
      }));
    }
    for (const Stopwatch watch; watch.Seconds() < seconds;) {
      for (const double time :
           TimeFinds(reader, Draw::kUniform, 64 * kBatchRows)) {
        times.push_back(time);
      }
    }
  }
  for (std::future<void>& thread : threads) thread.get();
  std::sort(times.begin(), times.end());
  return times[times.size() * 99 / 100] * 1e3;
}

void MeasureTail(const Bench& bench, const Reader& reader, Ours& ours) {
  std::atomic<bool> stop = false;
  Sampler sampler(reader.data.rows, Draw::kUniform);
  Batch batch(reader.data);
  // Rows get the values they have, so that the reader's answers can be checked.
  const auto write = [&] {
    batch.SetRows(sampler.Take(kBatchRows), 0);
    ours.Insert(batch.keys(), batch.values());
  };
  const auto snapshot = [&] {
    const auto written = ours.store().WriteSnapshot(
        bench.Scratch("beside.stow"),
        {.progress = [&](int64_t, int64_t) { return !stop; }});
    if (!absl::IsCancelled(written.status())) Must(written.status());
  };
  // Three threads that leave the store alone, for the writer, the fold and the
  // snapshot: what waiting for a core costs by itself.
  const auto spin = [] {};
  const Neighbours cases[] = {
      {"quiet", {}},
      {"beside three spinning threads", {spin, spin, spin}},
      {"beside a writer and a snapshot", {write, snapshot}}};

  // At the standard size, long enough for the writer to cause folds.
  const double seconds = 0.4 * Millions(bench.settings().rows);
  Figure figure{"Find, p99 of a batch", "ms"};
  TakeTurns(bench.settings().rounds, std::size(cases), [&](size_t i) {
    const bool writes = i == 2;
    figure.Add(cases[i].name, P99Beside(reader, cases[i],
                                        writes ? seconds : seconds / 4, stop));
    if (writes) ours.Settle();
  });
  bench.Report(figure.Compare(cases[2].name, cases[0].name, AtMost(3))
                   .Compare(cases[1].name, cases[0].name));
}

}  // namespace

void RunThreads(const Bench& bench) {
  const std::string stock = bench.StockPath(Stock::kStore);
  bench.InChild([&] {
    const auto ours =
        OpenWarm(bench.ScratchCopy(stock, "store"), bench.standard());
    const Reader reader = {kOurs, ours, bench.standard()};
    MeasureTwoReaders(bench, reader);
    MeasureTail(bench, reader, *ours);
  });
}

}  // namespace stowtable::bench
