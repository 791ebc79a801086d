// Which fields each report has. docs/c.md lists them, and none may go or change
// its kind.

#pragma once

#include "absl/status/statusor.h"
#include "c/report.h"
#include "stowtable/options.h"
#include "stowtable/recover.h"
#include "stowtable/stats.h"

namespace stowtable::bindings {

stowtable_report ReportOf(const Event& event);
stowtable_report ReportOf(const RecoveryReport& recovery);
stowtable_report ReportOf(const SnapshotInfo& info);
stowtable_report ReportOf(const StoreStats& stats);
stowtable_report ReportOf(const TableInfo& info);
stowtable_report ReportOf(const TableStats& stats);

template <typename T>
absl::StatusOr<stowtable_report> ReportOf(const absl::StatusOr<T>& result) {
  if (!result.ok()) return result.status();
  return ReportOf(*result);
}

}  // namespace stowtable::bindings
