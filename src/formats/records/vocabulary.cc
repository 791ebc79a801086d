#include "formats/records/vocabulary.h"

#include <deque>

#include "base/hash.h"
#include "base/status.h"
#include "formats/element.h"
#include "formats/records/lines.h"
#include "formats/records/tokenizer_json.h"

namespace stowtable::formats {
namespace {

constexpr size_t kTokenSampleLines = 1000;
constexpr size_t kTokenSampleBytes = size_t{1} << 20;

class TokenLines final : public Vocabulary {
 public:
  TokenLines(Input& input, TokenMemory& memory)
      : lines_(input, Lines::First::kBareKey), memory_(memory) {}

  absl::Status LearnLayout(std::optional<TokenNumbers> numbers, Use use) {
    std::vector<std::string_view> texts;
    for (size_t bytes = 0;
         sample_.size() < kTokenSampleLines && bytes < kTokenSampleBytes;) {
      ASSIGN_OR_RETURN(const auto token, ReadLine());
      if (!token) break;
      bytes += token->text.size();
      sample_.push_back({std::string(token->text), token->line});
      if (!TrimSpaces(token->text).empty())
        texts.push_back(sample_.back().text);
    }
    if (texts.empty()) return absl::OkStatus();
    if (!memory_.layout) {
      ASSIGN_OR_RETURN(memory_.layout,
                       TokenLayout::Of(texts, numbers, use == Use::kKeys));
    }
    layout_ = *memory_.layout;
    layout_.header = layout_.header && IsColumnHeader(texts[0]);
    return layout_.header ? NextLine().status() : absl::OkStatus();
  }

  absl::StatusOr<std::optional<Token>> Next() override {
    if (!ahead_) {
      ASSIGN_OR_RETURN(ahead_, NextLine());
    }
    if (!ahead_) return std::nullopt;
    // Among whole lines, an empty one is the empty token.
    if (layout_.is_whole_lines() && ++given_line_ < ahead_->line) {
      return Token{.line = given_line_};
    }
    const Token line = *std::exchange(ahead_, std::nullopt);
    if (layout_.is_whole_lines()) return line;
    absl::StatusOr<Token> token = layout_.Cut(line);
    RETURN_IF_ERROR(BlameLine(line.line, token.status()));
    if (const auto id = token->id ? token->id : layout_.Watched(line.text))
      memory_.NoteId(*id);
    return *token;
  }

  std::optional<int64_t> empty_line_at_end() const override {
    if (!layout_.is_whole_lines() || given_line_ == lines_.number()) return {};
    return given_line_ + 1;
  }

 private:
  struct Sampled {
    std::string text;
    int64_t line;
  };

  // Passes over empty lines.
  absl::StatusOr<std::optional<Token>> ReadLine() {
    while (true) {
      ASSIGN_OR_RETURN(const auto text, lines_.Next());
      if (!text) return std::nullopt;
      if (!text->empty()) return Token{*text, {}, lines_.number()};
    }
  }
  // Also over blank ones, unless each line is a token.
  absl::StatusOr<std::optional<Token>> NextLine() {
    while (true) {
      std::optional<Token> line;
      if (next_sampled_ == sample_.size()) {
        ASSIGN_OR_RETURN(line, ReadLine());
      } else {
        const Sampled& sampled = sample_[next_sampled_++];
        line = Token{sampled.text, {}, sampled.line};
      }
      if (!line || layout_.is_whole_lines() ||
          !TrimSpaces(line->text).empty()) {
        return line;
      }
    }
  }

  Lines lines_;
  TokenMemory& memory_;
  std::deque<Sampled> sample_;
  size_t next_sampled_ = 0;
  TokenLayout layout_;
  std::optional<Token> ahead_;
  int64_t given_line_ = 0;
};

class HeldTokens final : public Vocabulary {
 public:
  HeldTokens(std::vector<HeldToken> tokens, bool has_ids)
      : tokens_(std::move(tokens)), has_ids_(has_ids) {}

  absl::StatusOr<std::optional<Token>> Next() override {
    if (next_ == tokens_.size()) return std::nullopt;
    const HeldToken& token = tokens_[next_++];
    return Token{token.text, has_ids_ ? std::optional(token.id) : std::nullopt,
                 token.line};
  }

 private:
  const std::vector<HeldToken> tokens_;
  const bool has_ids_;
  size_t next_ = 0;
};

}  // namespace

void TokenMemory::NoteId(uint64_t id) {
  in_order_ = in_order_ && id == count_;
  seen_ += Scramble(id + 1);
  from_zero_ += Scramble(++count_);
  descends_ = descends_ && (count_ == 1 || id < last_);
  last_ = id;
}

absl::Status TokenMemory::Finish() const {
  if (layout && layout->watched_column && seen_ == from_zero_ && !in_order_) {
    return TokenLayout::RowNumbersInDoubt();
  }
  // 3, 2, 1 could as well be counts.
  const bool from_one =
      !descends_ && seen_ == from_zero_ - Scramble(1) + Scramble(count_ + 1);
  if (!layout || !layout->doubts_ids || seen_ == from_zero_ || from_one) {
    return absl::OkStatus();
  }
  return TokenLayout::InDoubt();
}

absl::StatusOr<std::unique_ptr<Vocabulary>> Vocabulary::Open(
    Input& input, std::optional<TokenNumbers> numbers, Use use,
    TokenMemory& memory) {
  if (numbers != TokenNumbers::kText) {
    ASSIGN_OR_RETURN(const bool json, IsTokenizerJson(input));
    if (json) {
      ASSIGN_OR_RETURN(std::vector<HeldToken> tokens, ReadTokenizerJson(input));
      return std::make_unique<HeldTokens>(std::move(tokens),
                                          numbers != TokenNumbers::kCounts);
    }
  }
  auto lines = std::make_unique<TokenLines>(input, memory);
  RETURN_IF_ERROR(lines->LearnLayout(numbers, use));
  return lines;
}

}  // namespace stowtable::formats
