#include "formats/input.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/escape.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kWideText =
    "UTF-16 or UTF-32 text; save it as UTF-8";

struct Signature {
  std::string_view start;
  std::string_view what;
};

constexpr size_t kLongestSignature = 6;
constexpr std::array<Signature, 11> kSignatures = {{
    {"\xba\x16\x4f\x2f",
     "a fastText model, which holds subwords and not rows; import its .vec "
     "file"},
    {"\xff\xfe", kWideText},
    {"\xfe\xff", kWideText},
    {{"\0\0\xfe\xff", 4}, kWideText},
    {"PK\x03\x04",
     "a zip archive (such as .xlsx, .npz or .pt); unpack it, or save it in "
     "another format"},
    {"\xd0\xcf\x11\xe0", "an Office document; save it as csv"},
    {"\xfd\x37zXZ", "compressed with xz; unpack it"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"},
    {"BZh91A", "compressed with bzip2; unpack it"},
    {"PAR1\x15", "a Parquet file; save it in another format"},
    {"\x93NUMPY", "an npy file; pass --format npy"},
}};

// What a file that starts so is, or nothing if it may be ours.
std::string_view ForeignKind(std::string_view start) {
  for (const Signature& signature : kSignatures) {
    if (start.starts_with(signature.start)) return signature.what;
  }
  const auto wide_letter = [start](size_t letter, size_t zero) {
    return absl::ascii_isgraph(start[letter]) && start[zero] == '\0';
  };
  if (start.size() >= 4 && ((wide_letter(0, 1) && wide_letter(2, 3)) ||
                            (wide_letter(1, 0) && wide_letter(3, 2)))) {
    return kWideText;
  }
  return {};
}

}  // namespace

std::string InputName(const std::string& path) {
  return path == "-" ? "standard input" : Escaped(path);
}

absl::Status Blame(std::string_view place, const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? At(place, status) : status;
}

absl::Status BlameLine(int64_t line, const absl::Status& status) {
  return status.ok() ? status : Blame(fmt::format("line {}", line), status);
}

bool IsMisleadingStart(std::string_view start) {
  return start.starts_with(kGzipMagic) || start.starts_with(kUtf8Mark) ||
         !ForeignKind(start).empty();
}

// Not gzread, which cannot start on bytes already taken from a pipe, and passes
// over whatever follows a damaged member.
class Input::Inflater {
 public:
  // `start` is what has been read from the source already.
  explicit Inflater(std::string_view start)
      : packed_(start), source_offset_(start.size()) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
    Offer(packed_.size());
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  absl::StatusOr<size_t> Read(Source& source, char* out, size_t size) {
    stream_.next_out = reinterpret_cast<Bytef*>(out);
    stream_.avail_out = size;
    while (stream_.avail_out == size) {
      if (stream_.avail_in == 0) {
        packed_.resize(kReadBytes);
        ASSIGN_OR_RETURN(
            const size_t count,
            source.Read(source_offset_, packed_.data(), packed_.size()));
        if (count == 0 && between_members_) break;
        if (count == 0) return Invalid("the gzip data is cut short");
        source_offset_ += count;
        Offer(count);
      }
      const int result = inflate(&stream_, Z_NO_FLUSH);
      between_members_ = result == Z_STREAM_END;
      if (between_members_) {
        inflateReset(&stream_);
      } else if (result != Z_OK) {
        return Invalid("the gzip data is damaged: {}",
                       stream_.msg != nullptr ? stream_.msg : zError(result));
      }
    }
    return size - stream_.avail_out;
  }

 private:
  void Offer(size_t count) {
    stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_in = count;
  }

  z_stream stream_{};
  std::string packed_;
  uint64_t source_offset_;
  bool between_members_ = false;
};

Input::Input(std::shared_ptr<Source> source) : source_(std::move(source)) {}
Input::Input(Input&&) noexcept = default;
Input::~Input() = default;

