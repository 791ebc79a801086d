// Ways in which a csv or tsv file can parse and still not mean what it seems
// to. Each shows only over the whole file.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stowtable/types.h"

namespace stowtable::formats {

// 1,234 and 1.234 each mean two numbers. A mark is believed if some number,
// such as 0.5, cannot be a grouped integer. Failing that, the usual one (a
// comma with semicolons, otherwise a point) is believed, unless integers were
// asked for, or are present and the separator says nothing of the locale.
class DecimalMarks {
 public:
  DecimalMarks(std::optional<char> given, char separator, bool wants_integers)
      : mark_(given),
        usual_(separator == ';' ? ',' : '.'),
        given_(given.has_value()),
        shows_locale_(separator == ';' || separator == ','),
        trusts_usual_(!wants_integers) {}

  // The cell as ParseElement reads it. Lasts until the next call.
  absl::StatusOr<std::string_view> Respell(std::string_view cell, int64_t line);
  absl::Status Finish() const;

 private:
  std::optional<char> mark_;
  const char usual_;
  const bool given_;
  const bool shows_locale_;
  bool trusts_usual_;
  bool sure_ = false;
  std::string doubt_;
  std::string respelled_;
};

// Any text is a string key, so a row of totals, a column of values or ids that
// have been floats would pass for keys.
class KeyDoubts {
 public:
  void Note(std::string_view key, MutableElements value, int64_t line);
  // Whether the keys so far are all numbers, some of them spoilt ids.
  absl::Status CheckIds() const;
  // `chosen`: the user named the key column.
  absl::Status Finish(bool chosen, bool has_header) const;

 private:
  int64_t rows_ = 0;
  int64_t first_line_ = 0;
  bool all_fractions_ = true;
  bool all_ids_ = true;  // or empty, as a NaN is written
  bool all_float_ids_ = true;
  int64_t float_ids_ = 0;
  absl::Status rounded_;
  // Of the first value column, and of its magnitudes.
  double sum_ = 0;
  double scale_ = 0;
  int64_t totals_line_ = 0;  // if the latest row is one of totals
};

}  // namespace stowtable::formats
