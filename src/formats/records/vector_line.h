// A line of word vectors cut into its key and numbers. Keys may hold spaces, so
// fields are taken from the end.

#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "stowtable/types.h"

namespace stowtable::formats {

// What separates fields. Keys may hold tabs unless the first row needs them.
inline constexpr std::string_view kSpace = " ";
inline constexpr std::string_view kSpaceOrTab = " \t";

std::string_view WithoutEndSpaces(std::string_view line);
// Cuts off the last field and returns it; nothing if only the first is left.
std::optional<std::string_view> PopField(std::string_view& line,
                                         std::string_view gaps);
// Stops counting once past the limit.
size_t CountEndNumbers(std::string_view line, std::string_view gaps);
// The number that ends a key, after a space or a tab; or else nothing.
std::string_view NumberEnding(std::string_view key);
// Whether a key ends in a number and dots, as an abbreviated vector would.
bool EndsAbbreviated(std::string_view key, std::string_view gaps);

// Fills `value` from the end of the line, and returns the rest: the key.
absl::StatusOr<std::string_view> SplitVectorRow(std::string_view line,
                                                std::string_view gaps,
                                                bool allow_nan,
                                                MutableElements value);
// Adds what a row that could not be read suggests about the whole file.
absl::Status WithRowHint(const absl::Status& status, std::string_view line);

}  // namespace stowtable::formats
