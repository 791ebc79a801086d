// The syntax of csv and tsv: rows of cells, in and out.
//
// Written here because the C++ libraries that Debian and conda-forge both carry
// fix the columns at compile time, or do not say which cells were quoted.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/records/lines.h"

namespace stowtable::formats {

enum class Dialect {
  kCsv,
  kTsv,
  // Within quotes, a backslash escapes a quote or a backslash. Only read.
  kBackslashCsv,
};

struct Cell {
  std::string text;
  bool quoted = false;

  // The text without the guard that AppendCell puts before a formula.
  std::string_view AsString() const;
};

// Some programs quote in tsv and some do not, and a lone " is a common token.
// So a cell is unquoted only if all of it is well quoted.
Cell TsvCell(std::string_view text);

struct CsvRow {
  // Less the empty cells that spreadsheets add to the right of a table.
  size_t UsedCells() const;

  std::vector<Cell> cells;
  // Where it began.
  int64_t line = 0;
};

// A string as a cell, quoted if need be. One that a spreadsheet would run as a
// formula is quoted and has an apostrophe put before it.
absl::Status AppendCell(std::string_view text, Dialect dialect,
                        std::string& out);

class CsvRows {
 public:
  // `strings`: a quoted empty cell is data, so its row is not an empty one.
  CsvRows(Lines& lines, Dialect dialect, bool strings);

  // Reads the next row that is not empty; false at the end. The first tells
  // which separator a csv file has.
  absl::StatusOr<bool> Next();
  const CsvRow& row() const { return row_; }
  char separator() const { return separator_; }
  // Whether a backslash has stood before a quote in a quoted cell.
  bool saw_backslash_quote() const { return saw_backslash_quote_; }

 private:
  void LearnLayout(std::string_view line);
  absl::Status Split(std::string_view rest);
  // Each reads one cell from the start of `rest`, up to a separator.
  absl::Status ReadQuotedCell(std::string_view& rest, Cell& cell);
  void ReadPlainCell(std::string_view& rest, Cell& cell) const;
  bool IsEmptyRow() const;

  Lines& lines_;
  const Dialect dialect_;
  const bool strings_;
  char separator_;
  bool separator_known_;
  bool started_ = false;
  // A space follows each separator, and is not part of the cell.
  bool padded_ = false;
  bool saw_backslash_quote_ = false;
  CsvRow row_;
  uint64_t row_offset_ = 0;
};

}  // namespace stowtable::formats
