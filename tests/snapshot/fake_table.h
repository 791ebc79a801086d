// Tables in memory, to write snapshots from and to compare them with.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rows/source.h"
#include "snapshot/snapshot_writer.h"
#include "support/support.h"

namespace stowtable::test {

// The stored forms of an int64 key and of an int64 value.
std::string KeyOf(int64_t key);
std::string ValueOf(int64_t value);

// Remembers when each key last changed, and so can give the changes since any
// point of its generation.
class FakeTable final : public TableSource {
 public:
  explicit FakeTable(const TableOptions& options, uint64_t generation = 1);
  // int64 -> int64, with the keys from 0 to rows - 1, all set to `value`.
  static FakeTable Numbers(const std::string& name, int64_t rows,
                           int64_t value = 0, uint64_t generation = 1);

  void Put(const std::string& key, const std::string& value, int64_t time = 0);
  void Put(int64_t key, int64_t value) { Put(KeyOf(key), ValueOf(value)); }
  void Remove(const std::string& key);
  void Remove(int64_t key) { Remove(KeyOf(key)); }
  TableState& mutable_state() { return state_; }
  // Removed ones too.
  std::vector<std::string> KeysEverUsed() const;

  const TableOptions& options() const override { return options_; }
  const TableState& state() const override { return state_; }
  absl::Status Find(const Column& keys, const Answers& answers) const override;
  absl::StatusOr<BatchSourcePtr> Scan() const override;
  absl::StatusOr<BatchSourcePtr> ScanChanges(
      const Position& since) const override;

 private:
  struct Cell {
    std::string value = {};
    int64_t time = 0;
    bool removed = true;
    uint64_t changed_at = 0;
  };

  BatchSourcePtr ChangedSince(uint64_t number) const;

  TableOptions options_;
  TableState state_;
  std::map<std::string, Cell> cells_;
};

// Copies of the tables as they are now, which must be in name order.
TableSources SourcesOf(const std::vector<FakeTable>& tables);

// Writes with chunks and segments so small that a few rows make many.
SnapshotInfo WriteSmall(const std::string& path,
                        const std::vector<FakeTable>& tables,
                        const std::string& base = {},
                        snapshot::WritePlan plan = {});

// Whether `actual` has the definition, state and rows of `expected`, by Scan
// and by Find. An error in reading is returned as it is; a difference is
// INTERNAL.
absl::Status Compare(const FakeTable& expected, const TableSource& actual);
absl::Status Compare(const std::vector<FakeTable>& expected,
                     const TableSources& actual);

// Makes the checksums of an edited snapshot right again, as far back from its
// end as the footers lead.
void RepairChecksums(std::string& file);

}  // namespace stowtable::test
