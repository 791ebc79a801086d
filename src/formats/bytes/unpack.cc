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
// Enough to tell a compression, and too little to start undoing it.
constexpr size_t kSignatureBytes = 14;
constexpr size_t kPackedReadBytes = size_t{16} << 10;
constexpr size_t kListedMembers = 12;

// The number of one of libarchive's filters, or kArchive. Each is undone by a
// reader of its own, so that the limit on expansion sees between the layers.
using Packing = int;
constexpr Packing kArchive = ARCHIVE_FILTER_NONE;

using ArchiveReader = std::unique_ptr<archive, decltype(&archive_read_free)>;

ArchiveReader NewReader(Packing packing) {
  ArchiveReader reader(archive_read_new(), archive_read_free);
  if (reader == nullptr) throw std::bad_alloc();
  if (packing == kArchive) {
    archive_read_support_format_tar(reader.get());
    archive_read_support_format_zip_streamable(reader.get());
  } else {
    archive_read_support_format_raw(reader.get());
    archive_read_support_format_empty(reader.get());
  }
  return reader;
}

std::optional<Packing> PackingOf(std::string_view start) {
  // libarchive takes zeros for an empty tar, and this text for a split zip.
  if (start.empty() || start[0] == '\0' || start.starts_with("PK00")) {
    return std::nullopt;
  }
  for (const auto& [filter, support] :
       {std::pair{ARCHIVE_FILTER_BZIP2, &archive_read_support_filter_bzip2},
        {ARCHIVE_FILTER_XZ, &archive_read_support_filter_xz},
        {ARCHIVE_FILTER_ZSTD, &archive_read_support_filter_zstd}}) {
    const ArchiveReader reader = NewReader(filter);
    support(reader.get());
    // A failure means that the filter took it, and wanted more than this.
    if (archive_read_open_memory(reader.get(), start.data(),
                                 std::min(start.size(), kSignatureBytes)) !=
            ARCHIVE_OK ||
        archive_filter_count(reader.get()) > 1) {
      return filter;
    }
  }
  const ArchiveReader reader = NewReader(kArchive);
  const int opened =
      archive_read_open_memory(reader.get(), start.data(), start.size());
  return opened == ARCHIVE_OK ? std::optional(kArchive) : std::nullopt;
}

// What macOS and Spark leave beside the data.
bool IsAsideInArchive(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || (IsAside(name) && !path.has_extension());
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
    kind_ = packing_ != kArchive ? "compressed data"
            : start == "PK"      ? "zip archive"
                                 : "tar archive";
    if (packing_ != kArchive) {
      RETURN_IF_ERROR(
          Check(archive_read_append_filter(reader_.get(), packing_)));
    }
    RETURN_IF_ERROR(
        Check(archive_read_open(reader_.get(), this, nullptr, Feed, nullptr)));
    // libarchive takes data that it fails to decode for an empty file.
    if (packing_ != kArchive &&
        archive_error_string(reader_.get()) != nullptr) {
      return Check(ARCHIVE_FATAL);
    }
    ASSIGN_OR_RETURN(const std::optional<std::string> member, NextMember());
    if (packing_ != kArchive) {
      ended_ = !member;
      if (ended_) RETURN_IF_ERROR(Finish());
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
    if (const size_t last = bytes->find_last_not_of('\0');
        last != bytes->npos) {
      unpacker.data_end_ = unpacker.packed_.offset() - bytes->size() + last + 1;
    }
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
      std::string name = path != nullptr ? path : "";
      if (archive_entry_filetype(entry) != AE_IFREG ||
          archive_entry_hardlink(entry) != nullptr || IsAsideInArchive(name)) {
        continue;
      }
      const bool wanted = array_.empty() || packing_ != kArchive ||
                          name == array_ || name == array_ + ".npy";
      if (members_++ < kListedMembers) {
        listed_ += (listed_.empty() ? "" : ", ") + Quoted(name);
      }
      if (wanted) return name;
    }
  }

  absl::Status Finish() {
    if (packing_ != kArchive) {
      if (std::cmp_greater(data_end_,
                           archive_filter_bytes(reader_.get(), -1))) {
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
  // Of what libarchive was given, less the zeros at its end.
  uint64_t data_end_ = 0;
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
    const bool gzip = start.starts_with(kGzipMagic);
    const std::optional<Packing> packing =
        gzip ? ARCHIVE_FILTER_GZIP : PackingOf(start);
    if (!packing) break;
    if (packings == kMaxPackings) {
      return Invalid("the file is packed more often than the limit of {} times",
                     kMaxPackings);
    }
    const std::shared_ptr<Source> source = input.source();
    std::string name = input.name();
    std::unique_ptr<Decoder> decoder;
    if (gzip) {
      decoder = NewGzipDecoder(std::move(input));
    } else {
      in_archive = in_archive || packing == kArchive;
      auto unpacker =
          std::make_unique<Unpacker>(std::move(input), *packing, array);
      ASSIGN_OR_RETURN(name, unpacker->Open());
      decoder = std::move(unpacker);
    }
    input = Input(source, std::move(decoder), std::move(name));
  }
  if (in_archive || array.empty()) return input;
  return Invalid("it is no .npz, so it has no array named {}", Quoted(array));
}

bool IsPacked(std::string_view start) {
  return start.starts_with(kGzipMagic) || PackingOf(start);
}

}  // namespace stowtable::formats
