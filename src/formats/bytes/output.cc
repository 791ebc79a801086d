#include "formats/bytes/output.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <array>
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

struct Compression {
  const char* ending;
  int filter;
  // Higher levels cost several times as much and gain little on numbers.
  const char* options;
};

constexpr std::array<Compression, 4> kCompressions = {{
    {".gz", ARCHIVE_FILTER_GZIP, "compression-level=1,!timestamp"},
    {".bz2", ARCHIVE_FILTER_BZIP2, ""},
    {".xz", ARCHIVE_FILTER_XZ, "compression-level=1"},
    {".zst", ARCHIVE_FILTER_ZSTD, "compression-level=1"},
}};
constexpr std::array kArchiveEndings = {".zip",    ".npz",    ".tar",
                                        ".tgz",    ".tar.gz", ".tar.bz2",
                                        ".tar.xz", ".tar.zst"};

}  // namespace

class Output::Compressor {
 public:
  absl::Status Open(const Compression& compression) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(
        archive_entry_new(), archive_entry_free);
    archive* const writer = writer_.get();
    if (writer == nullptr || entry == nullptr) throw std::bad_alloc();
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    return Check(
        archive_write_add_filter(writer, compression.filter) == ARCHIVE_OK &&
        archive_write_set_options(writer, compression.options) == ARCHIVE_OK &&
        archive_write_set_format_raw(writer) == ARCHIVE_OK &&
        // Or the file would be padded as a tape is.
        archive_write_set_bytes_in_last_block(writer, 1) == ARCHIVE_OK &&
        archive_write_open(writer, this, nullptr, Collect, nullptr) ==
            ARCHIVE_OK &&
        archive_write_header(writer, entry.get()) == ARCHIVE_OK);
  }

  absl::StatusOr<std::string> Pack(std::string_view bytes, bool last) {
    RETURN_IF_ERROR(
        Check(archive_write_data(writer_.get(), bytes.data(), bytes.size()) ==
                  std::ssize(bytes) &&
              (!last || archive_write_close(writer_.get()) == ARCHIVE_OK)));
    return std::exchange(packed_, {});
  }

 private:
  static la_ssize_t Collect(archive* /*writer*/, void* self, const void* bytes,
                            size_t size) {
    const absl::Status kept = CatchAsStatus([&] {
      static_cast<Compressor*>(self)->packed_.append(
          static_cast<const char*>(bytes), size);
      return absl::OkStatus();
    });
    return kept.ok() ? static_cast<la_ssize_t>(size) : ARCHIVE_FATAL;
  }

  absl::Status Check(bool done) const {
    if (done) return absl::OkStatus();
    const char* cause = archive_error_string(writer_.get());
    return Error(Code::kResourceExhausted, "cannot compress: {}",
                 cause != nullptr ? cause : "out of memory");
  }

  std::string packed_;
  // Last, since freeing it may still write.
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer_{
      archive_write_new(), archive_write_free};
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
  for (const char* ending : kArchiveEndings) {
    if (!absl::EndsWithIgnoreCase(path, ending)) continue;
    return Invalid("an export is no {} archive; end its name in .gz or .zst",
                   ending);
  }
  ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(BehindLink(path)));
  output.file_.emplace(std::move(file));
  for (const Compression& compression : kCompressions) {
    if (!absl::EndsWithIgnoreCase(path, compression.ending)) continue;
    output.compressor_ = std::make_unique<Compressor>();
    RETURN_IF_ERROR(output.compressor_->Open(compression));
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
  if (compressor_) {
    ASSIGN_OR_RETURN(buffer_, compressor_->Pack(buffer_, last));
  }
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
