#include "formats/output.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "base/status.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

constexpr size_t kWriteBytes = size_t{256} << 10;

absl::Status WriteStandardOutput(std::string_view bytes,
                                 const std::function<bool()>& go_on) {
  while (!bytes.empty()) {
    if (!go_on()) return absl::CancelledError("cancelled");
    const ssize_t count = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ErrnoError(errno, "write", "standard output");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

// Renaming over a link would leave the file that it names stale.
std::string BehindLink(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return path;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  return error ? path : target.string();
}

}  // namespace

class Output::Deflater {
 public:
  Deflater() {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    // Higher levels cost several times as much and gain little on numbers.
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow,
                     MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  std::string Pack(std::string& bytes, bool last) {
    stream_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_in = bytes.size();
    std::string packed;
    do {
      const size_t used = packed.size();
      packed.resize(used + kWriteBytes);
      stream_.next_out = reinterpret_cast<Bytef*>(packed.data() + used);
      stream_.avail_out = kWriteBytes;
      // Cannot fail, given a stream that began well and room to write.
      deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
    } while (stream_.avail_out == 0);
    packed.resize(packed.size() - stream_.avail_out);
    return packed;
  }

 private:
  z_stream stream_{};
};

Output::Output() = default;
Output::Output(Output&&) noexcept = default;
Output::~Output() = default;

absl::StatusOr<Output> Output::Create(const std::string& path,
                                      std::function<bool()> go_on) {
  Output output;
  output.go_on_ = std::move(go_on);
  // Publishing at /dev/stdout would replace the system's link.
  if (path == "-" || path == "/dev/stdout") return output;
  ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(BehindLink(path)));
  output.file_.emplace(std::move(file));
  if (absl::EndsWithIgnoreCase(path, ".gz")) {
    output.deflater_ = std::make_unique<Deflater>();
  }
  return output;
}

absl::Status Output::Write(std::string_view bytes) {
  empty_ = empty_ && bytes.empty();
  buffer_ += bytes;
  return buffer_.size() < kWriteBytes ? absl::OkStatus() : Flush(false);
}

absl::Status Output::WriteLine(std::string_view line) {
  if (line.size() >= kMaxLineBytes) {
    return Invalid("its line would be longer than the limit of {} bytes",
                   kMaxLineBytes);
  }
  is_one_line_with_cr_ = empty_ && line.find('\r') != std::string_view::npos;
  buffer_ += line;
  return Write("\n");
}

absl::Status Output::Flush(bool last) {
  if (deflater_) buffer_ = deflater_->Pack(buffer_, last);
  absl::Status status = file_ ? file_->file().Write(buffer_)
                              : WriteStandardOutput(buffer_, go_on_);
  buffer_.clear();
  return status;
}

absl::Status Output::Finish() {
  if (is_one_line_with_cr_) {
    return Invalid(
        "the only key holds a CR, so the file would seem to have lines that "
        "end with CR alone; export as jsonl");
  }
  RETURN_IF_ERROR(Flush(true));
  return file_ ? file_->file().Sync() : absl::OkStatus();
}

absl::Status Output::Publish() {
  return file_ ? file_->Publish() : absl::OkStatus();
}

}  // namespace stowtable::formats
