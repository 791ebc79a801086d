#include "bench/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "base/file.h"
#include "base/status.h"
#include "bench/child.h"
#include "bench/contenders/contender.h"
#include "bench/contenders/ours.h"
#include "bench/must.h"
#include "bench/probes.h"
#include "bench/report.h"

namespace stowtable::bench {

Bench::Bench(const Settings& settings, const std::string& parent)
    : settings_(settings), folder_(parent + "/stowtable-bench-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) {
    Must(ErrnoError(errno, "make a folder in", parent));
  }
}

Bench::~Bench() { RemoveTree(folder_).IgnoreError(); }

int64_t Bench::Share(double share) const {
  const auto rows =
      static_cast<int64_t>(share * static_cast<double>(settings_.rows));
  return std::max<int64_t>(1, rows / kBatchRows) * kBatchRows;
}

std::string Bench::StockPath(Stock stock, const Dataset& data) const {
  std::string path = fmt::format("{}/stock-{}-{}", folder_,
                                 static_cast<int>(stock), data.rows);
  if (std::filesystem::exists(path)) return path;
  const std::string store =
      stock == Stock::kSnapshot ? StockPath(Stock::kStore, data) : "";
  InChild([&] {
    const std::string draft = Scratch("stock");
    switch (stock) {
      case Stock::kStore:
        LoadOurs(draft, data);
        break;
      case Stock::kSnapshot:
        Must(Must(View::Open(store)).WriteSnapshot(draft));
        break;
      case Stock::kRocksDb:
        LoadRocksDb(draft, data);
        break;
      case Stock::kLmdb:
        LoadLmdb(draft, data);
        break;
    }
    std::filesystem::rename(draft, path);
  });
  return path;
}

void Bench::InChild(const std::function<void()>& measure) const {
  Must(MakeDirectory(Scratch("")));
  QuietDisk(folder_);
  const absl::Cleanup clear = [&] { RemoveTree(Scratch("")).IgnoreError(); };
  RunInChild(measure);
}

void Bench::ClearLog() const { Must(RemoveTree(log())); }

std::string Bench::Scratch(std::string_view name) const {
  return fmt::format("{}/scratch/{}", folder_, name);
}

std::string Bench::ScratchCopy(const std::string& path,
                               std::string_view name) const {
  std::string copy = Scratch(name);
  std::filesystem::copy(path, copy, std::filesystem::copy_options::recursive);
  QuietDisk(folder_);
  return copy;
}

void Bench::Report(const Figure& figure) const {
  figure.Print();
  LogFigure(log(), figure);
}

void Bench::Skip(const std::string& reason) const {
  fmt::print("SKIPPED: {}\n", reason);
  std::fflush(stdout);
  LogSkip(log(), reason);
}

}  // namespace stowtable::bench
