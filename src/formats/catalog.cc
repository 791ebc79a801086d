#include "formats/catalog.h"

#include <array>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace stowtable {
namespace formats {
namespace {

constexpr unsigned kTakesColumns = kTakesKeyColumn | kTakesValueColumns;
constexpr unsigned kSheet =
    kLines | kTakesKeys | kTakesColumns | kTakesLayout | kGuessesDTypes;

constexpr std::array<FormatFacts, 12> kFormats = {{
    {Format::kWord2Vec, "word2vec", kLines, ReadWord2Vec, WriteWord2Vec},
    {Format::kWord2VecBinary, "word2vec-binary", 0, ReadWord2VecBinary,
     WriteWord2VecBinary},
    {Format::kGlove, "glove", kLines, ReadGlove, WriteGlove},
    {Format::kFastText, "fasttext", kLines, ReadWord2Vec, WriteWord2Vec},
    {Format::kVocab, "vocab", kLines, ReadVocab, WriteVocab},
    {Format::kCsv, "csv", kSheet, ReadCsv, WriteCsv},
    {Format::kTsv, "tsv", kSheet, ReadTsv, WriteTsv},
    {Format::kJsonl, "jsonl",
     kLines | kTakesColumns | kGuessesDTypes | kHoldsVectorKeys, ReadJsonl,
     WriteJsonl},
    {Format::kNpy, "npy", kTakesKeys | kTakesKeyColumn | kTakesTensor, ReadNpy,
     WriteNpy},
    {Format::kSafetensors, "safetensors", kTakesKeys | kTakesTensor,
     ReadSafetensors, WriteSafetensors},
    {Format::kRaw, "raw", 0, ReadRaw, WriteRaw},
    {Format::kParquet, "parquet", kTakesColumns | kHoldsVectorKeys, ReadParquet,
     WriteParquet},
}};

constexpr std::array<std::pair<std::string_view, Format>, 15> kNameEndings = {{
    {".vocab", Format::kVocab},
    {"/vocab.txt", Format::kVocab},
    {".npz", Format::kNpy},
    {".parquet", Format::kParquet},
    {".vec", Format::kFastText},
    {".csv", Format::kCsv},
    {".tsv", Format::kTsv},
    {".jsonl", Format::kJsonl},
    {".ndjson", Format::kJsonl},
    {".npy", Format::kNpy},
    {".safetensors", Format::kSafetensors},
    {"-keys", Format::kRaw},
    {"-values", Format::kRaw},
    {"/key", Format::kRaw},
    {"/emb_vector", Format::kRaw},
}};

std::string AllFormatNames() {
  std::string names;
  for (const FormatFacts& facts : kFormats) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", facts.name);
  }
  return names;
}

std::string WithoutPackings(std::string_view path) {
  std::string name = "/" + absl::AsciiStrToLower(std::string(path));
  name.erase(name.find_last_not_of('/') + 1);
  for (const std::string_view ending : {".gz", ".gzip", ".bz2", ".xz", ".zst",
                                        ".zstd", ".zip", ".tgz", ".tar"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return name;
}

}  // namespace

std::optional<Format> FormatOfName(std::string_view path, bool reading) {
  const std::string name = WithoutPackings(path);
  for (const auto& [ending, format] : kNameEndings) {
    if (name.ends_with(ending)) return format;
  }
  if (!reading || !name.ends_with(".json")) return std::nullopt;
  // Spark gives this ending to its parts of JSON lines.
  const bool part = name.substr(name.rfind('/')).starts_with("/part-");
  return part ? Format::kJsonl : Format::kVocab;
}

absl::Status NameTellsNoFormat(const std::string& path) {
  const std::string name = WithoutPackings(path);
  std::string candidates = "one of " + AllFormatNames();
  if (name.ends_with(".txt")) {
    candidates = "word2vec, glove, fasttext, vocab, csv or tsv";
  } else if (name.ends_with(".bin")) {
    candidates =
        "word2vec-binary (a fastText model cannot be used, only its .vec file)";
  } else if (name.ends_with(".xlsx") || name.ends_with(".xls") ||
             name.ends_with(".ods")) {
    candidates = "csv, once the spreadsheet is saved as that";
  }
  return Invalid("the name {} does not tell the format; pass --format with {}",
                 Quoted(path), candidates);
}

absl::Status FormatFacts::Allow(Trait trait, std::string_view flag,
                                bool given) const {
  if (!given || Has(trait)) return absl::OkStatus();
  return Invalid("{} does not apply to the {} format", flag, name);
}

absl::StatusOr<FormatFacts> FactsOf(Format format) {
  for (const FormatFacts& facts : kFormats) {
    if (facts.format == format) return facts;
  }
  return Invalid("unknown format {}", static_cast<int>(format));
}

}  // namespace formats

std::string_view FormatName(Format format) {
  const auto facts = formats::FactsOf(format);
  return facts.ok() ? facts->name : std::string_view();
}

absl::StatusOr<Format> ParseFormat(std::string_view name) {
  for (const formats::FormatFacts& facts : formats::kFormats) {
    if (facts.name == name) return facts.format;
  }
  return Invalid("unknown format {}; the formats are {}", Quoted(name),
                 formats::AllFormatNames());
}

}  // namespace stowtable
