#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stowtable::formats {

struct Token {
  // Lasts until the next token is read.
  std::string_view text = {};
  // Unset if the token's place in the file is its id.
  std::optional<int64_t> id = {};
  int64_t line = 0;
};

}  // namespace stowtable::formats