absl::StatusOr<Input> Input::Open(Sources& sources, const std::string& path,
                                  Gzip gzip) {
  ASSIGN_OR_RETURN(std::shared_ptr<Source> source, sources.Open(path));
  Input input(std::move(source));
  ASSIGN_OR_RETURN(const std::string_view start, input.Peek(kGzipMagic.size()));
  if (gzip == Gzip::kDetect && start == kGzipMagic) {
    input.inflater_ = std::make_unique<Inflater>(input.buffered());
    input.end_ = 0;
  }
  return input;
}

absl::StatusOr<bool> Input::Fill() {
  if (ended_) return false;
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));
  char* const out = buffer_.data() + end_;
  ASSIGN_OR_RETURN(const size_t count,
                   inflater_ ? inflater_->Read(*source_, out, kReadBytes)
                             : source_->Read(offset_ + end_, out, kReadBytes));
  end_ += count;
  ended_ = count == 0;
  return !ended_;
}

void Input::Consume(size_t size) {
  begin_ += size;
  offset_ += size;
}

absl::StatusOr<std::string_view> Input::Peek(size_t size) {
  for (bool more = true; more && buffered().size() < size;) {
    ASSIGN_OR_RETURN(more, Fill());
  }
  return buffered().substr(0, size);
}

absl::StatusOr<std::string_view> Input::Take(size_t size) {
  ASSIGN_OR_RETURN(const std::string_view bytes, Peek(size));
  Consume(bytes.size());
  return bytes;
}

absl::StatusOr<std::string_view> Input::PeekThrough(char last, size_t size) {
  size_t searched = 0;
  for (bool more = true; more && searched < size;) {
    const size_t at = buffered().substr(0, size).find(last, searched);
    if (at != std::string_view::npos) return buffered().substr(0, at + 1);
    searched = buffered().size();
    ASSIGN_OR_RETURN(more, Fill());
  }
  return buffered().substr(0, size);
}

absl::StatusOr<uint64_t> Input::Skip(uint64_t size) {
  if (seekable() != nullptr && size > buffered().size()) {
    size = std::min(size, *source_->size() - offset_);
    offset_ += size;
    begin_ = end_ = 0;
    return size;
  }
  uint64_t skipped = 0;
  while (skipped < size) {
    ASSIGN_OR_RETURN(const std::string_view bytes,
                     Take(std::min<uint64_t>(size - skipped, kReadBytes)));
    if (bytes.empty()) break;
    skipped += bytes.size();
  }
  return skipped;
}

Source* Input::seekable() const {
  return source_->size() && !inflater_ ? source_.get() : nullptr;
}

absl::Status Input::RefuseForeign() {
  ASSIGN_OR_RETURN(const std::string_view start, Peek(kLongestSignature));
  const std::string_view kind = ForeignKind(start);
  return kind.empty() ? absl::OkStatus() : Invalid("the file is {}", kind);
}

absl::StatusOr<std::optional<std::string_view>> Input::NextLine() {
  if (offset_ == 0) {
    RETURN_IF_ERROR(RefuseForeign());
    if (buffered().starts_with(kUtf8Mark)) Consume(kUtf8Mark.size());
  }
  ASSIGN_OR_RETURN(std::string_view text, PeekThrough('\n', kMaxLineBytes + 1));
  if (text.empty()) return std::nullopt;
  ++line_;
  if (text.size() > kMaxLineBytes) {
    return Invalid("line {}: longer than the limit of {} bytes", line_,
                   kMaxLineBytes);
  }
  const size_t size = text.size();
  crlf_ = text.ends_with("\r\n");
  if (text.ends_with('\n')) text.remove_suffix(line_ending().size());
  // A key may hold a CR, but a file that is one such line is really many.
  if (line_ == 1 && text.find('\r') != std::string_view::npos) {
    ASSIGN_OR_RETURN(const std::string_view ahead, Peek(size + 1));
    if (ahead.size() == size) {
      return Invalid(
          "line 1: lines end with CR alone; save the file with LF or CRLF");
    }
    text = ahead.substr(0, text.size());  // the buffer may have moved
  }
  Consume(size);
  return text;
}

}  // namespace stowtable::formats
