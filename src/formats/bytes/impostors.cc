#include "formats/bytes/impostors.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "formats/bytes/unpack.h"
#include "formats/element.h"

namespace stowtable::formats {
namespace {

constexpr size_t kExaminedBytes = 4096;
constexpr std::string_view kWideText =
    "UTF-16 or UTF-32 text; save it as UTF-8";
constexpr std::string_view kLfsPointer =
    "a Git LFS pointer, which stands in for the data; run `git lfs pull`, or "
    "download the file itself";
constexpr std::string_view kPickle =
    "a Python pickle; save its arrays as npy or safetensors";

struct Signature {
  std::string_view start;
  std::string_view what;
};

constexpr std::array<Signature, 20> kSignatures = {{
    {"\xba\x16\x4f\x2f",
     "a fastText model, which holds subwords and not rows; import its .vec "
     "file"},
    {"\xff\xfe", kWideText},
    {"\xfe\xff", kWideText},
    {{"\0\0\xfe\xff", 4}, kWideText},
    {"\xd0\xcf\x11\xe0", "an Office document; save it as csv"},
    {"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it"},
    {"Rar!\x1a\x07", "a RAR archive; unpack it"},
    {"\x04\x22\x4d\x18", "compressed with LZ4; unpack it"},
    {"PAR1\x15", "a Parquet file; pass --format parquet"},
    {"\x93NUMPY", "an npy file; pass --format npy"},
    {"\x89HDF\r\n", "an HDF5 file; save its arrays as npy or safetensors"},
    {{"ARROW1\0\0", 8}, "an Arrow file; save it as Parquet"},
    {{"SQLite format 3\0", 16}, "an SQLite database; export its table as csv"},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04\x95", kPickle},
    {"\x80\x05\x95", kPickle},
    {"version https://git-lfs.github.com/spec/", kLfsPointer},
    {"version https://hawser.github.com/spec/", kLfsPointer},
    {"/annex/objects/", "a git-annex pointer; run `git annex get`"},
}};

// All that code and model hosts send for a wrong address.
constexpr std::array<std::string_view, 5> kServerErrors = {
    "404: not found", "not found", "entry not found", "repository not found",
    "invalid username or password."};

bool IsWideText(std::string_view start) {
  const auto wide_letter = [start](size_t letter, size_t zero) {
    return absl::ascii_isgraph(start[letter]) && start[zero] == '\0';
  };
  return start.size() >= 4 && ((wide_letter(0, 1) && wide_letter(2, 3)) ||
                               (wide_letter(1, 0) && wide_letter(3, 2)));
}

// Its first message holds a piece, and then the tag of a float.
bool IsSentencePieceModel(std::string_view start) {
  if (start.size() < 4 || start[0] != '\n' || start[2] != '\n') return false;
  const size_t tag = 4 + static_cast<uint8_t>(start[3]);
  return tag < start.size() && start[tag] == '\x15';
}

// Tags are tokens in many vocabularies. Only a page has a tag with attributes,
// or one that closes in the middle of a line.
bool IsWebPage(std::string_view lower) {
  if (lower.starts_with("<!doctype html")) return true;
  constexpr std::array kOpenings = {"<html", "<head",   "<body", "<!--",
                                    "<meta", "<script", "<?xml", "<title"};
  if (std::none_of(kOpenings.begin(), kOpenings.end(),
                   [lower](auto tag) { return lower.starts_with(tag); })) {
    return false;
  }
  const std::string_view tag = lower.substr(0, lower.find_first_of(">\n"));
  if (tag.find("=\"") != std::string_view::npos) return true;
  for (size_t at = 0; (at = lower.find("</", at + 1)) != std::string::npos;) {
    if (lower[at - 1] != '\n' && lower[at - 1] != '\r') return true;
  }
  return false;
}

// What a file that starts so is, or nothing if it may be ours.
std::string_view ImpostorKind(std::string_view start) {
  if (start.starts_with(kUtf8Mark)) start.remove_prefix(kUtf8Mark.size());
  for (const Signature& signature : kSignatures) {
    if (start.starts_with(signature.start)) return signature.what;
  }
  if (IsWideText(start)) return kWideText;
  if (IsSentencePieceModel(start)) {
    return "a SentencePiece model; import its .vocab file or tokenizer.json";
  }
  const std::string lower =
      absl::AsciiStrToLower(std::string(TrimSpaces(start)));
  if (IsWebPage(lower)) {
    return "a web page (an HTML or XML document), so the download may have "
           "failed";
  }
  if (std::count(kServerErrors.begin(), kServerErrors.end(), lower) > 0) {
    return "a web server's error message, so the download has failed";
  }
  return {};
}

}  // namespace

absl::Status RefuseImpostor(Input& input) {
  ASSIGN_OR_RETURN(const std::string_view start, input.Peek(kExaminedBytes));
  const std::string_view kind = ImpostorKind(start);
  return kind.empty() ? absl::OkStatus() : Invalid("the file is {}", kind);
}

bool IsMisleadingStart(std::string_view start) {
  return start.starts_with(kUtf8Mark) || IsPacked(start) ||
         !ImpostorKind(start).empty();
}

}  // namespace stowtable::formats
