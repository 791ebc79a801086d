// Vocabularies as tables, and the files of one key a line that exports write.

#include <unistd.h>

#include <cerrno>

#include "base/meter.h"
#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/readers.h"
#include "formats/writers.h"

namespace stowtable::formats {
namespace {

absl::Status AddToken(const Token& token, RowSink& sink) {
  RETURN_IF_ERROR(sink.Declare(
      {.key_dtype = DType::kString, .value_dtype = DType::kInt64}));
  RETURN_IF_ERROR(ParseKeyElement(token.text, sink.key(), 0));
  const int64_t id = token.id.value_or(sink.rows());
  RETURN_IF_ERROR(Convert({DType::kInt64, &id, 1}, sink.value()));
  return sink.Add(token.line);
}

absl::Status CheckKeyLine(std::string_view key, const Output& output) {
  if (key.ends_with('\r')) return Invalid("a line cannot end with a CR");
  return CheckBareKey(key, output);
}

// Tokens arrive in key order and must leave in id order, in bounded memory. So
// they go to one scratch file, and where each lies to its id's slot in another.
class TokenShelf {
 public:
  TokenShelf(File tokens, File slots)
      : tokens_(std::move(tokens)), slots_(std::move(slots)) {}

  absl::Status Reserve(int64_t count) {
    const auto bytes = static_cast<off_t>(count * sizeof(Slot));
    if (::ftruncate(slots_.fd(), bytes) == 0) return absl::OkStatus();
    return ErrnoError(errno, "grow", slots_.path());
  }
  absl::Status Put(int64_t id, std::string_view token) {
    RETURN_IF_ERROR(tokens_.Write(token));
    const Slot slot{token_bytes_, static_cast<uint32_t>(token.size()), 1};
    token_bytes_ += token.size();
    const auto offset = static_cast<off_t>(id * sizeof(Slot));
    if (::lseek(slots_.fd(), offset, SEEK_SET) < 0) {
      return ErrnoError(errno, "seek in", slots_.path());
    }
    return slots_.Write({reinterpret_cast<const char*>(&slot), sizeof(slot)});
  }
  absl::StatusOr<std::string> Get(int64_t id) const {
    Slot slot{};
    RETURN_IF_ERROR(slots_.ReadAt(
        id * sizeof(Slot), reinterpret_cast<char*>(&slot), sizeof(slot)));
    if (slot.filled == 0) {
      return Invalid("ids must count lines from 0, and no key has id {}", id);
    }
    std::string token(slot.size, '\0');
    RETURN_IF_ERROR(tokens_.ReadAt(slot.offset, token.data(), token.size()));
    return token;
  }

 private:
  struct Slot {
    uint64_t offset;
    uint32_t size;
    uint32_t filled;
  };

  File tokens_;
  File slots_;
  uint64_t token_bytes_ = 0;
};

}  // namespace

absl::Status ReadVocab(Reading& job) {
  ASSIGN_OR_RETURN(
      const auto tokens,
      Vocabulary::Open(job.input, job.options.token_numbers,
                       Vocabulary::Use::kTable, job.shards.tokens));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Token> token, tokens->Next());
    if (!token) return absl::OkStatus();
    RETURN_IF_ERROR(BlameLine(token->line, AddToken(*token, job.sink)));
  }
}

absl::Status CheckBareKey(std::string_view key, const Output& output) {
  if (key.find('\n') != std::string_view::npos) {
    return Invalid("a key cannot hold a line break");
  }
  if (output.empty() && IsMisleadingStart(key)) {
    return Invalid("it would make the file look like another kind");
  }
  return absl::OkStatus();
}

absl::Status WriteKeyLine(Elements key, Output& output) {
  std::string line;
  AppendElement(key, 0, line);
  RETURN_IF_ERROR(CheckKeyLine(line, output));
  return output.WriteLine(line);
}

absl::Status WriteVocab(Writing& job) {
  if (!IsInteger(job.table.value_dtype) || !job.table.value_shape.empty()) {
    return job.Refuse("one integer id for each key");
  }
  const int64_t rows = job.cursor.rows();
  ASSIGN_OR_RETURN(File tokens, OpenScratch());
  ASSIGN_OR_RETURN(File slots, OpenScratch());
  TokenShelf shelf(std::move(tokens), std::move(slots));
  RETURN_IF_ERROR(shelf.Reserve(rows));
  RETURN_IF_ERROR(job.ForEachRow([&](Elements key, Elements value) {
    int64_t id = 0;
    RETURN_IF_ERROR(Convert(value, {DType::kInt64, &id, 1}));
    if (id < 0 || id >= rows) {
      return Invalid("ids must count lines from 0 to {}, and its id is {}",
                     rows - 1, id);
    }
    std::string token;
    AppendElement(key, 0, token);
    if (token.empty() && id == rows - 1) {
      return Invalid("an empty line at the end would not count");
    }
    return shelf.Put(id, token);
  }));

  Meter meter(job.options.progress, rows);
  for (int64_t id = 0; id < rows; ++id) {
    RETURN_IF_ERROR(meter.Advance());
    ASSIGN_OR_RETURN(const std::string token, shelf.Get(id));
    if (const absl::Status fits = CheckKeyLine(token, job.output); !fits.ok()) {
      return At("key " + Quoted(token), fits);
    }
    RETURN_IF_ERROR(job.output.WriteLine(token));
  }
  return absl::OkStatus();
}

}  // namespace stowtable::formats
