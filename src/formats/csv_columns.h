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
  // so the cells say nothing of the columns. `headless`: an earlier shard had
  // no header. Errors concern the first row.
  static absl::StatusOr<Columns> Of(std::span<const CsvRow> sample,
                                    const ImportOptions& options, bool strings,
                                    bool headless);

  std::string Describe(size_t column) const;

  bool has_header = false;
  // Trimmed. Without a header they are 1, 2 and so on.
  std::vector<std::string> names;
  // Unset with --keys.
  std::optional<size_t> key;
  // The user or the header says that it holds the keys, so 17.0 there is an id.
  bool key_is_named = false;
  std::vector<size_t> values;
};

}  // namespace stowtable::formats
