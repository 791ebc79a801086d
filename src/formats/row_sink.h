// Where readers put rows: it settles the table's type and gathers batches.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// A row's place is its line or row number, plus this for each file before its
// own, so that places ascend through an import.
inline constexpr int64_t kPlacesPerFile = int64_t{1} << 40;

class Destination {
 public:
  virtual ~Destination() = default;
  // Comes first. Coming again, it discards the rows so far.
  virtual absl::Status Begin(const TableOptions& type) = 0;
  virtual absl::Status Add(Elements keys, Elements values,
                           std::span<const int64_t> places) = 0;
};

// Text has no dtypes, and whether a column is all integers shows only at its
// end. So a reader declares the narrowest guess, and when a row refutes it, the
// import starts again with a wider one. That is nearly always in the first row.
class RowSink {
 public:
  // `merged` is the table that the rows will join, if any.
  RowSink(const ImportOptions& options, std::optional<TableOptions> merged,
          Destination& destination);

  // The dtypes that the options or the merged table demand.
  std::optional<DType> given_key_dtype() const { return given_key_; }
  std::optional<DType> given_value_dtype() const { return given_value_; }

  // Says what the rows to come look like, before the first. Their shapes must
  // agree with those of earlier calls. type() is then what to give them as.
  absl::Status Declare(const TableOptions& found);
  // The same for a file that states its dtypes, which must agree too.
  absl::Status DeclareExactly(const TableOptions& found);
  // Says what a file with no rows implies, in case no other has any.
  void DeclareIfNoRows(const TableOptions& found) { without_rows_ = found; }
  const TableOptions& type() const { return type_; }

  // Room for the next row. Fill both, then Add.
  MutableElements key();
  MutableElements value();
  absl::Status Add(int64_t line_or_row) {
    return AddFrom(PlaceOf(line_or_row));
  }
  // For a key that has a place of its own, in another file.
  absl::Status AddFrom(int64_t place);

  // These return ABORTED, for the reader to pass up, and forget all rows.
  absl::Status Restart();
  absl::Status WidenKeys(DType dtype);
  absl::Status WidenValues(DType dtype);
  // Whether either widening may yet be called. Each is at most once.
  bool MayWiden(bool guesses_keys) const {
    return (guesses_keys && !given_key_ && !widened_key_) ||
           (!given_value_ && !widened_value_);
  }
  // Sets value()[i] from a number, or a word for a string or bool, widening a
  // guess of int64 if need be.
  absl::Status ParseValue(std::string_view text, MutableElements value,
                          size_t i);

  void StartFile(size_t index);
  absl::Status Finish();
  int64_t PlaceOf(int64_t line_or_row) const {
    return first_place_ + line_or_row;
  }
  int64_t rows() const { return rows_; }

 private:
  absl::StatusOr<TableOptions> Settle(const TableOptions& found) const;
  absl::Status Flush();

  const ImportOptions& options_;
  const std::optional<TableOptions> merged_;
  Destination& destination_;
  std::optional<DType> given_key_;
  std::optional<DType> given_value_;
  std::optional<DType> widened_key_;
  std::optional<DType> widened_value_;

  std::optional<TableOptions> found_;
  std::optional<TableOptions> without_rows_;
  TableOptions type_;
  bool begun_ = false;
  int64_t rows_ = 0;
  int64_t first_place_ = 0;

  Array keys_;
  Array values_;
  std::vector<int64_t> places_;
  size_t batch_bytes_ = 0;
};

}  // namespace stowtable::formats
