#include "formats/bytes/input.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"
#include "formats/escape.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
constexpr size_t kDiagnosedBytes = size_t{32} << 20;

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

absl::Status CheckExpansion(uint64_t bytes, uint64_t packed_bytes) {
  if (bytes <= kFreeExpansionBytes + kMaxExpansion * packed_bytes) {
    return absl::OkStatus();
  }
  return Invalid(
      "the file expands past the limit of {} times its size; if that is right, "
      "unpack it first, or for Parquet use Python's import_parquet",
      kMaxExpansion);
}

Input::Input(std::shared_ptr<Source> source, std::unique_ptr<Decoder> decoder,
             std::string name)
    : source_(std::move(source)),
      decoder_(std::move(decoder)),
      name_(std::move(name)) {}

absl::StatusOr<Input> Input::Open(Sources& sources, const std::string& path) {
  ASSIGN_OR_RETURN(std::shared_ptr<Source> source, sources.Open(path));
  return Input(std::move(source), nullptr, path);
}

absl::StatusOr<bool> Input::Fill() {
  RETURN_IF_ERROR(failure_);
  if (ended_) return false;
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  const uint64_t so_far = offset_ + end_;
  if (decoder_) failure_ = CheckExpansion(so_far, source_->reached());
  RETURN_IF_ERROR(failure_);
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));
  char* const out = buffer_.data() + end_;
  const absl::StatusOr<size_t> count =
      decoder_ ? decoder_->Read(out, kReadBytes)
               : source_->Read(so_far, out, kReadBytes);
  // One read of the source can keep a decoder busy for long.
  failure_ = count.ok() && decoder_ ? source_->Report(0) : count.status();
  RETURN_IF_ERROR(failure_);
  end_ += *count;
  ended_ = *count == 0;
  return !ended_;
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

absl::StatusOr<std::string_view> Input::PeekThrough(std::string_view lasts,
                                                    size_t size) {
  size_t searched = 0;
  for (bool more = true; more && searched < size;) {
    const std::string_view bytes = buffered().substr(0, size);
    const size_t at = lasts.size() == 1 ? bytes.find(lasts[0], searched)
                                        : bytes.find_first_of(lasts, searched);
    if (at != std::string_view::npos) return bytes.substr(0, at + 1);
    searched = buffered().size();
    ASSIGN_OR_RETURN(more, Fill());
  }
  return buffered().substr(0, size);
}

absl::StatusOr<uint64_t> Input::Skip(uint64_t size) {
  if (is_plain_file() && size > buffered().size()) {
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

absl::StatusOr<Stretch> Input::TakeStretch(uint64_t size) {
  if (is_plain_file()) {
    Stretch stretch{{source_, &source_->file()}, offset_};
    ASSIGN_OR_RETURN(stretch.size, Skip(size));
    return stretch;
  }
  ASSIGN_OR_RETURN(File scratch, OpenScratch());
  Stretch copy{std::make_shared<File>(std::move(scratch))};
  while (copy.size < size) {
    ASSIGN_OR_RETURN(const std::string_view bytes,
                     Take(std::min<uint64_t>(size - copy.size, kReadBytes)));
    if (bytes.empty()) break;
    RETURN_IF_ERROR(copy.file->Write(bytes));
    copy.size += bytes.size();
  }
  return copy;
}

absl::Status Input::Diagnose(const absl::Status& complaint) {
  if (!decoder_ || !absl::IsInvalidArgument(complaint)) return complaint;
  const absl::Status further = Skip(kDiagnosedBytes).status();
  return further.ok() ? complaint : further;
}

}  // namespace stowtable::formats
