// A database without a store around it, and tables of strings in it. No thread
// of ours runs, so nothing happens unless a test does it.

#pragma once

#include <map>
#include <string>

#include "storage/fold.h"
#include "storage/journal.h"
#include "support/support.h"

namespace stowtable::test {

// Keys with their values. Among changes, "-" stands for a removal.
using Words = std::map<std::string, std::string>;

inline constexpr Layout kWordsLayout{kVariableWidth, kVariableWidth};

inline BatchBuffer BatchOf(const Words& changes) {
  BatchBuffer batch(kWordsLayout);
  for (const auto& [key, value] : changes)
    batch.Add(Row{key, value, 0, value == "-"});
  return batch;
}

inline void Change(Words& rows, const Words& changes) {
  for (const auto& [key, value] : changes) {
    rows[key] = value;
    if (value == "-") rows.erase(key);
  }
}

inline Words Drain(BatchSource& source) {
  Words rows;
  for (BatchReader in;; in.Advance()) {
    if (const Status status = in.Refill(source); !status.ok())
      throw std::runtime_error(status.ToString());
    if (in.done()) return rows;
    EXPECT_TRUE(rows.empty() || rows.rbegin()->first < in.row().key);
    rows.emplace(in.row().key, in.row().removed ? "-" : in.row().value);
  }
}

// The rows that `find` has for the keys of `asked`.
template <typename Find>
Words LookUp(const Words& asked, const Find& find) {
  ColumnBuffer keys(kVariableWidth);
  for (const auto& [key, ignored] : asked) keys.Add(key);
  std::vector<uint8_t> found(keys.size());
  std::vector<std::string> values(keys.size());
  EXPECT_OK(find(keys.column(),
                 Answers{.found = found.data(), .strings = values.data()}));
  Words rows;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (found[i] != 0) rows.emplace(keys.column()[i], values[i]);
  }
  return rows;
}

class StorageTest : public testing::Test {
 protected:
  using Mode = DatabaseOptions::Mode;

  std::shared_ptr<Database> Open(Mode mode) const {
    return Must(Database::Open({.path = dir_ / "db", .mode = mode}));
  }
  void Reopen(Mode mode = Mode::kWrite) {
    database_->Close();
    database_ = Open(mode);
  }
  StoredTablePtr NewTable(const std::string& name = "t",
                          const Words& rows = {}) const {
    const BatchBuffer batch = BatchOf(rows);
    const auto source = SourceOf(
        [left = batch.batch()]() mutable { return std::exchange(left, {}); });
    const TableOptions options =
        Must(CheckDefinition({.shared_name = name,
                              .key_dtype = DType::kString,
                              .value_dtype = DType::kString,
                              .initial_num_buckets = 0}));
    Meter unwatched;
    return std::make_shared<StoredTable>(
        Must(BuildTable(*database_, options, *source, {}, unwatched)));
  }

  const TempDir dir_;
  std::shared_ptr<Database> database_ = Open(Mode::kCreate);
};

}  // namespace stowtable::test
