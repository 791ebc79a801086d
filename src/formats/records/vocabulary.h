// A vocabulary cut into tokens, however it is saved: a token on each line,
// perhaps with a score, count or id; or a tokenizer's JSON.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "formats/bytes/input.h"
#include "formats/records/token_layout.h"
#include "stowtable/formats.h"

namespace stowtable::formats {

// What the files of one vocabulary share.
class TokenMemory {
 public:
  void NoteId(uint64_t id);
  // After the last file. INVALID_ARGUMENT if numbers that were taken for ids do
  // not number all the tokens, from 0 or from 1, or if others do.
  absl::Status Finish() const;

  // That of the first file.
  std::optional<TokenLayout> layout;

 private:
  // Sums of hashes compare the ids with the line numbers in constant memory.
  uint64_t count_ = 0;
  uint64_t seen_ = 0;
  uint64_t from_zero_ = 0;
  uint64_t last_ = 0;
  bool descends_ = true;
  bool in_order_ = true;
};

class Vocabulary {
 public:
  // A list of keys may also be the embedding projector's metadata.
  enum class Use { kTable, kKeys };
  // `input` and `memory` must outlive it.
  static absl::StatusOr<std::unique_ptr<Vocabulary>> Open(
      Input& input, std::optional<TokenNumbers> numbers, Use use,
      TokenMemory& memory);
  virtual ~Vocabulary() = default;

  // In the file's order, and nothing at the end. Either all state an id or
  // none does. Errors name the line.
  virtual absl::StatusOr<std::optional<Token>> Next() = 0;
  // Once at the end: the first of any empty lines there, which gave no token.
  virtual std::optional<int64_t> empty_line_at_end() const { return {}; }
};

}  // namespace stowtable::formats
