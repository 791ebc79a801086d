#include "bench/race.h"

#include <algorithm>
#include <future>
#include <numeric>
#include <utility>

#include "bench/probes.h"

namespace stowtable::bench {

void TakeTurns(int rounds, size_t count,
               const std::function<void(size_t)>& turn) {
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < count; ++i) turn((round + i) % count);
  }
}

double SecondsOnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::future<void>> threads(count);
  return SecondsFor([&] {
    for (int i = 0; i < count; ++i) {
      threads[i] = std::async(std::launch::async, work, i);
    }
    for (std::future<void>& thread : threads) thread.get();
  });
}

std::vector<double> TimeFinds(const Reader& reader, Draw draw, int64_t keys) {
  Sampler sampler(reader.data.rows, draw);
  Batch batch(reader.data);
  std::vector<double> seconds;
  for (int64_t done = 0; done < keys; done += kBatchRows) {
    batch.SetRows(sampler.Take(std::min(kBatchRows, keys - done)));
    seconds.push_back(
        SecondsFor([&] { reader.finder->Find(batch.keys(), batch.values()); }));
    batch.CheckAnswers(reader.name);
  }
  return seconds;
}

double FindRate(const Reader& reader, Draw draw, int64_t keys) {
  const std::vector<double> seconds = TimeFinds(reader, draw, keys);
  return Millions(keys) / std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

Figure RaceFinds(std::string title, std::span<const Reader> readers, Draw draw,
                 int64_t keys) {
  constexpr int kFindRounds = 7;
  Figure figure{std::move(title), "M keys/s"};
  for (const Reader& reader : readers) TimeFinds(reader, draw, keys);
  TakeTurns(kFindRounds, readers.size(), [&](size_t i) {
    figure.Add(readers[i].name, FindRate(readers[i], draw, keys));
  });
  return figure;
}

WriteTimes InsertRows(Database& database, const Dataset& data, int64_t first,
                      Until until) {
  WriteTimes times;
  Batch batch(data);
  const Stopwatch watch;
  for (; first < data.rows; first += kBatchRows) {
    batch.SetRows(Consecutive(first, std::min(kBatchRows, data.rows - first)),
                  0);
    const double seconds =
        SecondsFor([&] { database.Insert(batch.keys(), batch.values()); });
    times.slowest_batch = std::max(times.slowest_batch, seconds);
  }
  times.until_returned = watch.Seconds();
  if (until == Until::kSettled) database.Settle();
  times.seconds = watch.Seconds();
  return times;
}

Writer::Writer(std::string_view name, std::shared_ptr<Database> database,
               const Dataset& data)
    : name_(name),
      database_(std::move(database)),
      batch_(data),
      versions_(data.rows) {}

WriteTimes Writer::Write(std::span<const int64_t> rows, int64_t batch_rows,
                         Until until) {
  // Background work goes on between calls, so the clock runs throughout, and
  // whatever can be done outside it is.
  WriteTimes times;
  const uint32_t first_version = version_ + 1;
  const Stopwatch watch;
  for (size_t at = 0; at < rows.size(); at += batch_rows) {
    const size_t count = std::min<size_t>(batch_rows, rows.size() - at);
    batch_.SetRows(rows.subspan(at, count), ++version_);
    const double seconds =
        SecondsFor([&] { database_->Insert(batch_.keys(), batch_.values()); });
    times.slowest_batch = std::max(times.slowest_batch, seconds);
  }
  times.until_returned = watch.Seconds();
  if (until == Until::kSettled) database_->Settle();
  times.seconds = watch.Seconds();

  for (size_t i = 0; i < rows.size(); ++i) {
    versions_[rows[i]] = first_version + i / batch_rows;
  }
  std::vector<int64_t> sample;
  for (size_t i = 0; i < rows.size(); i += 1 + rows.size() / kBatchRows) {
    sample.push_back(rows[i]);
  }
  batch_.SetRows(sample);
  database_->Find(batch_.keys(), batch_.values());
  batch_.CheckAnswers(name_, versions_);
  return times;
}

}  // namespace stowtable::bench
