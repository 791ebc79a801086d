// What stands on the lines of a vocabulary besides the tokens.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/records/token.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// Whether a line has tabs, and no number at either end.
bool IsColumnHeader(std::string_view line);

struct TokenLayout {
  enum class Form { kWholeLine, kNumberLast, kNumberFirst, kFirstColumn };

  // `sample` is the first lines that are not empty. `for_keys` admits a header
  // and columns of any kind, as in the embedding projector's metadata.
  static absl::StatusOr<TokenLayout> Of(
      std::span<const std::string_view> sample,
      std::optional<TokenNumbers> given, bool for_keys);
  // The refusal of numbers that could be ids, counts or part of the tokens.
  static absl::Status InDoubt();
  // The same for a column of the projector's metadata.
  static absl::Status RowNumbersInDoubt();

  bool is_whole_lines() const { return form == Form::kWholeLine; }
  // The token, and any id, within a whole line.
  absl::StatusOr<Token> Cut(Token line);
  // The number in the watched column of a whole line, or -1.
  std::optional<int64_t> Watched(std::string_view line) const;

  Form form = Form::kWholeLine;
  char gap = '\t';
  bool header = false;
  bool has_ids = false;
  // They are ids only if, in the end, they number all the tokens.
  bool doubts_ids = false;
  // With kFirstColumn: one named as ids are, which only the end of a long file
  // can show to number the rows.
  std::optional<size_t> watched_column = {};
  std::string unquoted = {};  // the latest token of kFirstColumn
};

}  // namespace stowtable::formats
