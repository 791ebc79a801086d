// Which column of a csv or tsv file is what, from its first rows.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/records/csv_rows.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

struct Columns {
  // `sample` is the first rows, and not empty. `strings`: the values are text,
  // so the cells say nothing of the columns. Errors concern the first row.
  static absl::StatusOr<Columns> Of(std::span<const CsvRow> sample,
                                    const ImportOptions& options, bool strings);

  std::string Describe(size_t column) const;

  bool has_header = false;
  // Trimmed. Without a header they are 1, 2 and so on.
  std::vector<std::string> names;
  // Unset with --keys.
  std::optional<size_t> key;
  // The user or the header says that it holds the keys.
  bool key_is_named = false;
  // Its cells are ids that were turned into floats.
  bool float_ids = false;
  std::vector<size_t> values;
};

}  // namespace stowtable::formats
