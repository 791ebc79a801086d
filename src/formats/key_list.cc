#include "formats/key_list.h"

#include <algorithm>
#include <cstring>
#include <locale>

#include "base/status.h"
#include "formats/bytes/unpack.h"
#include "formats/cell.h"
#include "formats/element.h"
#include "formats/escape.h"
#include "formats/records/npy_header.h"
#include "formats/records/tokenizer_json.h"
#include "formats/records/vocabulary.h"

namespace stowtable::formats {

class KeyList::File {
 public:
  virtual ~File() = default;
  virtual DType dtype() const { return DType::kString; }
  // Sets the key of `row`, and returns its place; nothing if the row has none.
  virtual absl::StatusOr<std::optional<int64_t>> Read(int64_t row,
                                                      MutableElements key) = 0;
  // INVALID_ARGUMENT if there are keys beyond `rows`.
  virtual absl::Status Finish(int64_t rows) = 0;
};

namespace {

// A key's place is its line, or this plus its row in an array. Places must
// ascend, so keys that were put in id order also have their rank added, in
// units of kPlacesPerFile.
constexpr int64_t kArrayPlace = kPlacesPerFile / 2;

absl::Status TooManyKeys(int64_t keys, int64_t rows) {
  return Invalid("there are {} keys for {} rows", keys, rows);
}

class TokenKeys final : public KeyList::File {
 public:
  TokenKeys(Input input, const ImportOptions& options)
      : input_(std::move(input)), options_(options) {}

  absl::Status Open() {
    ASSIGN_OR_RETURN(tokens_,
                     Vocabulary::Open(input_, options_.token_numbers,
                                      Vocabulary::Use::kKeys, memory_));
    ASSIGN_OR_RETURN(next_, tokens_->Next());
    return next_ && next_->id ? SortById() : absl::OkStatus();
  }

  absl::StatusOr<std::optional<int64_t>> Read(int64_t row,
                                              MutableElements key) override {
    if (!by_id_.empty()) {
      if (rank_ == by_id_.size() || by_id_[rank_].id != row)
        return std::nullopt;
      const HeldToken& token = by_id_[rank_];
      RETURN_IF_ERROR(
          BlameLine(token.line, ParseKeyElement(token.text, key, 0)));
      return static_cast<int64_t>(rank_++) * kPlacesPerFile + token.line;
    }
    if (!next_) return ReadEmptyKeyAtEnd(row, key);
    const int64_t line = next_->line;
    RETURN_IF_ERROR(BlameLine(line, ParseKeyElement(next_->text, key, 0)));
    ASSIGN_OR_RETURN(next_, tokens_->Next());
    return line;
  }

  absl::Status Finish(int64_t rows) override {
    if (rank_ < by_id_.size()) {
      const HeldToken& token = by_id_[rank_];
      return Invalid("line {}: {} has the id {}, but {}", token.line,
                     Quoted(token.text), token.id,
                     Message(TooManyKeys(std::ssize(by_id_), rows)));
    }
    if (!next_) return memory_.Finish();
    const int64_t line = next_->line;
    int64_t keys = rows;
    for (; next_; ++keys) {
      ASSIGN_OR_RETURN(next_, tokens_->Next());
    }
    return BlameLine(line, TooManyKeys(keys, rows));
  }

 private:
  absl::Status SortById() {
    for (size_t bytes = 0; next_;) {
      by_id_.push_back(
          {std::string(next_->text), next_->id.value_or(0), next_->line});
      bytes += next_->text.size();
      RETURN_IF_ERROR(CheckHeldTokens(by_id_.size(), bytes));
      ASSIGN_OR_RETURN(next_, tokens_->Next());
    }
    RETURN_IF_ERROR(memory_.Finish());
    std::stable_sort(by_id_.begin(), by_id_.end(),
                     [](auto& a, auto& b) { return a.id < b.id; });
    const auto twin =
        std::adjacent_find(by_id_.begin(), by_id_.end(),
                           [](auto& a, auto& b) { return a.id == b.id; });
    if (twin != by_id_.end()) {
      return Invalid("line {}: {} has the id {}, and so has {}", twin[1].line,
                     Quoted(twin[1].text), twin->id, Quoted(twin->text));
    }
    if (by_id_[0].id >= 0) return absl::OkStatus();
    return Invalid("line {}: the id of {} is negative", by_id_[0].line,
                   Quoted(by_id_[0].text));
  }

