// Two files of bare little-endian numbers, one of keys and one of values. Only
// their sizes tell how wide a row is.

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.h"
#include "base/status.h"
#include "formats/bytes/parts.h"
#include "formats/element.h"
#include "formats/matrix.h"

namespace stowtable::formats {
namespace {

constexpr std::string_view kKeysEnding = "-keys";
constexpr std::string_view kValuesEnding = "-values";
constexpr std::string_view kShardMark = "_mht_";

// For NAME_mht_2of3-keys, NAME_mht_3of3-keys; and for that, the first. If every
// file has its next, none is missing. Nothing for a name of another form.
std::optional<std::string> NextShardName(std::string_view name) {
  const size_t mark = name.rfind(kShardMark);
  if (mark == std::string_view::npos) return std::nullopt;
  const size_t start = mark + kShardMark.size();
  const size_t of = name.find("of", start);
  if (of == std::string_view::npos) return std::nullopt;
  const std::string_view rest = name.substr(of + 2);
  const int64_t index =
      PlainInteger(name.substr(start, of - start)).value_or(0);
  const int64_t count =
      PlainInteger(rest.substr(0, rest.find_first_of("_-"))).value_or(0);
  if (index < 1 || index > count) return std::nullopt;
  return fmt::format("{}{}of{}", name.substr(0, start), index % count + 1,
                     rest);
}

// TensorFlow Recommenders-Addons calls a shard VARIABLE_mht_1of2_rank0_size1,
// and saves all variables, the optimizer's among them, in one folder.
absl::StatusOr<std::vector<std::string>> ShardsIn(const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(folder));
  std::vector<std::string> shards;
  std::string variable;
  for (const std::string& name : names) {
    const bool keys = name.ends_with(kKeysEnding);
    if (!keys && !name.ends_with(kValuesEnding)) continue;
    const std::string stem =
        name.substr(0, std::min(name.rfind(kShardMark), name.rfind('-')));
    if (!shards.empty() && stem != variable) {
      return Invalid("{} holds both {} and {}; name the files of one of them",
                     InputName(folder), Quoted(variable), Quoted(stem));
    }
    variable = stem;
    shards.push_back(std::filesystem::path(folder) / name);
  }
  for (const std::string& shard : shards) {
    const auto next =
        NextShardName(std::filesystem::path(shard).filename().string());
    if (next && !std::binary_search(names.begin(), names.end(), *next)) {
      return Invalid(
          "{} lacks the shard {}; to import only some, name their files",
          InputName(folder), Quoted(*next));
    }
  }
  if (shards.empty()) shards.push_back(folder);
  return shards;
}

absl::StatusOr<uint64_t> RawFileBytes(const Input& input) {
  if (!input.is_plain_file()) {
    return Invalid("raw arrays must be regular files");
  }
  return *input.source()->size();
}

}  // namespace

absl::StatusOr<FilePair> RawPairOf(const std::string& path) {
  if (path == "-" || path.ends_with(".gz")) {
    return Invalid("raw arrays are two plain files, not a stream or gzip");
  }
  std::filesystem::path folder = path;
  if (IsFolder(path) || !folder.has_filename() || folder.filename() == "key" ||
      folder.filename() == "emb_vector") {
    if (!IsFolder(path)) folder.remove_filename();
    return FilePair{folder / "key", folder / "emb_vector"};
  }
  std::string prefix = path;
  if (path.ends_with(kKeysEnding) || path.ends_with(kValuesEnding)) {
    prefix.resize(path.rfind('-'));
  }
  return FilePair{prefix + std::string(kKeysEnding),
                  prefix + std::string(kValuesEnding)};
}

bool HoldsRawArrays(const std::string& folder) {
  const auto names = ListDirectory(folder);
  return names.ok() &&
         std::any_of(names->begin(), names->end(), [](auto& name) {
           return name == "key" || name == "emb_vector" ||
                  name.ends_with(kKeysEnding) || name.ends_with(kValuesEnding);
         });
}

absl::StatusOr<std::vector<std::string>> RawValueFiles(
    const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  std::set<std::string> seen;  // a wildcard names both files of each pair
  for (const std::string& path : paths) {
    std::vector<std::string> shards = {path};
    if (IsFolder(path)) {
      ASSIGN_OR_RETURN(shards, ShardsIn(path));
    }
    for (const std::string& shard : shards) {
      ASSIGN_OR_RETURN(const FilePair pair, RawPairOf(shard));
      if (seen.insert(pair.values).second) files.push_back(pair.values);
    }
  }
  return files;
}

absl::Status ReadRaw(Reading& job) {
  const DType key_dtype = job.sink.given_key_dtype().value_or(DType::kInt64);
  const DType dtype = job.sink.given_value_dtype().value_or(DType::kFloat32);
  if (key_dtype == DType::kString || dtype == DType::kString) {
    return Invalid("raw arrays cannot hold strings");
  }
  ASSIGN_OR_RETURN(const FilePair pair, RawPairOf(job.path));
  ASSIGN_OR_RETURN(Input keys, Input::Open(job.sources, pair.keys));
  ASSIGN_OR_RETURN(const uint64_t key_bytes, RawFileBytes(keys));
  ASSIGN_OR_RETURN(const uint64_t value_bytes, RawFileBytes(job.input));
  if (key_bytes == 0 && value_bytes == 0) return absl::OkStatus();

  // Someone who hopes for a conversion would get other numbers, in wider rows.
  if (job.options.value_dtype && dtype != DType::kFloat32 &&
      !job.options.value_shape) {
    return Invalid(
        "for raw arrays --value-dtype says what the file holds, and converts "
        "nothing; pass --value-shape too, so that it can be checked");
  }
  const size_t key_size = DTypeSize(key_dtype);
  if (key_bytes % key_size != 0) {
    return Invalid("the {} bytes of {} are not whole {} keys; see --key-dtype",
                   key_bytes, InputName(pair.keys), DTypeName(key_dtype));
  }
  const uint64_t rows = key_bytes / key_size;
  const uint64_t column_bytes = rows * DTypeSize(dtype);
  if (rows == 0 || value_bytes % column_bytes != 0) {
    return Invalid(
        "{} bytes do not make {} equal rows of {}; a file may be cut short, or "
        "see --key-dtype and --value-dtype",
        value_bytes, rows, DTypeName(dtype));
  }
  const auto next_key = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const std::string_view bytes, keys.Take(key_size));
    RETURN_IF_ERROR(Convert({key_dtype, bytes.data(), 1}, job.sink.key()));
    return true;
  };
  const auto add = [&job](int64_t row) { return job.sink.Add(row); };
  return ReadMatrix(job,
                    {dtype,
                     {static_cast<int64_t>(rows),
                      static_cast<int64_t>(value_bytes / column_bytes)}},
                    {key_dtype, next_key, add});
}

absl::Status WriteRaw(Writing& job) {
  if (job.table.key_dtype == DType::kString ||
      job.table.value_dtype == DType::kString ||
      ElementCount(job.table.value_shape) == 0) {
    return job.Refuse("integer keys and numbers");
  }
  return job.ForEachRow([&job](Elements key, Elements value) {
    RETURN_IF_ERROR(job.keys->Write(BytesOf(key)));
    return job.output.Write(BytesOf(value));
  });
}

}  // namespace stowtable::formats
