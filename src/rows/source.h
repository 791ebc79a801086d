// Reading a table, whether it lies in RocksDB or in snapshot files. Lookups,
// export, snapshots, restore, verify and diff are written once, against these.

#ifndef STOWTABLE_ROWS_SOURCE_H_
#define STOWTABLE_ROWS_SOURCE_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "rows/batch.h"
#include "schema/definition.h"

namespace stowtable {

// Where a lookup puts what it finds for key i. Owns nothing. Null members are
// not wanted, except `found`. The value of an absent key is left untouched.
struct Answers {
  uint8_t* found = nullptr;
  char* fixed = nullptr;           // values of fixed width, end to end
  std::string* strings = nullptr;  // or values of variable width
  int64_t* stamps = nullptr;

  void Set(size_t i, std::string_view value, int64_t stamp) const {
    found[i] = 1;
    if (fixed != nullptr && !value.empty()) {
      std::memcpy(fixed + i * value.size(), value.data(), value.size());
    }
    if (strings != nullptr) strings[i] = value;
    if (stamps != nullptr) stamps[i] = stamp;
  }
};

// Rows in ascending key order. One thread at a stamp.
class RowSource {
 public:
  virtual ~RowSource() = default;
  // The next row, valid until the next call; null at the end. Not to be called
  // again after the end or an error.
  virtual absl::StatusOr<const Row*> Next() = 0;
};

using RowSourcePtr = std::unique_ptr<RowSource>;

// One table at one instant. Thread-safe. Its row sources keep alive what they
// read, so they may outlive it.
class TableSource {
 public:
  virtual ~TableSource() = default;

  virtual const TableOptions& options() const = 0;
  virtual const TableState& state() const = 0;

  // Sets found[i] to 0 or 1 for every key.
  virtual absl::Status Find(const Column& keys,
                            const Answers& answers) const = 0;
  // Every row, and no removals. Ends in DATA_LOSS unless the keys ascended and
  // their number was state().rows.
  virtual absl::StatusOr<RowSourcePtr> Scan() const = 0;
  // Upserts and removals that turn the table at `since` into this one. Null if
  // `since` is not known to lie in its past.
  virtual absl::StatusOr<RowSourcePtr> ScanChanges(
      const Position& since) const {
    if (since != state().position) return RowSourcePtr();
    return NoRows();
  }
  // Checks the stored bytes that Scan does not read, such as indexes.
  virtual absl::Status CheckFiles() const = 0;
  // What the table takes in its files; 0 if it has none.
  virtual uint64_t DiskBytes() const { return 0; }

 protected:
  static RowSourcePtr NoRows();
};

// In name order.
using TableSources = std::vector<std::shared_ptr<const TableSource>>;

// One row for each key of any source, from the last source that has the key.
// Removals come through like any other row.
RowSourcePtr MergeRows(std::vector<RowSourcePtr> oldest_first);

// Drops removals, and checks what TableSource::Scan promises. `place` starts
// the messages.
RowSourcePtr LiveRows(RowSourcePtr rows, int64_t expected_rows,
                      std::string place);

}  // namespace stowtable

#endif  // STOWTABLE_ROWS_SOURCE_H_
