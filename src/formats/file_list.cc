#include "formats/file_list.h"

#include <filesystem>

#include "base/status.h"
#include "formats/bytes/parts.h"
#include "formats/bytes/unpack.h"
#include "formats/catalog.h"

namespace stowtable::formats {
namespace {

// An archive's own name may say nothing, and that of its file tell.
absl::StatusOr<Format> FormatOfFile(const std::string& path,
                                    const std::string& array) {
  if (const auto format = FormatOfName(path, /*reading=*/true)) return *format;
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    Sources sources({}, {});
    const absl::StatusOr<Input> input = OpenUnpacked(sources, path);
    if (!input.ok() && !array.empty() &&
        OpenUnpacked(sources, path, array).ok()) {
      return Format::kNpy;
    }
    RETURN_IF_ERROR(Blame(InputName(path), input.status()));
    if (const auto format = FormatOfName(input->name(), /*reading=*/true)) {
      return *format;
    }
  }
  return NameTellsNoFormat(path);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

bool KeysFollowOrder(Format format, const ImportOptions& options) {
  const bool matrix = format == Format::kNpy || format == Format::kSafetensors;
  return format == Format::kVocab || !options.keys_file.empty() ||
         (matrix && options.key_column.empty());
}

class FileLister {
 public:
  explicit FileLister(const ImportOptions& options) : options_(options) {}

  absl::Status Add(const std::string& path) {
    if (!IsFolder(path)) {
      // A wildcard for a job's parts names the empty ones too.
      const std::string name = std::filesystem::path(path).filename();
      return AddFile(path, options_.format, name.starts_with("part-"));
    }
    std::optional<Format> format = options_.format;
    if (!format && HoldsRawArrays(path)) format = Format::kRaw;
    if (format == Format::kRaw) return AddFile(path, format, false);
    if (!format) format = FormatOfName(path, /*reading=*/true);
    // A folder named x.json holds JSON lines, which its parts' names tell.
    if (!options_.format && format == Format::kVocab) format.reset();
    ASSIGN_OR_RETURN(const std::vector<std::string> parts, PartsIn(path));
    for (const std::string& part : parts) {
      if (IsSameFile(part, options_.keys_file)) continue;
      RETURN_IF_ERROR(AddFile(part, format, true));
    }
    return absl::OkStatus();
  }

  FileList files;

 private:
  absl::Status AddFile(const std::string& path, std::optional<Format> format,
                       bool is_part) {
    if (!format) {
      ASSIGN_OR_RETURN(format, FormatOfFile(path, options_.tensor));
    }
    if (!files.paths.empty() && format != files.format) {
      return Invalid("{} is {}, but {} is {}", InputName(files.paths[0]),
                     FormatName(files.format), InputName(path),
                     FormatName(*format));
    }
    files.format = *format;
    files.paths.push_back(path);
    files.is_part.push_back(is_part);
    return absl::OkStatus();
  }

  const ImportOptions& options_;
};

}  // namespace

absl::StatusOr<FileList> FileList::Of(const std::vector<std::string>& named,
                                      const ImportOptions& options) {
  FileLister lister(options);
  for (const std::string& path : named) RETURN_IF_ERROR(lister.Add(path));
  FileList files = std::move(lister.files);
  if (files.paths.empty()) return Invalid("no file to import");
  if (KeysFollowOrder(files.format, options)) {
    RETURN_IF_ERROR(CheckShardOrder(named));
  }
  if (files.format == Format::kRaw) {
    ASSIGN_OR_RETURN(files.paths, RawValueFiles(files.paths));
    files.is_part.assign(files.paths.size(), false);
  }
  return files;
}

}  // namespace stowtable::formats
