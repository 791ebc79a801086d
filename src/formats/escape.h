// Users' bytes inside JSON and on terminals.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace stowtable::formats {

bool IsUtf8(std::string_view text);

// Escapes backslashes and whatever could steer a terminal or break a line, as
// JSON does, and bytes that are not UTF-8 as \xNN.
std::string Escaped(std::string_view text);
// The same in double quotes: a JSON string, if `text` is UTF-8.
void AppendQuoted(std::string_view text, std::string& out);

using stowtable::ToHex;
std::optional<std::string> FromHex(std::string_view hex);

}  // namespace stowtable::formats
