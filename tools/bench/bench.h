// What a group of measures runs in.
//
// Every measure runs in a child process, so that it starts with a clean heap
// and its memory can be read off the process. The parent opens no database,
// which keeps it small and makes fork() safe.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "bench/figure.h"
#include "bench/workload.h"

namespace stowtable::bench {

inline constexpr int64_t kStandardRows = 10'000'000;

struct Settings {
  int64_t rows = kStandardRows;
  // Of snapshots, scans and whatever else takes seconds. Finds get more.
  int rounds = 3;
  // Of writes in bulk, where one round of the peers takes minutes.
  int long_rounds = 1;
  // Without the slowest peers, and the ratios to them, tuning is quicker.
  bool peers = true;
};

// A table of the standard width on disk, in each form.
enum class Stock { kStore, kSnapshot, kRocksDb, kLmdb };

class Bench {
 public:
  // Works in a new folder inside `parent`, which goes with this object.
  Bench(const Settings& settings, const std::string& parent);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  const Settings& settings() const { return settings_; }
  const std::string& folder() const { return folder_; }
  Dataset standard() const { return {.rows = settings_.rows}; }
  // A share of the standard row count, in whole batches and at least one.
  int64_t Share(double share) const;

  // In the parent.

  // Loads the stock on first use. Groups share it, so they only read it.
  std::string StockPath(Stock stock, const Dataset& data) const;
  std::string StockPath(Stock stock) const {
    return StockPath(stock, standard());
  }
  // Runs `measure` in a child with an empty scratch folder. Throws if it fails.
  void InChild(const std::function<void()>& measure) const;
  // Where the figures since the last ClearLog are.
  std::string log() const { return folder_ + "/figures"; }
  void ClearLog() const;

  // In a child.

  std::string Scratch(std::string_view name) const;
  // A copy of a stock that may be changed.
  std::string ScratchCopy(const std::string& path, std::string_view name) const;

  // In either.

  void Report(const Figure& figure) const;
  // Says why this machine cannot run a measure.
  void Skip(const std::string& reason) const;

 private:
  Settings settings_;
  std::string folder_;
};

}  // namespace stowtable::bench
