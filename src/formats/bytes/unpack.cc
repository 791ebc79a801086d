#include "formats/bytes/unpack.h"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <filesystem>

#include "base/status.h"
#include "formats/bytes/gzip.h"
#include "formats/bytes/parts.h"
#include "formats/escape.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

// A tar header, which is the longest signature.
constexpr size_t kProbeBytes = 512;
constexpr size_t kPackedReadBytes = size_t{16} << 10;
constexpr size_t kListedMembers = 12;

// The two kinds are undone in turn, and not by one reader, so that the limit on
// expansion also counts what an archive passes over.
enum class Packing { kCompression, kArchive };

using ArchiveReader = std::unique_ptr<archive, decltype(&archive_read_free)>;

ArchiveReader NewReader(Packing packing) {
  ArchiveReader reader(archive_read_new(), archive_read_free);
  if (reader == nullptr) throw std::bad_alloc();
  if (packing == Packing::kArchive) {
    archive_read_support_format_tar(reader.get());
    archive_read_support_format_zip_streamable(reader.get());
  } else {
    archive_read_support_filter_bzip2(reader.get());
    archive_read_support_filter_xz(reader.get());
    archive_read_support_filter_zstd(reader.get());
    archive_read_support_format_raw(reader.get());
    archive_read_support_format_empty(reader.get());
  }
  return reader;
}

bool HasPacking(std::string_view start, Packing packing) {
  // libarchive takes zeros for an empty tar, and this text for a split zip.
  if (start.empty() || start[0] == '\0' || start.starts_with("PK00")) {
    return false;
  }
  const ArchiveReader reader = NewReader(packing);
  const bool opened = archive_read_open_memory(reader.get(), start.data(),
                                               start.size()) == ARCHIVE_OK;
  if (packing == Packing::kArchive) return opened;
  // A failure means that a decompressor wanted more than the start.
  return !opened || archive_filter_count(reader.get()) > 1;
}

// libarchive gives no name that the thread's locale cannot spell.
class Utf8Names {
 public:
  Utf8Names() {
    static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  locale_t before_;
};

absl::Status TooManyPackings() {
  return Invalid("the file is packed more often than the limit of {} times",
                 kMaxPackings);
}

class Unpacker final : public Decoder {
 public:
  Unpacker(Input packed, Packing packing, std::string array)
      : packed_(std::move(packed)),
        packing_(packing),
        array_(std::move(array)),
        reader_(NewReader(packing)) {}

  // Goes to the file that is to be read, and returns its name.
  absl::StatusOr<std::string> Open() {
    ASSIGN_OR_RETURN(const std::string_view start, packed_.Peek(2));
    kind_ = packing_ == Packing::kCompression ? "compressed data"
            : start == "PK"                   ? "zip archive"
                                              : "tar archive";
    RETURN_IF_ERROR(
        Check(archive_read_open(reader_.get(), this, nullptr, Feed, nullptr)));
    if (archive_filter_count(reader_.get()) > kMaxPackings + 1) {
      return TooManyPackings();
    }
    ASSIGN_OR_RETURN(const std::optional<std::string> member, NextMember());
    if (packing_ == Packing::kCompression) {
      ended_ = !member;
      return packed_.name();
    }
    if (member) return *member;
    if (members_ == 0) return Invalid("the {} holds no file", kind_);
    return Invalid("no array is named {}; the archive holds {}", Quoted(array_),
                   listed_);
  }

  absl::StatusOr<size_t> Read(char* out, size_t size) override {
    if (ended_) return 0;
    const la_ssize_t count = archive_read_data(reader_.get(), out, size);
    RETURN_IF_ERROR(Check(count));
    ended_ = count == 0;
    if (ended_) RETURN_IF_ERROR(Finish());
    return count;
  }

 private:
  static la_ssize_t Feed(archive* /*reader*/, void* self, const void** out) {
    auto& unpacker = *static_cast<Unpacker*>(self);
    const auto bytes =
        CatchAsStatus([&] { return unpacker.packed_.Take(kPackedReadBytes); });
    unpacker.feed_failure_.Update(bytes.status());
    if (!bytes.ok()) return ARCHIVE_FATAL;
    unpacker.fed_ = *bytes;
    *out = bytes->data();
    return std::ssize(*bytes);
  }

