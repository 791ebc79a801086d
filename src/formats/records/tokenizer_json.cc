#include "formats/records/tokenizer_json.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "base/status.h"
#include "formats/bytes/impostors.h"
#include "formats/element.h"
#include "formats/file_limits.h"
#include "formats/records/json.h"

namespace stowtable::formats {
namespace {

std::string_view WithoutMark(std::string_view text) {
  return text.substr(text.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0);
}

bool OpensAsJson(std::string_view text) {
  text = TrimSpaces(WithoutMark(text));
  const bool object = text.starts_with('{');
  if (!object && !text.starts_with('[')) return false;
  text = TrimSpaces(text.substr(1));
  if (!object && text.starts_with('[')) text = TrimSpaces(text.substr(1));
  if (!text.starts_with('"')) return false;
  for (size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      const std::string_view after = TrimSpaces(text.substr(i + 1));
      return after.find_first_of(object ? ":" : ",]") == 0;
    }
  }
  return false;
}

class TokenCollector {
 public:
  absl::Status Note(JsonPath path, JsonScalar& scalar, int64_t line) {
    const auto is = [path](size_t i, std::string_view name) {
      return i < path.size() && path[i].index < 0 && path[i].name == name;
    };
    if (is(0, "model") && is(1, "vocab")) {
      return NoteEntry(path.subspan(2), scalar, line, model_);
    }
    if (is(0, "added_tokens") && path.size() == 3) {
      Added& added = added_[path[1].index];
      added.line = line;
      if (is(2, "id")) added.id = IdIn(scalar);
      if (is(2, "content")) added.text = std::move(scalar.text);
      return CheckHeldTokens(added_.size(), 0);
    }
    // Which kind of file it is shows only once "model" has come or not.
    if (plain_fault_.ok()) {
      plain_fault_ = BlameLine(line, NoteEntry(path, scalar, line, plain_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<HeldToken>> Finish() {
    if (model_.empty() && added_.empty()) {
      RETURN_IF_ERROR(plain_fault_);
      return std::move(plain_);
    }
    if (model_.empty()) return Invalid("the tokenizer has no model.vocab");
    // Special tokens are listed in both places.
    std::set<std::pair<int64_t, std::string_view>> unseen;
    for (const auto& [index, added] : added_) {
      if (!added.id || !added.text) {
        return Invalid("line {}: an added token lacks its id or content",
                       added.line);
      }
      unseen.emplace(*added.id, *added.text);
    }
    for (const HeldToken& token : model_) unseen.erase({token.id, token.text});
    for (const auto& [index, added] : added_) {
      if (added.id && added.text &&
          unseen.erase({*added.id, *added.text}) > 0) {
        model_.push_back({*added.text, *added.id, added.line});
      }
    }
    std::stable_sort(model_.begin(), model_.end(),
                     [](auto& a, auto& b) { return a.line < b.line; });
    RETURN_IF_ERROR(CheckHeldTokens(model_.size(), 0));
    return std::move(model_);
  }

 private:
  struct Added {
    std::optional<std::string> text;
    std::optional<int64_t> id;
    int64_t line = 0;
  };

  static std::optional<int64_t> IdIn(const JsonScalar& scalar) {
    if (scalar.kind != JsonScalar::Kind::kNumber) return std::nullopt;
    return PlainInteger(scalar.text);
  }

  // An entry is "token": id, or "token" in a list, or ["token", score] in one.
  static absl::Status NoteEntry(JsonPath path, JsonScalar& scalar, int64_t line,
                                std::vector<HeldToken>& tokens) {
    const bool listed = !path.empty() && path[0].index >= 0;
    const bool paired = listed && path.size() == 2;
    const std::optional<int64_t> id = IdIn(scalar);
    if (paired && path[1].index == 1 &&
        scalar.kind == JsonScalar::Kind::kNumber) {
      if (!id || *id <= 0 || *id == path[0].index) return absl::OkStatus();
      return Invalid("{} could be a count or an id, and is no score", *id);
    }
    if (listed && (path.size() == 1 || (paired && path[1].index == 0)) &&
        scalar.kind == JsonScalar::Kind::kString) {
      tokens.push_back({std::move(scalar.text), path[0].index, line});
    } else if (!listed && path.size() == 1 && id) {
      tokens.push_back({path[0].name, *id, line});
    } else {
      return Invalid(
          "expected tokens and their ids, as in vocab.json or tokenizer.json, "
          "but found {}{}; for one row on each line, pass --format jsonl",
          Quoted(scalar.text),
          listed || path.empty() ? "" : " under " + Quoted(path[0].name));
    }
    return CheckHeldTokens(tokens.size(), 0);
  }

  std::vector<HeldToken> plain_;
  absl::Status plain_fault_;
  std::vector<HeldToken> model_;
  std::map<int64_t, Added> added_;
};

}  // namespace

absl::StatusOr<bool> IsTokenizerJson(Input& input) {
  constexpr size_t kOpeningBytes = 4096;
  if (absl::EndsWithIgnoreCase(input.name(), ".json")) return true;
  ASSIGN_OR_RETURN(const std::string_view start, input.Peek(kOpeningBytes));
  return OpensAsJson(start);
}

absl::StatusOr<std::vector<HeldToken>> ReadTokenizerJson(Input& input) {
  RETURN_IF_ERROR(RefuseImpostor(input));
  ASSIGN_OR_RETURN(const std::string_view text,
                   input.Take(kMaxHeldVocabularyBytes + 1));
  RETURN_IF_ERROR(CheckHeldTokens(0, text.size()));
  TokenCollector tokens;
  size_t steps = 0;
  RETURN_IF_ERROR(WalkJson(
      WithoutMark(text), [&](JsonPath path, JsonScalar& scalar, int64_t line) {
        CheckInterruptAt(steps++);
        return BlameLine(line, tokens.Note(path, scalar, line));
      }));
  return tokens.Finish();
}

absl::Status CheckHeldTokens(size_t tokens, size_t bytes) {
  if (tokens <= kMaxHeldTokens && bytes <= kMaxHeldVocabularyBytes) {
    return absl::OkStatus();
  }
  return Invalid("the vocabulary is past the limit of {} tokens or {} bytes",
                 kMaxHeldTokens, kMaxHeldVocabularyBytes);
}

}  // namespace stowtable::formats