  // An empty last line is a key if a row is waiting for it.
  absl::StatusOr<std::optional<int64_t>> ReadEmptyKeyAtEnd(
      int64_t row, MutableElements key) {
    if (options_.allow_extra_rows || tokens_->empty_line_at_end() != row + 1) {
      return std::nullopt;
    }
    RETURN_IF_ERROR(BlameLine(row + 1, ParseKeyElement("", key, 0)));
    return row + 1;
  }

  Input input_;
  const ImportOptions& options_;
  TokenMemory memory_;
  std::unique_ptr<Vocabulary> tokens_;
  std::optional<Token> next_;
  std::vector<HeldToken> by_id_;
  size_t rank_ = 0;
};

// Not with iconv, whose header another library's prefix may replace, as
// conda's does.
absl::StatusOr<std::string> Utf8OfUtf32(std::string_view bytes) {
  std::u32string wide(bytes.size() / sizeof(char32_t), 0);
  std::memcpy(wide.data(), bytes.data(), bytes.size());
  using Encoder = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  std::u8string narrow(bytes.size(), 0);
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = nullptr;
  const auto result =
      std::use_facet<Encoder>(std::locale::classic())
          .out(state, wide.data(), wide.data() + wide.size(), read,
               narrow.data(), narrow.data() + narrow.size(), written);
  std::string text(narrow.data(), written);
  // Some standard libraries let surrogates through.
  if (result == Encoder::ok && IsUtf8(text)) return text;
  return Invalid("the key is not Unicode");
}

class ArrayKeys final : public KeyList::File {
 public:
  explicit ArrayKeys(Input input) : input_(std::move(input)) {}

  absl::Status Open(std::optional<DType> given) {
    ASSIGN_OR_RETURN(header_, NpyHeader::Read(input_));
    const Shape& shape = header_.shape;
    if (shape.empty() || std::cmp_not_equal(ElementCount(shape), shape[0])) {
      return Invalid("an array of shape {} is not one key for each row",
                     ShapeText(shape));
    }
    if (header_.descr.find_first_of("US") == 1) return OpenStrings();
    ASSIGN_OR_RETURN(stored_, header_.NumberDType({}));
    ASSIGN_OR_RETURN(dtype_, KeyDTypeFor(stored_, given));
    size_ = DTypeSize(stored_);
    return absl::OkStatus();
  }

  DType dtype() const override { return dtype_; }

  absl::StatusOr<std::optional<int64_t>> Read(int64_t row,
                                              MutableElements key) override {
    if (row >= header_.shape[0]) return std::nullopt;
    if (const absl::Status status = ReadKey(key); !status.ok()) {
      return Blame(fmt::format("row {}", row + 1), status);
    }
    return kArrayPlace + row + 1;
  }

  absl::Status Finish(int64_t rows) override {
    if (header_.shape[0] > rows) return TooManyKeys(header_.shape[0], rows);
    ASSIGN_OR_RETURN(const std::string_view more, input_.Peek(1));
    if (more.empty()) return absl::OkStatus();
    return Invalid("more follows the data that the header describes");
  }

 private:
  absl::Status OpenStrings() {
    const int64_t length = PlainInteger(header_.descr.substr(2)).value_or(0);
    if (length < 1 || std::cmp_greater(length, kMaxKeyBytes)) {
      return Invalid("strings of dtype {} are empty or past the limit of {}",
                     Quoted(header_.descr), kMaxKeyBytes);
    }
    unicode_ = header_.descr[1] == 'U';
    size_ = length * (unicode_ ? sizeof(char32_t) : 1);
    return absl::OkStatus();
  }

