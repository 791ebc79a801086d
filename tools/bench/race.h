// Contenders doing the same job in turns, with their answers checked.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/contenders/contender.h"
#include "bench/figure.h"
#include "bench/workload.h"

namespace stowtable::bench {

// Gives each of `count` contenders one turn a round. Each round starts with the
// next one, so that drift in the machine's speed falls on all alike.
void TakeTurns(int rounds, size_t count,
               const std::function<void(size_t contender)>& turn);

// Runs `work` on `count` threads, and returns the seconds until all are done.
double SecondsOnThreads(int count, const std::function<void(int thread)>& work);

struct Reader {
  std::string_view name;
  std::shared_ptr<const Finder> finder;
  Dataset data;
};

// The seconds that each batch took. Making keys and checking are not timed.
std::vector<double> TimeFinds(const Reader& reader, Draw draw, int64_t keys);
// The same, as M keys/s.
double FindRate(const Reader& reader, Draw draw, int64_t keys);

// Rates over several rounds of `keys` each, after one to warm up.
Figure RaceFinds(std::string title, std::span<const Reader> readers, Draw draw,
                 int64_t keys);

// When the clock stops: with the last write, or once no work is left for later.
enum class Until { kReturned, kSettled };

struct WriteTimes {
  double seconds = 0;
  double until_returned = 0;
  double slowest_batch = 0;
};

// Inserts the rows from `first` to the end of `data`, at version 0.
WriteTimes InsertRows(Database& database, const Dataset& data, int64_t first,
                      Until until);

// Writes to a database, and knows what it must then hold.
class Writer {
 public:
  Writer(std::string_view name, std::shared_ptr<Database> database,
         const Dataset& data);

  std::string_view name() const { return name_; }

  // Gives `rows` new values and then, off the clock, reads a sample back.
  WriteTimes Write(std::span<const int64_t> rows,
                   int64_t batch_rows = kBatchRows,
                   Until until = Until::kSettled);

 private:
  std::string_view name_;
  std::shared_ptr<Database> database_;
  Batch batch_;
  uint32_t version_ = 0;
  std::vector<uint32_t> versions_;  // of each row
};

}  // namespace stowtable::bench
