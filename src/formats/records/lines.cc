#include "formats/records/lines.h"

#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/file_limits.h"

namespace stowtable::formats {

absl::Status Lines::Start() {
  started_ = true;
  RETURN_IF_ERROR(RefuseImpostor(input_));
  ASSIGN_OR_RETURN(std::string_view text, input_.Peek(kUtf8Mark.size()));
  if (text == kUtf8Mark) input_.Consume(text.size());

  ASSIGN_OR_RETURN(text, input_.PeekThrough("\n", kMaxLineBytes + 1));
  const size_t size = text.size();
  const size_t cr = text.find('\r');
  if (cr == std::string_view::npos) return absl::OkStatus();
  // Python's csv module ends lines with CR CR LF, unless told otherwise.
  const size_t after = text.find_first_not_of('\r', cr);
  if (after != std::string_view::npos && text[after] == '\n') {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(text, input_.Peek(size + 1));
  cr_ends_lines_ =
      first_ == First::kSyntax || text.size() == size || size > kMaxLineBytes;
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Lines::PeekLine() {
  if (!cr_ends_lines_) return input_.PeekThrough("\n", kMaxLineBytes + 1);
  ASSIGN_OR_RETURN(std::string_view line,
                   input_.PeekThrough("\r\n", kMaxLineBytes + 1));
  if (!line.ends_with('\r')) return line;
  const size_t size = line.size();
  ASSIGN_OR_RETURN(line, input_.Peek(size + 1));
  return line.ends_with('\n') ? line : line.substr(0, size);
}

absl::StatusOr<std::optional<std::string_view>> Lines::Take(
    std::string_view line) {
  if (line.empty()) return std::nullopt;
  ++number_;
  if (line.size() > kMaxLineBytes) {
    return Invalid("line {}: longer than the limit of {} bytes", number_,
                   kMaxLineBytes);
  }
  input_.Consume(line.size());
  ending_ = line.ends_with("\r\n")                   ? "\r\n"
            : line.ends_with('\n')                   ? "\n"
            : line.ends_with('\r') && cr_ends_lines_ ? "\r"
                                                     : "";
  line.remove_suffix(ending_.size());
  return line;
}

absl::StatusOr<std::optional<std::string_view>> Lines::Next() {
  if (!started_) RETURN_IF_ERROR(Start());
  ASSIGN_OR_RETURN(std::string_view line, PeekLine());
  if (line.starts_with("<<<<<<< ") && offset() >= searched_for_conflict_) {
    RETURN_IF_ERROR(RefuseConflict());
    ASSIGN_OR_RETURN(line, PeekLine());
  }
  // The empty rows of a spreadsheet count too.
  const bool blank = line.find_first_not_of(" \t\r\n,;|\"") == line.npos;
  blanks_ = blank ? blanks_ + 1 : 0;
  if (blanks_ > kMaxBlankLines) {
    return Invalid("line {}: more blank lines in a row than the limit of {}",
                   number_, kMaxBlankLines);
  }
  return Take(line);
}

absl::StatusOr<std::optional<std::string_view>> Lines::NextQuoted() {
  ASSIGN_OR_RETURN(const std::string_view line, PeekLine());
  return Take(line);
}

// Each of the three marks alone is a token of many a vocabulary.
absl::Status Lines::RefuseConflict() {
  ASSIGN_OR_RETURN(const std::string_view ahead, input_.Peek(kMaxLineBytes));
  searched_for_conflict_ = offset() + (ahead.size() + 1) / 2;
  const size_t middle =
      std::min(ahead.find("\n=======\n"), ahead.find("\n=======\r"));
  if (ahead.find("\n>>>>>>> ", middle) == std::string_view::npos) {
    return absl::OkStatus();
  }
  return Invalid("line {}: a merge conflict begins here; resolve it first",
                 number_ + 1);
}

}  // namespace stowtable::formats
