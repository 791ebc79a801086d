// The Prometheus text format, version 0.0.4.

#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "formats/escape.h"
#include "schema/definition.h"
#include "stowtable/stats.h"

namespace stowtable {
namespace {

// UTF-8 with no control character but the newline, which has an escape.
bool IsLabelText(const std::string& name) {
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<uint8_t>(name[i]);
    const bool is_c1 = i > 0 && name[i - 1] == '\xc2' && byte < 0xa0;
    if ((byte < ' ' && byte != '\n') || byte == 0x7f || is_c1) return false;
  }
  return formats::IsUtf8(name);
}

// A name may be any bytes, and one bad or repeated label fails a whole scrape.
// Names that are not text get a label of their own, so that no two collide.
std::string Label(std::string_view label, const std::string& name) {
  if (!IsLabelText(name)) {
    return fmt::format("{}_hex=\"{}\"", label, ToHex(name));
  }
  return fmt::format(
      "{}=\"{}\"", label,
      absl::StrReplaceAll(name,
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
}

std::string LabelsOf(const TableName& name) {
  return fmt::format(
      "{{{},{}{}}}", Label("container", Canonical(name).container),
      Label("table", name.shared_name),
      name.space == Namespace::kSparseMaps ? ",kind=\"sparse_map\"" : "");
}

std::string SecondsText(absl::Duration duration) {
  const double seconds = absl::ToDoubleSeconds(duration);
  if (std::isinf(seconds)) return seconds > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", seconds);
}

template <typename T>
std::string NumberText(T number) {
  return fmt::format("{:d}", number);
}
std::string NumberText(absl::Duration duration) {
  return SecondsText(duration);
}

class Exposition {
 public:
  explicit Exposition(const std::vector<TableStats>& tables) : tables_(tables) {
    for (const TableStats& table : tables) {
      labels_.push_back(LabelsOf(table.name));
    }
  }

  template <typename T>
  void Add(std::string_view name, std::string_view help, const T& value) {
    Announce(name, help);
    fmt::format_to(std::back_inserter(text_), "stowtable_{} {}\n", name, value);
  }

  template <typename T>
  void AddPerTable(std::string_view name, std::string_view help,
                   T TableStats::*member) {
    Announce(name, help);
    for (size_t i = 0; i < tables_.size(); ++i) {
      fmt::format_to(std::back_inserter(text_), "stowtable_{}{} {}\n", name,
                     labels_[i], NumberText(tables_[i].*member));
    }
  }

  void AddHistogram(std::string_view name, std::string_view help,
                    const LatencyHistogram& histogram) {
    Announce(name, help, "histogram");
    const auto out = std::back_inserter(text_);
    uint64_t count = 0;
    for (size_t i = 0; i < LatencyHistogram::kBuckets; ++i) {
      count += histogram.counts[i];
      fmt::format_to(out, "stowtable_{}_bucket{{le=\"{}\"}} {}\n", name,
                     SecondsText(LatencyHistogram::UpperBound(i)), count);
    }
    fmt::format_to(out, "stowtable_{0}_sum {1}\nstowtable_{0}_count {2}\n",
                   name, SecondsText(histogram.sum), count);
  }

  std::string Finish() && { return std::move(text_); }

 private:
  void Announce(std::string_view name, std::string_view help) {
    Announce(name, help, name.ends_with("_total") ? "counter" : "gauge");
  }
  void Announce(std::string_view name, std::string_view help,
                std::string_view type) {
    fmt::format_to(std::back_inserter(text_),
                   "# HELP stowtable_{0} {1}\n# TYPE stowtable_{0} {2}\n", name,
                   help, type);
  }

  const std::vector<TableStats>& tables_;
  std::vector<std::string> labels_;
  std::string text_;
};

}  // namespace

std::string ToPrometheusText(const StoreStats& stats) {
  Exposition out(stats.tables);
  out.Add("memory_bytes", "Cached rows, memtables and block cache.",
          stats.memory_bytes);
  out.Add("disk_bytes", "Size of the database.", stats.disk_bytes);
  out.Add("journal_bytes", "Written and not yet folded.", stats.journal_bytes);
  out.Add("syncs_total", "Synced writes.", stats.syncs);
  out.Add("stalls_total",
          "Writes slowed or held by a filling journal or by expiry.",
          stats.stalls);
  out.Add("stall_seconds_total", "Time that writes spent stalled.",
          SecondsText(stats.stall_time));
  out.Add("last_snapshot_age_seconds", "+Inf if there is no snapshot.",
          SecondsText(stats.last_snapshot_age));
  out.Add("write_error", "1 if writes have stopped until the store reopens.",
          stats.write_error.ok() ? 0 : 1);
  out.Add("background_error",
          "1 if the latest fold, snapshot, feed file, sweep or merge failed.",
          stats.background_error.ok() ? 0 : 1);
  out.Add("feed_lag_seconds", "How old the feed's rows are; 0 without a feed.",
          SecondsText(stats.feed_lag));
  out.Add("feed_written_bytes_total", "Deltas and merged files of the feed.",
          stats.feed_bytes_written);
  out.AddHistogram("find_seconds", "Finds; those from memory are sampled.",
                   stats.find_latency);
  out.AddHistogram("write_seconds", "Writes, with their stalls and syncs.",
                   stats.write_latency);
  out.AddHistogram("sync_seconds", "Synced writes.", stats.sync_latency);

  out.AddPerTable("table_rows", "Rows.", &TableStats::rows);
  out.AddPerTable("table_resident_rows", "Rows in memory.",
                  &TableStats::resident_rows);
  out.AddPerTable("table_buckets", "Slots in the index.", &TableStats::buckets);
  out.AddPerTable("table_memory_bytes", "Cached rows and their index.",
                  &TableStats::memory_bytes);
  out.AddPerTable("table_disk_bytes", "Size on disk.", &TableStats::disk_bytes);
  out.AddPerTable("table_journal_bytes", "Written and not yet folded.",
                  &TableStats::journal_bytes);
  out.AddPerTable("table_hits_total", "Keys answered from memory.",
                  &TableStats::hits);
  out.AddPerTable("table_misses_total", "Keys answered from RocksDB.",
                  &TableStats::misses);
  out.AddPerTable("table_write_misses_total",
                  "Keys that writes looked up in RocksDB.",
                  &TableStats::write_misses);
  out.AddPerTable("table_write_miss_seconds_total",
                  "Time that writes spent looking up keys in RocksDB.",
                  &TableStats::write_miss_time);
  out.AddPerTable("table_evictions_total", "Rows evicted from memory.",
                  &TableStats::evictions);
  out.AddPerTable("table_folds_total", "Folds of the journal into rows.",
                  &TableStats::folds);
  out.AddPerTable("table_warm", "1 once warming has ended.", &TableStats::warm);
  out.AddPerTable("table_expiry_lag_seconds",
                  "The longest that a row may have outlived its time to live.",
                  &TableStats::expiry_lag);
  return std::move(out).Finish();
}

}  // namespace stowtable