  absl::Status ReadKey(MutableElements key) {
    ASSIGN_OR_RETURN(bytes_, input_.Take(size_));
    if (bytes_.size() < size_)
      return Invalid("the file ends short of its data");
    if (stored_ != DType::kString) {
      if (header_.big_endian()) SwapByteOrder(bytes_, size_);
      return ConvertKey({stored_, bytes_.data(), 1}, key);
    }
    if (unicode_) {
      if (header_.big_endian()) SwapByteOrder(bytes_, sizeof(char32_t));
      ASSIGN_OR_RETURN(bytes_, Utf8OfUtf32(bytes_));
    }
    // NumPy pads its strings.
    bytes_.erase(bytes_.find_last_not_of('\0') + 1);
    return ParseKeyElement(bytes_, key, 0);
  }

  Input input_;
  NpyHeader header_;
  DType stored_ = DType::kString;
  DType dtype_ = DType::kString;
  size_t size_ = 0;
  bool unicode_ = false;
  std::string bytes_;
};

absl::StatusOr<std::unique_ptr<KeyList::File>> OpenKeyFile(
    absl::StatusOr<Input> input, const ImportOptions& options,
    const RowSink& sink) {
  RETURN_IF_ERROR(input.status());
  ASSIGN_OR_RETURN(const std::string_view start, input->Peek(kNpyMagic.size()));
  if (start == kNpyMagic) {
    auto keys = std::make_unique<ArrayKeys>(*std::move(input));
    RETURN_IF_ERROR(keys->Open(sink.given_key_dtype()));
    return keys;
  }
  auto keys = std::make_unique<TokenKeys>(*std::move(input), options);
  RETURN_IF_ERROR(keys->Open());
  return keys;
}

}  // namespace

KeyList::KeyList() = default;
KeyList::KeyList(KeyList&&) noexcept = default;
KeyList::~KeyList() = default;

absl::StatusOr<KeyList> KeyList::Open(Sources& sources, const std::string& path,
                                      const std::string& array,
                                      const ImportOptions& options,
                                      const RowSink& sink) {
  KeyList list;
  if (path.empty()) return list;
  list.name_ = array.empty() ? InputName(path) : "array " + Quoted(array);
  list.allow_extra_rows_ = options.allow_extra_rows;
  auto file = OpenKeyFile(OpenUnpacked(sources, path, array), options, sink);
  RETURN_IF_ERROR(Blame(list.name_, file.status()));
  list.file_ = *std::move(file);
  return list;
}

DType KeyList::dtype() const { return file_ ? file_->dtype() : DType::kInt64; }

absl::StatusOr<bool> KeyList::Next(RowSink& sink) {
  const int64_t row = rows_++;
  if (!file_) {
    RETURN_IF_ERROR(ConvertKey({DType::kInt64, &row, 1}, sink.key()));
    return true;
  }
  const auto place = file_->Read(row, sink.key());
  RETURN_IF_ERROR(Blame(name_, place.status()));
  place_ = place->value_or(0);
  used_ += place->has_value() ? 1 : 0;
  return place->has_value();
}

absl::Status KeyList::Add(RowSink& sink, int64_t line_or_row) const {
  return file_ ? sink.AddFrom(place_) : sink.Add(line_or_row);
}

absl::Status KeyList::Finish() {
  if (!file_) return absl::OkStatus();
  RETURN_IF_ERROR(Blame(name_, file_->Finish(rows_)));
  if (used_ == rows_ || (allow_extra_rows_ && used_ > 0)) {
    return absl::OkStatus();
  }
  return Invalid("{} has only {} keys for {} rows{}", name_, used_, rows_,
                 used_ == 0 ? ""
                            : "; if the other rows are padding, pass "
                              "--allow-extra-rows to leave them out");
}

std::string PlaceAmongKeys(int64_t place, const std::string& path) {
  place %= kPlacesPerFile;
  return fmt::format("{} {} of {}", place >= kArrayPlace ? "row" : "line",
                     place % kArrayPlace, InputName(path));
}

}  // namespace stowtable::formats