  // A wrong checksum is only a warning to libarchive, and an error here.
  absl::Status Check(la_ssize_t result) const {
    RETURN_IF_ERROR(feed_failure_);
    if (result >= 0) return absl::OkStatus();
    const char* cause = archive_error_string(reader_.get());
    return Invalid(
        "the {} is damaged, cut short or of a kind not read here: {}", kind_,
        Escaped(cause != nullptr ? cause : "no cause given"));
  }

  // Passes over folders, links, what macOS adds, and other arrays.
  absl::StatusOr<std::optional<std::string>> NextMember() {
    while (true) {
      archive_entry* entry = nullptr;
      const Utf8Names names;
      const int result = archive_read_next_header(reader_.get(), &entry);
      // Here a warning is about a name or an attribute.
      RETURN_IF_ERROR(Check(result == ARCHIVE_WARN ? ARCHIVE_OK : result));
      if (result == ARCHIVE_EOF) return std::nullopt;
      const char* path = archive_entry_pathname(entry);
      const std::string name = path != nullptr ? path : "";
      const std::string base = std::filesystem::path(name).filename();
      if (archive_entry_filetype(entry) != AE_IFREG ||
          archive_entry_hardlink(entry) != nullptr) {
        continue;
      }
      const bool wanted = array_.empty() || packing_ == Packing::kCompression ||
                          name == array_ || name == array_ + ".npy";
      // NumPy's arrays may have any names.
      if (IsAside(base) && !name.ends_with(".npy")) continue;
      if (base.starts_with("._")) continue;
      if (members_++ < kListedMembers) {
        listed_ += (listed_.empty() ? "" : ", ") + Quoted(name);
      }
      if (wanted) return name;
    }
  }

  absl::Status Finish() {
    if (packing_ == Packing::kCompression) {
      const uint64_t unused =
          packed_.offset() - archive_filter_bytes(reader_.get(), -1);
      if (unused > 0 &&
          fed_.substr(fed_.size() - std::min<size_t>(unused, fed_.size()))
                  .find_first_not_of('\0') != std::string_view::npos) {
        return Invalid("the {} is damaged: other bytes follow its end", kind_);
      }
      return ExpectOnlyPadding(packed_, kind_);
    }
    ASSIGN_OR_RETURN(const std::optional<std::string> another, NextMember());
    if (another) {
      return Invalid(
          "the {} holds several files ({}, ...); {}", kind_, listed_,
          another->ends_with(".npy")
              ? "choose an array with --tensor"
              : "unpack it, or if it is a spreadsheet, save it as csv");
    }
    // A compression around the archive has its checksum at the very end.
    return packed_.Skip(UINT64_MAX).status();
  }

  Input packed_;
  const Packing packing_;
  const std::string array_;
  ArchiveReader reader_;
  std::string_view kind_;
  std::string_view fed_;  // the latest bytes that libarchive was given
  absl::Status feed_failure_;
  bool ended_ = false;
  size_t members_ = 0;
  std::string listed_;
};

}  // namespace

absl::StatusOr<Input> OpenUnpacked(Sources& sources, const std::string& path,
                                   const std::string& array) {
  ASSIGN_OR_RETURN(Input input, Input::Open(sources, path));
  bool in_archive = false;
  for (int packings = 0;; ++packings) {
    ASSIGN_OR_RETURN(const std::string_view start, input.Peek(kProbeBytes));
    if (!IsPacked(start)) break;
    if (packings == kMaxPackings) return TooManyPackings();
    const std::shared_ptr<Source> source = input.source();
    std::string name = input.name();
    std::unique_ptr<Decoder> decoder;
    if (start.starts_with(kGzipMagic)) {
      decoder = NewGzipDecoder(std::move(input));
    } else {
      const Packing packing = HasPacking(start, Packing::kCompression)
                                  ? Packing::kCompression
                                  : Packing::kArchive;
      in_archive = in_archive || packing == Packing::kArchive;
      auto unpacker =
          std::make_unique<Unpacker>(std::move(input), packing, array);
      ASSIGN_OR_RETURN(name, unpacker->Open());
      decoder = std::move(unpacker);
    }
    input = Input(source, std::move(decoder), std::move(name));
  }
  if (in_archive || array.empty()) return input;
  return Invalid("it is no .npz, so it has no array named {}", Quoted(array));
}

bool IsPacked(std::string_view start) {
  return start.starts_with(kGzipMagic) ||
         HasPacking(start, Packing::kCompression) ||
         HasPacking(start, Packing::kArchive);
}

}  // namespace stowtable::formats
