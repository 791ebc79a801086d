// A table whose dtypes are known at run time. table.h has the typed form.

#ifndef STOWTABLE_ANY_TABLE_H_
#define STOWTABLE_ANY_TABLE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "stowtable/options.h"
#include "stowtable/stats.h"
#include "stowtable/types.h"

namespace stowtable {
namespace internal {
struct Access;
class CursorState;
class Draft;
class TableHandle;
}  // namespace internal

// A table's rows as they were when the cursor was made, in key order: integers
// by value, strings as unsigned bytes, vectors element by element. It follows
// no later write, and outlasts a drop. One thread at a time.
class Cursor {
 public:
  Cursor(Cursor&&) noexcept;
  Cursor& operator=(Cursor&&) noexcept;
  ~Cursor();

  // How many rows the table had. The cursor gives them all, unless it starts at
  // a key or covers a part.
  int64_t rows() const;

  // Replaces `keys` and `values` with the next rows, about 1 MiB of them, and
  // returns their number: 0 at the end. DATA_LOSS on damage, and
  // FAILED_PRECONDITION once the store is closed; an error repeats.
  absl::StatusOr<size_t> Next(Array& keys, Array& values);

 private:
  friend struct internal::Access;
  explicit Cursor(std::unique_ptr<internal::CursorState> state);
  std::unique_ptr<internal::CursorState> state_;
};

// What the function given to an Update reads and writes one table through.
// Reads see its earlier writes; nobody else does until Update commits them.
// Arguments are as for AnyTable, and are copied. Valid only during that call.
class Transaction {
 public:
  absl::Status Find(Elements keys, Elements default_value, MutableElements out,
                    std::span<uint8_t> found = {});
  absl::Status Insert(Elements keys, Elements values);
  absl::Status Remove(Elements keys);
  // The first of `count` consecutive numbers that the table has never issued,
  // counting from 0, and in a table of int64 scalars above all it has held. The
  // commit is then synced, whatever the durability.
  // RESOURCE_EXHAUSTED past 2^63 - 1.
  absl::StatusOr<int64_t> TakeIds(int64_t count);

 private:
  friend struct internal::Access;
  explicit Transaction(internal::Draft* draft) : draft_(draft) {}
  internal::Draft* draft_;
};

// A handle: cheap to copy, safe to use from any threads at once, and keeping
// its store open. It follows the table through Replace, Restore and
// AlterTable. It fails with NOT_FOUND after a drop or a rename, and with
// FAILED_PRECONDITION after Close.
//
// A batch of n rows is n times the elements of key_shape, and likewise for
// values. Nothing is converted: another dtype or size is INVALID_ARGUMENT.
//
// Every write is all or nothing, to readers and across crashes, and has its own
// or else the store's Durability when it returns OK. UNKNOWN means that the
// disk failed: the write may be there after reopening, and until then the store
// only reads. Any other error has changed nothing. The tables of a View refuse
// writes.
class AnyTable {
 public:
  // The definition when this handle was made. Info has the present one.
  const TableOptions& options() const;

  // Copies each key's value to `out`, and sets `found`, if given, to 1 or 0 for
  // each key. An absent key gets `default_value`: one element for everything,
  // one value for all keys, or one value per key. Waits for the disk only for
  // keys that are not in memory. DATA_LOSS on damage, leaving `out` undefined.
  absl::Status Find(Elements keys, Elements default_value, MutableElements out,
                    std::span<uint8_t> found = {}) const;
  // Find without the values.
  absl::Status Contains(Elements keys, std::span<uint8_t> found) const;
  // Exact, and without I/O.
  absl::StatusOr<int64_t> Size() const;
  absl::StatusOr<TableInfo> Info() const;
  absl::StatusOr<Cursor> Export(const CursorOptions& options = {}) const;

  // Adds or overwrites. Of equal keys the last wins.
  absl::Status Insert(Elements keys, Elements values,
                      const WriteOptions& options = {}) const;
  // Absent and repeated keys are fine.
  absl::Status Remove(Elements keys, const WriteOptions& options = {}) const;
  // Makes these rows the whole content, synced. Store::Load does so in pieces.
  absl::Status Replace(Elements keys, Elements values) const;

  // Runs `edit` once, with the table's other writers held off, and commits what
  // it wrote if it returns OK. Otherwise its status is returned and nothing
  // changes. `edit` must not write to the store, or close it, by other means.
  absl::Status Update(const std::function<absl::Status(Transaction&)>& edit,
                      const WriteOptions& options = {}) const;
  // Adds `deltas` to the values. Absent keys start from zero, repeated keys add
  // up, and integers wrap. Not for bools or strings.
  absl::Status Accumulate(Elements keys, Elements deltas,
                          const WriteOptions& options = {}) const;
  // Find that also inserts the default for each absent key. Racing threads, and
  // repeats of a key, all get the value that was stored; `found` is 0 for the
  // one position that stored it.
  absl::Status FindOrInsert(Elements keys, Elements default_value,
                            MutableElements out, std::span<uint8_t> found = {},
                            const WriteOptions& options = {}) const;
  // For scalar int64 values: finds each key's id, giving new keys the next ones
  // in order. New ids lie above every value the table has held, and are synced.
  absl::Status AssignIds(Elements keys, std::span<int64_t> ids,
                         const WriteOptions& options = {}) const;

  // A table serves as soon as it is open and fills its cache in the background.
  // Waits for that to end and returns its error, or DEADLINE_EXCEEDED.
  absl::Status WaitUntilWarm(
      absl::Duration timeout = absl::InfiniteDuration()) const;
  absl::StatusOr<TableStats> Stats() const;

 private:
  friend struct internal::Access;
  explicit AnyTable(std::shared_ptr<internal::TableHandle> handle)
      : handle_(std::move(handle)) {}
  std::shared_ptr<internal::TableHandle> handle_;
};

}  // namespace stowtable

#endif  // STOWTABLE_ANY_TABLE_H_
