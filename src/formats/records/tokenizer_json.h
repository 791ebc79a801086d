// Vocabularies in JSON: an object from token to id, as in vocab.json; a list of
// tokens in id order; or a tokenizer.json, whose tokens are those of its model
// and those added to it.

#pragma once

#include <string>
#include <vector>

#include "formats/bytes/input.h"

namespace stowtable::formats {

struct HeldToken {
  std::string text;
  int64_t id = 0;
  int64_t line = 0;
};

// Whether the input is named or opens as JSON, and not merely with a brace.
absl::StatusOr<bool> IsTokenizerJson(Input& input);

// In the file's order.
absl::StatusOr<std::vector<HeldToken>> ReadTokenizerJson(Input& input);

// INVALID_ARGUMENT if a vocabulary in memory is past its limits.
absl::Status CheckHeldTokens(size_t tokens, size_t bytes);

}  // namespace stowtable::formats
