#include "formats/bytes/parts.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "base/file.h"
#include "base/status.h"
#include "formats/bytes/input.h"
#include "formats/file_limits.h"

namespace stowtable::formats {
namespace {

constexpr std::string_view kDigits = "0123456789";

// The name with each number made as long as any, or with `zeros`, made 0.
// strverscmp would not do: it takes a number with a leading 0 for a fraction.
std::string WithEvenNumbers(std::string_view name, bool zeros = false) {
  constexpr size_t kLongestNumber = 20;
  std::string even;
  while (!name.empty()) {
    const std::string_view text = name.substr(0, name.find_first_of(kDigits));
    name.remove_prefix(text.size());
    const std::string_view number =
        name.substr(0, name.find_first_not_of(kDigits));
    name.remove_prefix(number.size());
    even += text;
    if (number.empty()) break;
    even += fmt::format("{:0>{}}", zeros ? "" : number, kLongestNumber);
  }
  return even;
}

// Names such as data-00002-of-00008 say how many files there are.
absl::Status CheckComplete(const std::string& folder,
                           const std::vector<std::string>& names) {
  constexpr std::string_view kOf = "-of-";
  std::map<size_t, size_t> found;
  for (const std::string_view name : names) {
    const size_t at = name.rfind(kOf);
    if (at == std::string_view::npos || at == 0 ||
        kDigits.find(name[at - 1]) == std::string_view::npos) {
      continue;
    }
    const std::string_view rest = name.substr(at + kOf.size());
    const std::string digits(rest.substr(0, rest.find_first_not_of(kDigits)));
    if (size_t count = 0; absl::SimpleAtoi(digits, &count)) ++found[count];
  }
  for (const auto& [promised, present] : found) {
    if (present >= promised) continue;
    return Invalid(
        "{} holds {} of the {} parts that their names promise; to import only "
        "some, name their files",
        InputName(folder), present, promised);
  }
  return absl::OkStatus();
}

absl::Status AddParts(const std::string& folder, int depth,
                      std::set<std::pair<dev_t, ino_t>>& visited,
                      std::vector<std::string>& parts) {
  ASSIGN_OR_RETURN(const FileId id, FileId::At(folder));
  if (!visited.emplace(id.device, id.inode).second) {
    return Invalid("{} is a link to a folder that comes earlier",
                   InputName(folder));
  }
  if (depth > kMaxFolderDepth) {
    return Invalid("{}: folders are nested deeper than the limit of {}",
                   InputName(folder), kMaxFolderDepth);
  }
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListDirectory(folder));
  if (std::count(names.begin(), names.end(), "_temporary") > 0) {
    return Invalid(
        "{} holds _temporary, so the job that writes it has not finished",
        InputName(folder));
  }
  // These keep old versions of rows beside the current ones.
  if (std::count(names.begin(), names.end(), "_delta_log") > 0 ||
      std::count(names.begin(), names.end(), ".hoodie") > 0) {
    return Invalid(
        "{} is a Delta Lake or Hudi table, whose files include deleted rows; "
        "export it as plain Parquet",
        InputName(folder));
  }
  std::erase_if(names, IsAside);
  RETURN_IF_ERROR(CheckComplete(folder, names));
  std::multimap<std::string, std::string> sorted;
  for (const std::string& name : names) {
    sorted.emplace(WithEvenNumbers(name), std::filesystem::path(folder) / name);
  }
  for (const auto& [order, path] : sorted) {
    if (IsFolder(path)) {
      RETURN_IF_ERROR(AddParts(path, depth + 1, visited, parts));
    } else {
      parts.push_back(path);
    }
  }
  return absl::OkStatus();
}

// Whether the two differ only in their numbers, and `a` is first as text though
// its number is the greater. Some locales also put 10 before 1.
bool IsShellOrder(const std::string& a, const std::string& b) {
  if (WithEvenNumbers(a, true) != WithEvenNumbers(b, true) ||
      WithEvenNumbers(a) <= WithEvenNumbers(b)) {
    return false;
  }
  const auto differ = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
  return a < b || differ.second == b.end() ||
         kDigits.find(*differ.second) == std::string_view::npos;
}

}  // namespace

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return path != "-" && std::filesystem::is_directory(path, ignored);
}

bool IsAside(std::string_view name) {
  return name.starts_with('_') || name.starts_with('.');
}

absl::StatusOr<std::vector<std::string>> PartsIn(const std::string& folder) {
  std::vector<std::string> parts;
  std::set<std::pair<dev_t, ino_t>> visited;
  RETURN_IF_ERROR(AddParts(folder, 0, visited, parts));
  if (!parts.empty()) return parts;
  return Invalid("the folder {} holds no file of data", InputName(folder));
}

absl::Status CheckShardOrder(const std::vector<std::string>& paths) {
  const auto at = std::adjacent_find(paths.begin(), paths.end(), IsShellOrder);
  if (at == paths.end()) return absl::OkStatus();
  return Invalid(
      "{} comes before {}, as a shell sorts them, and the order of rows "
      "decides "
      "their keys; name the folder, or list the files in order (to insist on "
      "this order, write the second as {})",
      InputName(at[0]), InputName(at[1]),
      InputName(std::filesystem::path(at[1]).parent_path() / "." /
                std::filesystem::path(at[1]).filename()));
}

}  // namespace stowtable::formats
