// A vocabulary cut into tokens, however it is saved: a token on each line,
// perhaps with a score, count or id; or a tokenizer's JSON.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "formats/bytes/input.h"
#include "formats/records/token.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

class Vocabulary {
 public:
  // A list of keys may also be the embedding projector's metadata.
  enum class Use { kTable, kKeys };
  // `input` must outlive it.
  static absl::StatusOr<std::unique_ptr<Vocabulary>> Open(
      Input& input, std::optional<TokenNumbers> numbers, Use use);
  virtual ~Vocabulary() = default;

  // In the file's order, and nothing at the end. Either all state an id or
  // none does. Errors name the line.
  virtual absl::StatusOr<std::optional<Token>> Next() = 0;
  // Once at the end: the first of any empty lines there, which gave no token.
  virtual std::optional<int64_t> empty_line_at_end() const { return {}; }
};

}  // namespace stowtable::formats
