#include "c/fields.h"

#include <type_traits>

#include "base/status.h"

namespace stowtable::bindings {
namespace {

static_assert(STOWTABLE_EVENT_FOLD == static_cast<int>(Event::Kind::kFold) &&
              STOWTABLE_EVENT_ERROR == static_cast<int>(Event::Kind::kError));
static_assert(STOWTABLE_SOURCE_LOST ==
              static_cast<int>(RecoveredTable::Source::kLost));

// Builds a report, turning each C++ type into fields in one way.
class Fields {
 public:
  template <typename T>
  Fields& Add(std::string name, const T& value) {
    report_.fields.emplace_back(std::move(name), Convert(value));
    return *this;
  }

  Fields& AddName(const TableName& name) {
    return Add("container", name.container)
        .Add("shared_name", name.shared_name)
        .Add("is_sparse_map", name.space == Namespace::kSparseMaps);
  }

  Fields& AddStatus(const std::string& name, const Status& status) {
    return Add(name + ".code", status.code())
        .Add(name + ".message", Message(status));
  }

  // `describe` makes a report of one of `items`.
  template <typename Items, typename Describe>
  Fields& AddList(std::string name, const Items& items, Describe describe) {
    stowtable_report::List list;
    list.reserve(items.size());
    for (const auto& item : items) list.push_back(describe(item));
    report_.fields.emplace_back(std::move(name), std::move(list));
    return *this;
  }

  Fields& AddHistogram(const std::string& name, const LatencyHistogram& calls) {
    report_.histograms.emplace_back(name, calls);
    size_t bucket = 0;
    return Add(name + ".count", calls.count())
        .Add(name + ".sum", calls.sum)
        .AddList(name + ".buckets", calls.counts, [&bucket](uint64_t count) {
          return Fields()
              .Add("upper_bound", LatencyHistogram::UpperBound(bucket++))
              .Add("count", count)
              .Finish();
        });
  }

  stowtable_report Finish() { return std::move(report_); }

 private:
  template <typename T>
  static auto Convert(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return static_cast<int64_t>(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<double>(value);
    } else if constexpr (std::is_same_v<T, absl::Duration>) {
      return absl::ToDoubleSeconds(value);
    } else if constexpr (std::is_same_v<T, absl::Time>) {
      return absl::ToDoubleSeconds(value - absl::UnixEpoch());
    } else {
      return std::string(value);
    }
  }

  stowtable_report report_;
};

stowtable_report ReportOfRecovered(const RecoveredTable& table) {
  return Fields()
      .AddName(table.name)
      .Add("source", table.source)
      .Add("rows", table.rows)
      .Add("as_of", table.as_of)
      .Add("snapshot", table.snapshot)
      .Add("damage", table.damage)
      .Finish();
}

}  // namespace

stowtable_report ReportOf(const Event& event) {
  return Fields()
      .Add("kind", event.kind)
      .Add("message", event.message)
      .Add("has_table", event.table.has_value())
      .AddName(event.table.value_or(TableName()))
      .Add("duration", event.duration)
      .Add("bytes", event.bytes)
      .AddStatus("error", event.error)
      .Add("time", event.time)
      .Finish();
}

stowtable_report ReportOf(const RecoveryReport& recovery) {
  return Fields()
      .Add("needed", recovery.needed)
      .Add("damage", recovery.damage)
      .Add("set_aside", recovery.set_aside)
      .AddList("tables", recovery.tables, ReportOfRecovered)
      .AddList("skipped_snapshots", recovery.skipped_snapshots,
               [](const std::string& message) {
                 return Fields().Add("message", message).Finish();
               })
      .Finish();
}

stowtable_report ReportOf(const SnapshotInfo& info) {
  return Fields()
      .Add("path", info.path)
      .Add("id", info.id)
      .Add("parent_id", info.parent_id)
      .Add("parent_file", info.parent_file)
      .Add("time", info.time)
      .Add("label", info.label)
      .Add("bytes", info.bytes)
      .Add("whole_store", info.whole_store ? int{*info.whole_store} : -1)
      .Finish();
}

stowtable_report ReportOf(const StoreStats& stats) {
  return Fields()
      .AddList("tables", stats.tables,
               [](const TableStats& table) { return ReportOf(table); })
      .Add("memory_bytes", stats.memory_bytes)
      .Add("disk_bytes", stats.disk_bytes)
      .Add("journal_bytes", stats.journal_bytes)
      .Add("syncs", stats.syncs)
      .Add("stalls", stats.stalls)
      .Add("stall_time", stats.stall_time)
      .Add("last_snapshot_age", stats.last_snapshot_age)
      .AddStatus("write_error", stats.write_error)
      .AddStatus("background_error", stats.background_error)
      .AddHistogram("find_latency", stats.find_latency)
      .AddHistogram("write_latency", stats.write_latency)
      .AddHistogram("sync_latency", stats.sync_latency)
      .Add("feed_lag", stats.feed_lag)
      .Add("feed_bytes_written", stats.feed_bytes_written)
      .Finish();
}

stowtable_report ReportOf(const TableInfo& info) {
  const TableOptions& table = info.options;
  return Fields()
      .AddName(table.name())
      .Add("rows", info.rows)
      .Add("last_write", info.last_write)
      .Add("time_to_live", table.time_to_live)
      .AddList("attributes", table.attributes,
               [](const auto& attribute) {
                 return Fields()
                     .Add("name", attribute.first)
                     .Add("value", attribute.second)
                     .Finish();
               })
      .Add("initial_num_buckets", table.initial_num_buckets)
      .Add("max_load_factor", table.max_load_factor)
      .Add("is_private", table.is_private)
      .Finish();
}

stowtable_report ReportOf(const TableStats& stats) {
  return Fields()
      .AddName(stats.name)
      .Add("rows", stats.rows)
      .Add("resident_rows", stats.resident_rows)
      .Add("buckets", stats.buckets)
      .Add("memory_bytes", stats.memory_bytes)
      .Add("disk_bytes", stats.disk_bytes)
      .Add("journal_bytes", stats.journal_bytes)
      .Add("hits", stats.hits)
      .Add("misses", stats.misses)
      .Add("evictions", stats.evictions)
      .Add("folds", stats.folds)
      .Add("warm", stats.warm)
      .Add("expiry_lag", stats.expiry_lag)
      .Add("write_misses", stats.write_misses)
      .Add("write_miss_time", stats.write_miss_time)
      .Finish();
}

}  // namespace stowtable::bindings
