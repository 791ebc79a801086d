// Text cut into lines.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/bytes/input.h"

namespace stowtable::formats {

// Lines end with LF or CRLF, or with CR alone if the first does. Before the
// first it refuses impostors and drops a byte-order mark.
class Lines {
 public:
  // What may be in the first line. Bare keys can hold a CR, so among them one
  // ends a line only if the file would otherwise be a single line.
  enum class First { kBareKey, kSyntax };

  Lines(Input& input, First first) : input_(input), first_(first) {}

  // The next line without its ending, or nothing at the end. It lasts until the
  // input is next used. A merge conflict is refused, and so are too many blank
  // lines in a row.
  absl::StatusOr<std::optional<std::string_view>> Next();
  // The same for a line within quotes, which may hold anything.
  absl::StatusOr<std::optional<std::string_view>> NextQuoted();

  // Of the line last returned: its number, from 1, and its ending.
  int64_t number() const { return number_; }
  std::string_view ending() const { return ending_; }
  uint64_t offset() const { return input_.offset(); }

 private:
  absl::Status Start();
  // The next line with its ending, which stays unread.
  absl::StatusOr<std::string_view> PeekLine();
  absl::StatusOr<std::optional<std::string_view>> Take(std::string_view line);
  absl::Status RefuseConflict();

  Input& input_;
  const First first_;
  bool started_ = false;
  bool cr_ends_lines_ = false;
  int64_t number_ = 0;
  int64_t blanks_ = 0;
  std::string_view ending_;
  uint64_t searched_for_conflict_ = 0;  // up to this offset
};

}  // namespace stowtable::formats
