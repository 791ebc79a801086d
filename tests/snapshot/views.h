// Shorthand for the tests of views.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "snapshot/fake_table.h"
#include "stowtable/view.h"
#include "view/view_state.h"

namespace stowtable::test {

namespace fs = std::filesystem;

inline View ViewOf(const std::vector<FakeTable>& tables, int64_t seconds = 0) {
  return internal::MakeView(
      {SourcesOf(tables), absl::FromUnixSeconds(seconds)});
}

// Compare, for what View::Open finds at `path`.
inline absl::Status Holds(const std::string& path,
                          const std::vector<FakeTable>& tables) {
  ASSIGN_OR_RETURN(const View view, View::Open(path));
  return Compare(tables, internal::ContentOf(view)->tables);
}

inline absl::Status Verifies(const std::string& path) {
  ASSIGN_OR_RETURN(const View view, View::Open(path));
  return view.Verify();
}

// A full snapshot of one table, "t", whose ten rows hold `version`. That is
// also its time in seconds.
inline SnapshotInfo WriteVersion(const std::string& path, int64_t version) {
  return Must(ViewOf({FakeTable::Numbers("t", 10, version, version)}, version)
                  .WriteSnapshot(path));
}

inline Table<int64_t, int64_t> NumbersIn(const View& view,
                                         const std::string& name = "t") {
  return Must(view.GetTable<int64_t, int64_t>({.shared_name = name}));
}

// What key 0 holds.
inline int64_t VersionIn(const Table<int64_t, int64_t>& table) {
  return Must(table.Get(0)).value_or(-1);
}

// Damages the file's first chunk, which opening does not read.
inline void DamageRows(const std::string& path) {
  std::string bytes = ReadFile(path);
  bytes.at(sizeof(snapshot::Header) + 1) ^= 1;
  WriteFile(path, bytes);
}

}  // namespace stowtable::test
