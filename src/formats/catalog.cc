#include "formats/catalog.h"

#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "base/status.h"

namespace stowtable {
namespace formats {
namespace {

constexpr unsigned kSheet = kLines | kTakesKeys | kTakesColumns | kTakesLayout;

constexpr std::array<FormatFacts, 11> kFormats = {{
    {Format::kWord2Vec, "word2vec", kLines, ReadWord2Vec, WriteWord2Vec},
    {Format::kWord2VecBinary, "word2vec-binary", 0, ReadWord2VecBinary,
     WriteWord2VecBinary},
    {Format::kGlove, "glove", kLines, ReadGlove, WriteGlove},
    {Format::kFastText, "fasttext", kLines, ReadWord2Vec, WriteWord2Vec},
    {Format::kVocab, "vocab", kLines, ReadVocab, WriteVocab},
    {Format::kCsv, "csv", kSheet, ReadCsv, WriteCsv},
    {Format::kTsv, "tsv", kSheet, ReadTsv, WriteTsv},
    {Format::kJsonl, "jsonl", kLines | kTakesColumns, ReadJsonl, WriteJsonl},
    {Format::kNpy, "npy", kTakesKeys, ReadNpy, WriteNpy},
    {Format::kSafetensors, "safetensors", kTakesKeys | kTakesTensor,
     ReadSafetensors, WriteSafetensors},
    {Format::kRaw, "raw", 0, ReadRaw, WriteRaw},
}};

constexpr std::array<std::pair<std::string_view, Format>, 11> kNameEndings = {{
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

absl::StatusOr<Format> FormatOfName(const std::string& path) {
  std::string name = "/" + absl::AsciiStrToLower(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  for (const auto& [ending, format] : kNameEndings) {
    if (name.ends_with(ending)) return format;
  }
  if (std::error_code ignored;
      path != "-" && std::filesystem::is_directory(path, ignored)) {
    return Format::kRaw;
  }
  std::string candidates = "one of " + AllFormatNames();
  if (name.ends_with(".txt")) {
    candidates = "word2vec, glove, fasttext, vocab, csv or tsv";
  } else if (name.ends_with(".bin")) {
    candidates =
        "word2vec-binary (a fastText model cannot be used, only its .vec file)";
  }
  return Invalid("the name {} does not tell the format; pass --format with {}",
                 Quoted(path), candidates);
}

}  // namespace

absl::Status FormatFacts::Allow(Trait trait, std::string_view flag,
                                bool given) const {
  if (!given || Has(trait)) return absl::OkStatus();
  return Invalid("{} does not apply to the {} format", flag, name);
}

absl::StatusOr<FormatFacts> FactsFor(std::optional<Format> chosen,
                                     const std::string& path) {
  if (!chosen) {
    ASSIGN_OR_RETURN(chosen, FormatOfName(path));
  }
  for (const FormatFacts& facts : kFormats) {
    if (facts.format == *chosen) return facts;
  }
  return Invalid("unknown format {}", static_cast<int>(*chosen));
}

}  // namespace formats

std::string_view FormatName(Format format) {
  const auto facts = formats::FactsFor(format, {});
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
