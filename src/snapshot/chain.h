// src/snapshot is the only code that knows the snapshot file. A file holds a
// Part for each table, a chain is a full file with the deltas on it, and a
// folder holds chains. format.h has the layout.
//
// Invariants:
// 1. A file appears whole and synced or not at all, and then never changes.
// 2. No byte is used before its checksum and its bounds have been checked.
//
// Any thread may read, and no reader takes a lock or waits for another.

#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "rows/source.h"
#include "snapshot/snapshot_file.h"

namespace stowtable::snapshot {

// A full snapshot and the deltas on it, as the tables that they add up to.
// Immutable. folder.h finds the files.
class Chain {
 public:
  // Each of `files` is the parent of the next. DATA_LOSS if a table's changes
  // do not continue from where its parent left it.
  static StatusOr<Chain> Join(std::vector<SnapshotFile> files);

  const std::vector<SnapshotFile>& files() const { return files_; }
  const SnapshotFile& last() const { return files_.back(); }
  const TableSources& tables() const { return tables_; }
  bool Holds(const TableName& name) const {
    return last().FindPart(name) != nullptr;
  }

  // Checks every byte of every file, those of dropped and replaced tables too,
  // and that the changes add up to each table's row count. `damaged`, if given,
  // gets the path of a file that is at fault by itself.
  Status Verify(const Progress& progress, std::string* damaged = nullptr) const;

 private:
  Chain() = default;

  std::vector<SnapshotFile> files_;
  TableSources tables_;
};

// The tables of any stretch of a chain, for merging it. One that has only
// changes there gives those to ScanChanges, and is good for nothing else.
StatusOr<TableSources> JoinDeltas(const std::vector<SnapshotFile>& files);

// About what the rows of a chain would take in one file.
StatusOr<uint64_t> LiveBytes(const std::vector<SnapshotFile>& files);

}  // namespace stowtable::snapshot
