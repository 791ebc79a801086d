#include "formats/records/vector_line.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/file_limits.h"

namespace stowtable::formats {

std::string_view WithoutEndSpaces(std::string_view line) {
  return line.substr(0, line.find_last_not_of(kSpaceOrTab) + 1);
}

std::optional<std::string_view> PopField(std::string_view& line,
                                         std::string_view gaps) {
  const size_t gap = line.find_last_of(gaps);
  if (gap == std::string_view::npos) return std::nullopt;
  const std::string_view field = line.substr(gap + 1);
  line = line.substr(0, gap);
  return field;
}

size_t CountEndNumbers(std::string_view line, std::string_view gaps) {
  size_t count = 0;
  while (count <= kMaxWidth && IsNumber(PopField(line, gaps).value_or(""))) {
    ++count;
  }
  return count;
}

std::string_view NumberEnding(std::string_view key) {
  const size_t gap = key.find_last_of(" \t");
  if (gap == std::string_view::npos) return {};
  const std::string_view tail = key.substr(gap + 1);
  return IsNumber(tail) ? tail : std::string_view();
}

bool EndsAbbreviated(std::string_view key, std::string_view gaps) {
  return IsEllipsis(PopField(key, gaps).value_or("")) &&
         !NumberEnding(key).empty();
}

absl::Status WithRowHint(const absl::Status& status, std::string_view line) {
  const auto binary = [](char c) {
    return absl::ascii_iscntrl(c) && c != '\t' && c != '\r';
  };
  std::string_view hint;
  if (std::any_of(line.begin(), line.end(), binary)) {
    hint = "; if the file is binary, pass --format word2vec-binary";
  } else if (line.find('\t') != std::string_view::npos) {
    hint = "; for tabs, see --format tsv";
  }
  return Invalid("{}{}", Message(status), hint);
}

absl::StatusOr<std::string_view> SplitVectorRow(std::string_view line,
                                                std::string_view gaps,
                                                bool allow_nan,
                                                MutableElements value) {
  const std::string_view word = line.substr(0, line.find(' '));
  if (value.dtype() == DType::kFloat32 && gaps.size() == 1 &&
      ParseSpacedFloats(line.substr(word.size()),
                        {static_cast<float*>(value.data()), value.size()})) {
    return word;
  }
  std::string_view key = line;
  for (size_t found = 0; found < value.size(); ++found) {
    const std::optional<std::string_view> field = PopField(key, gaps);
    if (!field) {
      return WithRowHint(Invalid("expected a key and {} numbers, but found {}",
                                 value.size(), found),
                         line);
    }
    const absl::Status status =
        ParseElement(*field, allow_nan, value, value.size() - 1 - found);
    if (!status.ok()) return WithRowHint(status, line);
  }
  // The numbers before the dots would pass for part of the key.
  if (EndsAbbreviated(key, gaps)) return Abbreviated();
  return key;
}

}  // namespace stowtable::formats
